package tfliteops

import (
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Slices, and other ops that take tensors apart or put them together.

func init() {
	alternative(one(plainSlice), tf.StridedSlice)
	alternative(one(scatterToSlice), tf.StridedSliceGrad, tf.TensorStridedSliceUpdate)
	alternative(unpackByGathering, tf.Unpack)
	alternative(splitBySizes, tf.Split)
	alternative(one(mainDiagonal), tf.MatrixDiagV2, tf.MatrixDiagV3, tf.MatrixSetDiagV2, tf.MatrixSetDiagV3)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		x := op.In(0)
		return b.Op(tf.ScatterNd, b.ExpandDims(b.int32(x), 1), b.Cast(b.Iota(b.Dim(x, 0)), x.Elem()), b.Op(tf.Shape, x))
	}), tf.InvertPermutation)
}

// sliceItems slices axis i of x as item items[i] of the strided slice op says, or not at all if that is -1.
func (b builder) sliceItems(op *ir.Op, x *ir.Value, items []int) *ir.Value {
	attrs, picks := ir.Attrs{}, make([]int, len(items))
	for _, name := range []string{"begin_mask", "end_mask", "shrink_axis_mask"} {
		mask := 0
		for axis, item := range items {
			picks[axis] = item + 1
			if item < 0 && name != "shrink_axis_mask" || item >= 0 && op.Int(name)>>item&1 == 1 {
				mask |= 1 << axis
			}
		}
		attrs[name] = mask
	}
	picked := func(v *ir.Value, whole int) *ir.Value {
		if values, ok := v.Ints(); ok {
			return b.Int32s(dense.Pick(append([]int{whole}, values...), picks)...)
		}
		return b.Gather(b.Concat(0, b.Int32s(whole), v), b.Int32s(picks...), 0)
	}
	begin, end, strides := b.int32(op.In(1)), b.int32(op.In(2)), b.saturated(op.In(3), -maxStride, maxStride)
	return b.Op(tf.StridedSlice, attrs, x, picked(begin, 0), picked(end, 0), picked(strides, 1))
}

// plainSlice expands the ellipsis and adds new axes afterwards, since old kernels and delegates lack both.
func plainSlice(b builder, op *ir.Op) *ir.Value {
	only(op.Int("ellipsis_mask")|op.Int("new_axis_mask") != 0)
	x := op.In(0)
	slicing, ok := tf.SlicingOf(op, x.Shape())
	known(ok)
	var items []int
	for _, taken := range slicing.Axes {
		items = append(items, taken.Item)
	}
	if len(items) > 0 {
		x = b.sliceItems(op, x, items)
	}
	if sizes, constantShape := tfbuild.ConstantShape(op.Out(0).Type()); constantShape {
		return b.ReshapeTo(x, sizes...)
	}
	count, axis := op.In(3).Type().Count(), 0
	ellipsis := op.Int("ellipsis_mask") & (1<<count - 1)
	added := op.Int("new_axis_mask") & (1<<count - 1) &^ ellipsis
	for item := range count {
		switch {
		case ellipsis>>item&1 == 1:
			axis += len(items) - count + bits.OnesCount(uint(added|ellipsis))
		case added>>item&1 == 1:
			x = b.ExpandDims(x, axis)
			axis++
		case op.Int("shrink_axis_mask")>>item&1 == 0:
			axis++
		}
	}
	return x
}

// scatterToSlice finds the places that a slice covers by slicing the numbers of the elements.
func scatterToSlice(b builder, op *ir.Op) *ir.Value {
	shape := b.int32(op.In(0))
	if op.Is(tf.TensorStridedSliceUpdate) {
		shape = b.Op(tf.Shape, op.In(0))
	}
	count := b.Reduce(tf.Prod, shape, false, 0)
	numbers := b.Op(tf.Reshape, b.Iota(b.computed(count)), shape)
	places := b.Op(tf.StridedSlice, op.Attrs, numbers, op.Operands()[1:4])
	values := b.ReshapeTo(b.Op(tf.BroadcastTo, op.In(4), b.Op(tf.Shape, places)), -1)
	places = b.ReshapeTo(places, -1, 1)
	if op.Is(tf.StridedSliceGrad) {
		return b.Op(tf.Reshape, b.Op(tf.ScatterNd, places, values, b.ReshapeTo(count, 1)), shape)
	}
	return b.Op(tf.Reshape, b.Op(tf.TensorScatterUpdate, b.ReshapeTo(op.In(0), -1), places, values), shape)
}

func unpackByGathering(b builder, op *ir.Op) (pieces []*ir.Value) {
	for i := range op.Results() {
		pieces = append(pieces, b.Gather(op.In(0), b.Int32(i), op.Int("axis")))
	}
	return pieces
}

// splitBySizes serves the types that only SPLIT_V takes.
func splitBySizes(b builder, op *ir.Op) []*ir.Value {
	x, count := op.In(1), len(op.Results())
	part := b.Div(b.Dim(x, constantInts(op.In(0))[0]).Value(), count)
	return b.like(op, tf.SplitV, x, b.Op(tf.Pack, slices.Repeat([]*ir.Value{part}, count)), op.In(0))
}

func mainDiagonal(b builder, op *ir.Op) *ir.Value {
	band, ok := tf.BandOf(op)
	only(ok && band.Low == 0 && band.High == 0)
	if tf.HasOperand(op, "input") {
		return b.Op(tf.MatrixSetDiag, op.In(0), op.In(1))
	}
	only(tfbuild.Is(op.In(2), -1) && tfbuild.Is(op.In(3), -1) && tfbuild.Is(op.In(4), 0))
	return b.Op(tf.MatrixDiag, op.In(0))
}
