package tostablehlo

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var sliceRules = rules{
	tf.Slice: pairwise(slice),
	tf.StridedSlice: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return reshape(l, l.read(x, l.boxOf(x.Shape())))
	}),
	tf.StridedSliceGrad: one(func(l lowering) *ir.Value {
		b := l.boxOf(l.shape())
		ir.SameShape(l.in(4).Shape(), b.result)
		return l.write(l.Full(l.typ(), 0), l.in(4), b)
	}),
	tf.TensorStridedSliceUpdate: mapping(func(l lowering, x *ir.Value) *ir.Value {
		b := l.boxOf(x.Shape())
		return l.write(x, l.BroadcastTo(l.in(4), b.result...), b)
	}),
	tf.XlaDynamicUpdateSlice: pairwise(func(l lowering, x, update *ir.Value) *ir.Value {
		ir.SameShape(l.in(2).Shape(), []int{x.Rank()})
		starts := make([]*ir.Value, x.Rank())
		for axis := range starts {
			starts[axis] = l.item(l.in(2), axis)
		}
		return l.DynamicUpdateSlice(x, update, starts)
	}),
}

func slice(l lowering, x, begin *ir.Value) *ir.Value {
	sizes := l.shape()
	if starts, ok := begin.Ints(); ok {
		for axis, start := range starts {
			sizes[axis] += start
		}
		return l.Slice(x, starts, sizes, nil)
	}
	starts := make([]*ir.Value, x.Rank())
	for axis := range starts {
		starts[axis] = l.item(begin, axis)
		what := fmt.Sprint("the start of the slice along axis ", axis)
		l.requireWithin(starts[axis], 0, x.Dim(axis)-sizes[axis]+1, what)
	}
	return l.DynamicSlice(x, starts, sizes)
}

// box is the part of a tensor that a strided slice names, walked forwards along every axis.
type box struct {
	starts, counts, steps []int
	extents               []int       // From the first element to the last.
	reversed              []int       // The axes along which the slice runs backwards.
	indices               []*ir.Value // By axis, a run-time index that takes the place of a start, or nil.
	result                []int       // The slice's shape.
}

func (l lowering) boxOf(shape []int) box {
	slicing, ok := tf.SlicingOf(l.op, shape)
	diag.Require(ok, "the slice has too many items")
	b := box{result: slicing.Shape, indices: make([]*ir.Value, len(shape))}
	for axis, a := range slicing.Axes {
		start, step := a.Start, max(a.Stride, -a.Stride)
		if a.Count <= 1 {
			step = 1
		}
		extent := max((a.Count-1)*step+1, 0)
		if start < 0 {
			index := l.item(l.in(1), a.Item)
			l.requireWithin(index, -shape[axis], shape[axis], fmt.Sprint("the index for axis ", axis))
			diag.Require(shape[axis] > 0, "axis %d is indexed, but is empty", axis)
			index = l.asIndex(index)
			start = 0
			isNegative := l.Lt(index, l.Like(index, 0))
			b.indices[axis] = l.Select(isNegative, l.Add(index, l.Like(index, float64(shape[axis]))), index)
		} else if a.Stride < 0 && a.Count > 1 {
			start, b.reversed = start-extent+1, append(b.reversed, axis)
		}
		b.starts, b.counts = append(b.starts, start), append(b.counts, a.Count)
		b.steps, b.extents = append(b.steps, step), append(b.extents, extent)
	}
	return b
}

func (b box) isDynamic() bool {
	return !all(b.indices, func(index *ir.Value) bool { return index == nil })
}

// corner returns the box's first index along each axis.
func (l lowering) corner(b box) []*ir.Value {
	elem := l.asIndex(l.in(1)).Elem()
	corner := slices.Clone(b.indices)
	for axis, index := range corner {
		if index == nil {
			corner[axis] = l.Scalar(elem, float64(b.starts[axis]))
		}
	}
	return corner
}

func (l lowering) read(x *ir.Value, b box) *ir.Value {
	starts, limits := b.starts, slices.Clone(b.extents)
	if b.isDynamic() {
		x, starts = l.DynamicSlice(x, l.corner(b), b.extents), make([]int, x.Rank())
	}
	for axis, start := range starts {
		limits[axis] += start
	}
	return l.Reverse(l.Slice(x, starts, limits, b.steps), b.reversed...)
}

func (l lowering) write(x, value *ir.Value, b box) *ir.Value {
	value = l.Reverse(l.Reshape(value, b.counts...), b.reversed...)
	if value.Type().Count() == 0 {
		return x
	}
	corner := l.corner(b)
	if !slices.Equal(b.counts, b.extents) {
		gaps := slices.Clone(b.steps)
		for axis := range gaps {
			gaps[axis]--
		}
		named := l.Pad(l.Full(ir.Tensor(ir.I1, b.counts...), 1), l.Scalar(ir.I1, 0), nil, nil, gaps)
		value = l.Select(named, l.Pad(value, l.zero(value), nil, nil, gaps), l.DynamicSlice(x, corner, b.extents))
	}
	return l.DynamicUpdateSlice(x, value, corner)
}
