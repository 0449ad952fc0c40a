// Package islands holds the passes on TensorFlow's tf_executor dialect, a file to a pass.
package islands

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// eachGraph makes a pass's Run from what it does to one graph.
func eachGraph(change func(graph *ir.Op)) func(*ir.Env, ir.Module) error {
	return func(_ *ir.Env, m ir.Module) error {
		var graphs []*ir.Op
		for op := range m.Walk() {
			if op.Is(tfgraph.Graph) {
				graphs = append(graphs, op)
			}
		}
		for _, graph := range graphs {
			if err := diag.Try(graph.Loc, func() { change(graph) }); err != nil {
				return err
			}
		}
		return nil
	}
}

func bodyOf(op *ir.Op) *ir.Block { return op.Regions()[0] }

func distinct(values []*ir.Value) []*ir.Value {
	seen := map[*ir.Value]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}

// enclose moves ops into a new island. Readers outside it get its results in place of those it yields.
func enclose(b *ir.Builder, ops []*ir.Op, yielded, controls []*ir.Value) *ir.Op {
	body := ir.NewBlock()
	for _, op := range ops {
		body.Insert(op, nil)
	}
	body.Insert(ir.NewOp(ir.State{Def: tfgraph.Yield, Operands: yielded, Loc: b.Loc}), nil)
	island := b.Insert(ir.NewOp(ir.State{
		Def:      tfgraph.Island,
		Operands: distinct(controls),
		Results:  append(ir.Types(yielded), tfgraph.Control),
		Regions:  []*ir.Block{body},
		Loc:      b.Loc,
	}))
	for i, v := range yielded {
		for _, use := range slices.Clone(v.Uses()) {
			if v.Block() == body && !body.Encloses(use.Op.Block()) {
				use.Op.SetIn(use.Index, island.Out(i))
			}
		}
	}
	return island
}

// dissolve gives the readers of an island's or a graph's data what it ends with, and returns its ops.
func dissolve(op *ir.Op) []*ir.Op {
	for i, v := range tfgraph.Data(bodyOf(op).Returned()) {
		op.Out(i).ReplaceUses(v)
	}
	bodyOf(op).Last().Erase()
	return slices.Collect(bodyOf(op).Ops())
}

func wait(op *ir.Op, controls ...*ir.Value) {
	merged := distinct(append(tfgraph.Controls(op.Operands()), controls...))
	op.SetOperands(append(tfgraph.Data(op.Operands()), merged...))
}

// within returns the op of a block that is op, or holds it.
func within(op *ir.Op, block *ir.Block) *ir.Op {
	for op != nil && op.Block() != block {
		op = op.Parent()
	}
	return op
}
