package tfliteops

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Kernels count in 32 bits, even some that take int64. An index must saturate on its way there: a cast would
// wrap it onto another element.

var (
	// sizesAndPlaces lists the ops that give sizes of tensors, or places in them.
	sizesAndPlaces = []*ir.Def{
		tf.Shape, tf.Size, tf.Where, tf.ArgMax, tf.ArgMin, tfl.Shape, tfl.Where, tfl.ArgMax, tfl.ArgMin,
	}
	// excerpts lists the ops whose results hold only elements of their first operands.
	excerpts = []*ir.Def{
		tf.Reshape, tf.Squeeze, tf.ExpandDims, tf.Transpose, tf.Slice, tf.StridedSlice, tf.GatherV2, tf.Unpack,
		tfl.Reshape, tfl.Squeeze, tfl.ExpandDims, tfl.Transpose, tfl.Slice, tfl.StridedSlice, tfl.Gather, tfl.Unpack,
	}
)

// maxSearchDepth bounds how far back fitsInt32 looks.
const maxSearchDepth = 8

// fitsInt32 reports whether all the elements of x are known to lie within the range of int32.
func fitsInt32(x *ir.Value) bool {
	for range maxSearchDepth {
		if typ := x.Type(); typ.IsInteger() && typ.Width() < 32 || x.Elem() == ir.I32 || x.Elem() == ir.I1 {
			return true
		}
		if values, ok := x.Ints(); ok {
			return !slices.ContainsFunc(values, func(value int) bool { return value != int(int32(value)) })
		}
		switch {
		case x.From(sizesAndPlaces...) != nil:
			return true
		case x.From(tf.FloorMod, tfl.FloorMod) != nil:
			x = x.Producer().In(1)
		case x.From(excerpts...) != nil, x.From(tf.Cast, tfl.Cast) != nil && x.Elem() == ir.I64:
			x = x.Producer().In(0)
		default:
			return false
		}
		if x.Type().IsFloat() {
			return false
		}
	}
	return false
}

// int32 narrows indices or sizes. Graphs say "to the end" with the greatest int64.
func (b builder) int32(x *ir.Value) *ir.Value { return b.saturated(x, math.MinInt32, math.MaxInt32) }

func (b builder) saturated(x *ir.Value, low, high int) *ir.Value {
	if x.Elem() == ir.I32 {
		return x
	}
	if values, ok := x.Ints(); ok {
		for i, value := range values {
			values[i] = min(max(value, low), high)
		}
		return b.Tensor(dense.FromNumbers(tensor.Int32, values, x.Shape()...))
	}
	switch {
	case fitsInt32(x):
	case x.Type().IsUnsigned():
		x = b.Min(x, high)
	default:
		x = b.Clamp(x, low, high)
	}
	return b.Cast(x, ir.I32)
}

// maxStride leaves room for the kernel to add a stride to a position.
const maxStride = 1 << 30

// gatherIndices returns indices on which a gather fails if they are out of range. Its kernel refuses negative
// ones, but multiplies the others by the size of a row, which can wrap even 64 bits.
func (b builder) gatherIndices(x *ir.Value) *ir.Value {
	if x.Elem() != ir.I64 || fitsInt32(x) || isBoundedAbove(x) {
		return x
	}
	return b.Min(x, math.MaxInt32)
}

func isBoundedAbove(x *ir.Value) bool {
	least := x.From(tf.Minimum, tfl.Minimum)
	return least != nil && fitsInt32(least.In(1))
}

// coordinates narrows indices into the leading axes of a shape. Wide ones that lie outside it become -1, which
// the kernel refuses: it multiplies coordinates by strides, so a saturated one would still wrap.
func (b builder) coordinates(indices, shape *ir.Value) *ir.Value {
	narrow := b.int32(indices)
	if fitsInt32(indices) {
		return narrow
	}
	sizes := b.Op(tf.Slice, shape, []int{0}, b.ShapeVector(b.Dim(indices, -1)))
	inside := b.And(b.Op(tf.GreaterEqual, narrow, 0), b.Less(narrow, sizes))
	return b.Select(b.Reduce(tf.All, inside, true, -1), narrow, -1)
}

func chooseGatherNd(b builder, op *ir.Op) *ir.Value {
	return b.builtin(tfl.GatherNd, op, nil, op.In(0), b.gatherIndices(op.In(1)))[0]
}

func chooseScatterNd(b builder, op *ir.Op) *ir.Value {
	shape := b.int32(op.In(2))
	return b.builtin(tfl.ScatterNd, op, nil, b.coordinates(op.In(0), shape), op.In(1), shape)[0]
}

// NarrowedIndices adds builtins that give int64 indices as int32. Those that are out of range stay so.
func NarrowedIndices(b *ir.Builder, x *ir.Value) *ir.Value {
	bound := func(value int64) *ir.Value { return tfl.Constant(b, ir.ConstantOf(tensor.Scalar(value))) }
	if !fitsInt32(x) {
		if !isBoundedAbove(x) {
			x = b.MakeTyped(tfl.Minimum, x.Type(), nil, x, bound(math.MaxInt32))
		}
		x = b.MakeTyped(tfl.Maximum, x.Type(), nil, x, bound(-1))
	}
	return b.MakeTyped(tfl.Cast, x.Type().WithElem(ir.I32), nil, x)
}
