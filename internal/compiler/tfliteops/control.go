package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// regionCounterparts pairs the ops that have regions, and their terminator.
var regionCounterparts = map[*ir.Def]*ir.Def{tf.WhileRegion: tfl.While, tf.IfRegion: tfl.If, tf.Yield: tfl.Yield}

// controlFlow moves regions rather than build on a draft.
var controlFlow = []ir.Pattern{
	{Name: "case-as-ifs", On: []*ir.Def{tf.CaseRegion}, Rewrite: caseAsIfs},
	{
		Name: "select-regions",
		On:   []*ir.Def{tf.WhileRegion, tf.IfRegion, tf.Yield},
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			return r.Update(op, func() { op.Def = regionCounterparts[op.Def] })
		},
	},
	{Name: "local-handle", Rewrite: localHandle},
}

// suitLoopsToKernel steers loops around two faults of the stock WHILE.
func suitLoopsToKernel(m ir.Module) {
	for op := range m.Walk() {
		if !op.Is(tf.WhileRegion) {
			continue
		}
		if mayChangeLength(op.Regions()[1]) {
			showChangeOfShape(op)
		}
		copyMovedValues(op.Regions()[1])
	}
}

func mayChangeLength(body *ir.Block) bool {
	facts := ir.NewFacts()
	for op := range body.Ops() {
		_, err := facts.Infer(op)
		_ = diag.Refusal(err) // An op that is refused only leaves its sizes unknown.
	}
	return slices.ContainsFunc(body.Args(), func(arg *ir.Value) bool {
		next := body.Returned()[arg.Index()]
		return arg.Rank() > 0 && next.Rank() > 0 && arg.Dim(0) < 0 && facts.Shape(arg)[0] != facts.Shape(next)[0]
	})
}

// showChangeOfShape carries one more value, whose length changes on the first iteration. The kernel decides then
// whether shapes vary, and overlooks a length that goes from 0 to 1 or back.
func showChangeOfShape(loop *ir.Op) {
	yield, dynamic := loop.Regions()[1].Last(), ir.Tensor(ir.I32, ir.Dynamic)
	loop.SetOperands(append(loop.Operands(), newBuilder(ir.Before(loop)).Int32s(0, 0)))
	yield.SetOperands(append(yield.Operands(), newBuilder(ir.Before(yield)).Int32s(0)))
	loop.AddResult(dynamic)
	for _, region := range loop.Regions() {
		region.AddArg(dynamic)
	}
}

// copyMovedValues copies each argument that is passed on in another place. The kernel overwrites the
// arguments one by one, so it may have overwritten that one already.
func copyMovedValues(body *ir.Block) {
	yield := body.Last()
	for i, v := range yield.Operands() {
		b := newBuilder(ir.Before(yield))
		isOtherArg := v.Producer() == nil && v.Block() == body && v.Index() != i
		if isOtherArg && v.Type().DType() != 0 {
			yield.SetIn(i, b.MakeTyped(tf.Reshape, v.Type(), nil, v, b.Op(tf.Shape, v)))
		}
	}
}

// caseAsIfs tests for each index in turn. The last branch takes all the others.
func caseAsIfs(r *ir.Rewriter, op *ir.Op) bool {
	b, types := newBuilder(r.Builder), ir.Types(op.Results())
	branches := op.TakeRegions()
	rest := branches[len(branches)-1]
	for index, branch := range slices.Backward(branches[:len(branches)-1]) {
		outer := ir.NewBlock()
		inner := newBuilder(b.Within(outer))
		test := inner.Insert(ir.NewOp(ir.State{
			Def:      tf.IfRegion,
			Operands: []*ir.Value{inner.Equal(op.In(0), index)},
			Results:  types,
			Regions:  []*ir.Block{branch, rest},
			Loc:      op.Loc,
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
	if handle == nil || handle.Block() == op.Block() {
		return false
	}
	return r.Update(op, func() { op.SetIn(0, r.Insert(handle.Clone(ir.Mapping{})).Out(0)) })
}
