package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var layoutRules = rules{
	hlo.Reshape:        func(s step) *ir.Value { return s.Reshape(s.dy, s.x.Shape()...) },
	hlo.Transpose:      func(s step) *ir.Value { return s.Transpose(s.dy, dense.Inverse(s.op.Ints("permutation"))...) },
	hlo.Reverse:        func(s step) *ir.Value { return s.Reverse(s.dy, s.op.Ints("dimensions")...) },
	hlo.BroadcastInDim: unbroadcast,
	hlo.Concatenate: func(s step) *ir.Value {
		axis, start := s.op.Int("dimension"), 0
		for _, earlier := range s.op.Operands()[:s.index] {
			start += earlier.Dim(axis)
		}
		return s.SliceAxis(s.dy, axis, start, start+s.x.Dim(axis))
	},
	hlo.Slice: func(s step) *ir.Value {
		starts, _, strides := hlo.SliceOf(s.op)
		return scattered(s.Builder, s.dy, s.x.Shape(), starts, strides)
	},
	hlo.Pad: func(s step) *ir.Value {
		low, high, interior := hlo.PaddingOf(s.op)
		if s.index == 0 {
			return unpadded(s.Builder, s.dy, low, high, interior)
		}
		padding := s.Pad(s.Full(s.in(0).Type().WithElem(ir.I1), 0), s.Scalar(ir.I1, 1), low, high, interior)
		return sumTo(s.Builder, s.when(padding, true), nil)
	},

	// A slice such as x[i, 1:] can be lowered only once i is known, which may be long after its shape is.
	tf.StridedSlice: func(s step) *ir.Value {
		shape := s.Ints(s.in(1).Elem(), s.x.Shape()...)
		return s.MakeTyped(tf.StridedSliceGrad, s.x.Type(), s.op.Attrs, shape, s.in(1), s.in(2), s.in(3), s.dy)
	},
	tf.StridedSliceGrad: func(s step) *ir.Value {
		return s.MakeTyped(tf.StridedSlice, s.x.Type(), s.op.Attrs, s.dy, s.in(1), s.in(2), s.in(3))
	},

	hlo.DynamicSlice: func(s step) *ir.Value { return s.DynamicUpdateSlice(s.Like(s.x, 0), s.dy, s.op.Operands()[1:]) },
	hlo.DynamicUpdateSlice: byOperand(
		func(s step) *ir.Value { return s.DynamicUpdateSlice(s.dy, s.Like(s.in(1), 0), s.op.Operands()[2:]) },
		func(s step) *ir.Value { return s.DynamicSlice(s.dy, s.op.Operands()[2:], s.x.Shape()) }),
}

func unbroadcast(s step) *ir.Value {
	kept := s.op.Ints("broadcast_dimensions")
	for axis := len(kept) - 1; axis >= 0; axis-- {
		if s.x.Dim(axis) == 1 {
			kept = slices.Delete(kept, axis, axis+1)
		}
	}
	sorted := slices.Sorted(slices.Values(kept))
	for i, axis := range kept {
		kept[i] = slices.Index(sorted, axis)
	}
	sum := s.Reduce(hlo.Add, s.dy, hlo.OtherAxes(s.dy.Rank(), sorted)...)
	return s.Reshape(s.Transpose(sum, kept...), s.x.Shape()...)
}

// restored repeats a value that was reduced along some axes to the shape that it had.
func restored(b hlo.Builder, reduced *ir.Value, shape []int, axes ...int) *ir.Value {
	return b.BroadcastInDim(reduced, shape, hlo.OtherAxes(len(shape), axes)...)
}

// spanned returns the extent of count elements that lie step apart.
func spanned(count, step int) int { return max((count-1)*step+1, 0) }

func mapped(values []int, f func(axis, value int) int) []int {
	results := make([]int, len(values))
	for axis, value := range values {
		results[axis] = f(axis, value)
	}
	return results
}

// scattered puts the elements of a slice back among zeros.
func scattered(b hlo.Builder, x *ir.Value, shape, starts, strides []int) *ir.Value {
	high := mapped(shape, func(axis, size int) int { return size - starts[axis] - spanned(x.Dim(axis), strides[axis]) })
	return b.Pad(x, b.Scalar(x.Elem(), 0), starts, high, hlo.Gaps(strides))
}

// unpadded undoes a pad, with zeros for what that cut off.
func unpadded(b hlo.Builder, x *ir.Value, low, high, interior []int) *ir.Value {
	cut := func(_, margin int) int { return max(-margin, 0) }
	x = b.Pad(x, b.Scalar(x.Elem(), 0), mapped(low, cut), mapped(high, cut), nil)
	return b.Slice(x,
		mapped(low, func(_, margin int) int { return max(margin, 0) }),
		mapped(high, func(axis, margin int) int { return x.Dim(axis) - max(margin, 0) }),
		mapped(interior, func(_, gap int) int { return gap + 1 }))
}
