package islands

import (
	"math/big"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Coarsen merges the islands that come after the same results of Switches, Merges and other control flow. Those are
// live together and in one frame, and no path between two of them leaves the islands.
var Coarsen = &ir.Pass{
	Name: "coarsen-islands", Aliases: []string{"tf-executor-island-coarsening"},
	Doc: "Merges a graph's islands, as far as its control flow allows.",
	Run: eachGraph(coarsen),
}

type coarsener struct {
	after   *big.Int // A bit for each result of control flow that the islands depend on.
	islands []*ir.Op
}

func coarsen(graph *ir.Op) {
	var flow []*ir.Op // For each result of control flow, its op.
	var groups []*coarsener
	after, byFlow := map[*ir.Value]*big.Int{}, map[string]*coarsener{}
	for _, op := range bodyOf(graph).Contents() {
		set := new(big.Int)
		for _, v := range op.Reads() {
			if inherited := after[v]; inherited != nil {
				set.Or(set, inherited)
			}
		}
		for _, result := range op.Results() {
			if after[result] = set; !op.Is(tfgraph.Island) {
				after[result], flow = new(big.Int).SetBit(set, len(flow), 1), append(flow, op)
			}
		}
		if !op.Is(tfgraph.Island) {
			continue
		}
		key := string(set.Bytes())
		if byFlow[key] == nil {
			byFlow[key] = &coarsener{after: set}
			groups = append(groups, byFlow[key])
		}
		byFlow[key].islands = append(byFlow[key].islands, op)
	}
	// A subset is the smaller number, so each group comes after those that it reads.
	slices.SortFunc(groups, func(a, b *coarsener) int { return a.after.Cmp(b.after) })
	for _, group := range groups {
		next := bodyOf(graph).First()
		if last := group.after.BitLen() - 1; last >= 0 {
			next = flow[last].Next()
		}
		for next.Is(tfgraph.Island) {
			next = next.Next()
		}
		b := ir.Before(next)
		b.Loc = group.islands[0].Loc
		merge(b, group.islands)
	}
}

func merge(b *ir.Builder, islands []*ir.Op) {
	if len(islands) == 1 {
		b.Insert(islands[0])
		return
	}
	member := map[*ir.Op]bool{}
	for _, island := range islands {
		member[island] = true
	}
	readOutside := func(use ir.Use) bool { return !member[within(use.Op, islands[0].Block())] }
	var ops []*ir.Op
	var yielded, controls []*ir.Value
	var readers [][]ir.Use
	for _, island := range islands {
		for i, v := range bodyOf(island).Returned() {
			staysInside := func(use ir.Use) bool { return !readOutside(use) }
			if uses := slices.DeleteFunc(slices.Clone(island.Out(i).Uses()), staysInside); len(uses) > 0 {
				yielded, readers = append(yielded, v), append(readers, uses)
			}
		}
		isMember := func(v *ir.Value) bool { return member[v.Producer()] }
		controls = append(controls, slices.DeleteFunc(slices.Clone(island.Operands()), isMember)...)
		ops = append(ops, dissolve(island)...)
	}
	merged := enclose(b, ops, yielded, controls)
	for i, uses := range readers { // What an island only passed on must wait for it too.
		for _, use := range uses {
			use.Op.SetIn(use.Index, merged.Out(i))
		}
	}
	for _, island := range slices.Backward(islands) {
		tfgraph.ControlOf(island).ReplaceUses(tfgraph.ControlOf(merged))
		island.Erase()
	}
	for _, use := range slices.Clone(tfgraph.ControlOf(merged).Uses()) {
		wait(use.Op)
	}
}
