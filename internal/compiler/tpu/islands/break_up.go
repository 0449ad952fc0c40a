package islands

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// BreakUp gives the form that a GraphDef has, with a node for each op.
var BreakUp = &ir.Pass{
	Name: "break-up-islands", Aliases: []string{"tf-executor-break-up-islands"},
	Doc: "Gives each op an island of its own, with the controls that keep effects in order.",
	Run: eachGraph(func(graph *ir.Op) {
		for _, op := range bodyOf(graph).Contents() {
			if op.Is(tfgraph.Island) && !wrapsOne(op) {
				breakUp(op)
			}
		}
	}),
}

func wrapsOne(island *ir.Op) bool {
	body := bodyOf(island)
	return body.First().Next() == body.Last() && slices.Equal(body.Returned(), body.First().Results())
}

func breakUp(island *ir.Op) {
	if body := bodyOf(island); body.First() == body.Last() || len(island.Operands()) > 0 {
		holdPassedValues(island)
	}
	waiters, readers := slices.Clone(tfgraph.ControlOf(island).Uses()), readersOf(island)
	var order ordering
	var parts []*ir.Op
	isPart, acts := map[*ir.Op]bool{}, map[*ir.Op]bool{}
	for _, op := range dissolve(island) {
		b, e := ir.Before(island), effectOf(op)
		b.Loc = op.Loc
		part := enclose(b, []*ir.Op{op}, op.Results(), nil)
		order.add(part, e)
		if !slices.ContainsFunc(part.Reads(), func(v *ir.Value) bool { return isPart[v.Producer()] }) {
			wait(part, island.Operands()...)
		}
		parts, isPart[part], acts[part] = append(parts, part), true, e.anywhere || len(e.resources) > 0
	}
	// Whoever waited for the island waits for its last ops, and whoever read it for its last effects.
	var last, lastEffects []*ir.Value
	for _, part := range parts {
		control := tfgraph.ControlOf(part)
		followed := slices.ContainsFunc(part.Results(), func(v *ir.Value) bool {
			return slices.ContainsFunc(v.Uses(), func(use ir.Use) bool {
				return isPart[within(use.Op, island.Block())]
			})
		})
		if !followed {
			last = append(last, control)
		}
		if acts[part] && len(control.Uses()) == 0 {
			lastEffects = append(lastEffects, control)
		}
	}
	for _, use := range waiters {
		use.Op.SetOperands(slices.DeleteFunc(slices.Clone(use.Op.Operands()), func(v *ir.Value) bool {
			return v.Producer() == island
		}))
		wait(use.Op, last...)
	}
	for _, reader := range readers {
		read := reader.Reads()
		wait(reader, slices.DeleteFunc(slices.Clone(lastEffects), func(control *ir.Value) bool {
			return slices.ContainsFunc(read, func(v *ir.Value) bool { return v.Producer() == control.Producer() })
		})...)
	}
	island.Erase()
}

// holdPassedValues gives an island an op for what it only passes on, so that this still waits for its controls.
func holdPassedValues(island *ir.Op) {
	body := bodyOf(island)
	b := ir.Before(body.Last())
	for i, v := range body.Returned() {
		if v.Block() != body {
			body.Last().SetIn(i, b.Make(tf.Identity, nil, v))
		}
	}
	if body.First() == body.Last() {
		b.Create(ir.State{Def: tf.NoOp})
	}
}

func readersOf(island *ir.Op) []*ir.Op {
	var readers []*ir.Op
	for _, v := range tfgraph.Data(island.Results()) {
		for _, use := range v.Uses() {
			readers = append(readers, within(use.Op, island.Block()))
		}
	}
	return readers
}
