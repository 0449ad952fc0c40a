package passes

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// HoistProjections lets a recurrent layer read its input weights once, and not at every step.
var HoistProjections = rewrites("hoist-projections",
	"Multiplies all the steps of a sequence by a matrix at once, before the loop that takes them one by one.",
	pattern("hoist-projection", hoistProjection, tf.MatMul))

func hoistProjection(r *ir.Rewriter, op *ir.Op) bool {
	item, weights, loop := op.In(0).From(tf.TensorListGetItem), op.In(1), op.Parent()
	transposes := op.Bool("transpose_a") || op.Bool("transpose_b")
	if item == nil || !loop.Is(tf.WhileRegion) || transposes || !weights.Type().Static() {
		return false
	}
	list := item.In(0).From(tf.TensorListFromTensor)
	inLoop := func(v *ir.Value) bool { return op.Block().Encloses(v.Block()) }
	if list == nil || inLoop(list.Out(0)) || inLoop(weights) && weights.Constant() == nil {
		return false
	}
	sequence := list.In(0)
	if sequence.Rank() != 3 || sequence.Dim(2) != weights.Dim(0) || !sequence.Type().IsFloat() {
		return false
	}
	before := ir.Before(loop)
	before.Loc = op.Loc
	if inLoop(weights) {
		weights = tf.Constant(before, weights.Constant())
	}
	shape := tf.Int32s(before, ir.Dynamic, weights.Dim(1))
	projected := before.Make(tf.TensorListFromTensor, nil, before.Make(tf.BatchMatMulV2, nil, sequence, weights), shape)
	return r.Replace(op, r.MakeTyped(tf.TensorListGetItem, op.Out(0).Type(), item.Attrs, projected, item.In(1), shape))
}
