package tftfl

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// regionTwins pairs the ops that have regions, and their terminator.
var regionTwins = map[*ir.Def]*ir.Def{tf.WhileRegion: tfl.While, tf.IfRegion: tfl.If, tf.Yield: tfl.Yield}

// controlFlow moves regions rather than build on a draft.
var controlFlow = []ir.Pattern{
	{Name: "case-as-ifs", On: []*ir.Def{tf.CaseRegion}, Rewrite: caseAsIfs},
	{Name: "select-regions", On: []*ir.Def{tf.WhileRegion, tf.IfRegion, tf.Yield}, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		return r.Update(op, func() { op.Def = regionTwins[op.Def] })
	}},
	{Name: "local-handle", Rewrite: localHandle},
}

// caseAsIfs tests for each index in turn. The last branch takes all the others.
func caseAsIfs(r *ir.Rewriter, op *ir.Op) bool {
	b, types := builder{r.Builder}, ir.Types(op.Results())
	branches := op.TakeRegions()
	rest := branches[len(branches)-1]
	for index, branch := range slices.Backward(branches[:len(branches)-1]) {
		outer := ir.NewBlock()
		inner := builder{b.Within(outer)}
		test := inner.Insert(ir.NewOp(ir.State{
			Def: tf.IfRegion, Operands: []*ir.Value{inner.op(tf.Equal, op.In(0), index)}, Results: types, Regions: []*ir.Block{branch, rest}, Loc: op.Loc,
		}))
		inner.Create(ir.State{Def: tf.Yield, Operands: test.Results()})
		rest = outer
	}
	results, yield := rest.Returned(), rest.Last()
	yield.Erase()
	for moved := range rest.Ops() {
		r.Insert(moved)
	}
	return r.Replace(op, results...)
}

// localHandle names a variable or a table anew in each subgraph that uses it.
func localHandle(r *ir.Rewriter, op *ir.Op) bool {
	if len(op.Operands()) == 0 || op.Has(ir.Terminator) {
		return false
	}
	handle := op.In(0).From(tf.VarHandleOp, tf.HashTableV2, tfl.VarHandle, tfl.Hashtable)
	return handle != nil && handle.Block() != op.Block() && r.Update(op, func() { op.SetIn(0, r.Insert(handle.Clone(ir.Mapping{})).Out(0)) })
}
