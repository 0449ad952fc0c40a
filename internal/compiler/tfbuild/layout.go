package tfbuild

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Reshape computes the new shape at run time only if no constant can state it.
func (b Builder) Reshape(x *ir.Value, sizes ...Size) *ir.Value {
	typ := x.Type().WithShape(ShapeOf(sizes)...)
	if shape, ok := ConstantShape(typ); ok {
		return b.ReshapeTo(x, shape...)
	}
	return b.MakeTyped(tf.Reshape, typ, nil, x, b.ShapeVector(sizes...))
}

// ReshapeTo takes sizes of which one may be -1.
func (b Builder) ReshapeTo(x *ir.Value, shape ...int) *ir.Value {
	switch typ := x.Type().WithShape(shape...); {
	case x.Type() == typ:
		return x
	case x.Constant() != nil && typ.Static():
		return b.Const(x.Constant().As(typ))
	}
	return b.Op(tf.Reshape, x, shape)
}

// Along gives a vector trailing axes of size 1, so that it broadcasts along an axis of a tensor of this rank.
func (b Builder) Along(vector *ir.Value, axis, rank int) *ir.Value {
	ones := slices.Repeat([]int{1}, rank-1-axis)
	return b.ReshapeTo(vector, append(vector.Shape(), ones...)...)
}

// ExpandDims inserts an axis of size 1.
func (b Builder) ExpandDims(x *ir.Value, axis int) *ir.Value {
	return b.Op(tf.ExpandDims, x, b.Int32(axis))
}

// Squeeze drops an axis of size 1.
func (b Builder) Squeeze(x *ir.Value, axis int) *ir.Value {
	return b.Op(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(axis)}, x)
}

// BroadcastTo is a reshape if it adds no element.
func (b Builder) BroadcastTo(x *ir.Value, sizes ...Size) *ir.Value {
	typ := x.Type().WithShape(ShapeOf(sizes)...)
	if typ.Static() && typ.Count() == x.Type().Count() {
		return b.Reshape(x, sizes...)
	}
	return b.MakeTyped(tf.BroadcastTo, typ, nil, x, b.ShapeVector(sizes...))
}

// Fill returns a tensor whose elements all equal a scalar.
func (b Builder) Fill(value *ir.Value, sizes ...Size) *ir.Value {
	typ := value.Type().WithShape(ShapeOf(sizes)...)
	return b.MakeTyped(tf.Fill, typ, nil, b.ShapeVector(sizes...), value)
}

// Iota returns the int32 vector 0, 1, ..., n-1.
func (b Builder) Iota(n Size) *ir.Value { return b.Op(tf.Range, 0, n, 1) }

// Transpose folds a constant without reading it.
func (b Builder) Transpose(x *ir.Value, permutation ...int) *ir.Value {
	switch {
	case slices.IsSorted(permutation):
		return x
	case x.Constant() != nil:
		return b.Const(x.Constant().Transpose(permutation...))
	}
	return b.Op(tf.Transpose, x, permutation)
}

// Concat joins tensors along an axis that they have.
func (b Builder) Concat(axis int, values ...*ir.Value) *ir.Value {
	if len(values) == 1 {
		return values[0]
	}
	return b.Op(tf.ConcatV2, values, b.Int32(axis))
}

// Stack joins tensors along a new axis.
func (b Builder) Stack(axis int, values ...*ir.Value) *ir.Value {
	return b.Op(tf.Pack, ir.Attrs{"axis": axis}, values)
}

// Gather takes the slices of x that indices name along an axis.
func (b Builder) Gather(x, indices *ir.Value, axis int) *ir.Value {
	return b.Op(tf.GatherV2, x, indices, b.Int32(axis))
}

// BatchGather is Gather for indices that share with x all the axes before this one.
func (b Builder) BatchGather(x, indices *ir.Value, axis int) *ir.Value {
	return b.Op(tf.GatherV2, ir.Attrs{"batch_dims": axis}, x, indices, b.Int32(axis))
}

// ToEnd is the stop of a slice that reaches the end of its axis.
const ToEnd = math.MaxInt32

// Slice takes x[start:stop:step] along one axis.
func (b Builder) Slice(x *ir.Value, axis, start, stop, step int) *ir.Value {
	axis = ir.Axis(axis, Rank(x))
	begin, end := make([]int, axis+1), make([]int, axis+1)
	strides := slices.Repeat([]int{1}, axis+1)
	begin[axis], end[axis], strides[axis] = start, stop, step
	beginMask := 1<<axis - 1
	endMask := beginMask
	if stop == ToEnd {
		end[axis] = 0
		endMask |= 1 << axis
	}
	return b.Op(tf.StridedSlice, ir.Attrs{"begin_mask": beginMask, "end_mask": endMask}, x, begin, end, strides)
}

// Pad adds margins filled with a scalar, or with zeros if that is nil.
func (b Builder) Pad(x *ir.Value, low, high []int, fill *ir.Value) *ir.Value {
	var margins []int
	for axis := range low {
		margins = append(margins, low[axis], high[axis])
	}
	if !slices.ContainsFunc(margins, func(margin int) bool { return margin != 0 }) {
		return x
	}
	paddings := b.Tensor(dense.FromNumbers(tensor.Int32, margins, len(low), 2))
	if fill == nil {
		return b.Op(tf.Pad, x, paddings)
	}
	return b.Op(tf.PadV2, x, paddings, fill)
}

// PadAxis is Pad along one axis.
func (b Builder) PadAxis(x *ir.Value, axis, before, after int, fill *ir.Value) *ir.Value {
	low, high := make([]int, Rank(x)), make([]int, x.Rank())
	low[axis], high[axis] = before, after
	return b.Pad(x, low, high, fill)
}
