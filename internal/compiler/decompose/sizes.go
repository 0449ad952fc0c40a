package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Sizes here are int32 scalars, which are constants wherever the shapes are known. So one decomposition
// serves open shapes, and on static ones leaves nothing to fold.

func (e expansion) size(n int) *ir.Value { return table(e, ir.I32, []int{n}) }

// known returns a size, or ir.Dynamic if it is not a constant.
func known(size *ir.Value) int {
	if values, ok := size.Ints(); ok {
		return values[0]
	}
	return ir.Dynamic
}

// static returns the size of an axis, and declines if it is open.
func static(x *ir.Value, axis int) int {
	need(x.Dim(axis) >= 0)
	return x.Dim(axis)
}

// dim returns the size of an axis. A negative axis counts from the end.
func (e expansion) dim(x *ir.Value, axis int) *ir.Value {
	if size := x.Dim(axis); size >= 0 {
		return e.size(size)
	}
	return e.at(e.do(tf.Shape, x), 0, ir.Axis(axis, x.Rank()))
}

func (e expansion) dims(x *ir.Value) []*ir.Value {
	sizes := make([]*ir.Value, x.Rank())
	for axis := range sizes {
		sizes[axis] = e.dim(x, axis)
	}
	return sizes
}

// product multiplies sizes.
func (e expansion) product(sizes ...*ir.Value) *ir.Value {
	var open *ir.Value
	factor := 1
	for _, size := range sizes {
		switch {
		case known(size) >= 0:
			factor = ir.Product(factor, known(size))
		case open == nil:
			open = size
		default:
			open = e.mul(open, size)
		}
	}
	switch {
	case open == nil:
		return e.size(factor)
	case factor == 1:
		return open
	}
	return e.mul(open, factor)
}

// shape returns a vector of sizes, and what is known of each.
func (e expansion) shape(sizes []*ir.Value) (vector *ir.Value, shape []int) {
	for _, size := range sizes {
		shape = append(shape, known(size))
	}
	if slices.Contains(shape, ir.Dynamic) {
		return e.Make(tf.Pack, nil, sizes...), shape
	}
	return e.int32s(shape...), shape
}

func (e expansion) reshape(x *ir.Value, sizes ...*ir.Value) *ir.Value {
	vector, shape := e.shape(sizes)
	if x.Type().Static() && slices.Equal(x.Shape(), shape) {
		return x
	}
	// One open size needs no arithmetic, unless an empty axis hides it.
	if open := slices.Index(shape, ir.Dynamic); open >= 0 && slices.Min(slices.Concat(shape[:open], shape[open+1:], []int{1})) > 0 {
		vector = e.int32s(shape...)
	}
	return e.MakeTyped(tf.Reshape, x.Type().WithShape(shape...), nil, x, vector)
}

// reshapeTo is reshape for sizes that are known, or -1.
func (e expansion) reshapeTo(x *ir.Value, shape ...int) *ir.Value {
	if x.Type().Static() && slices.Equal(x.Shape(), shape) {
		return x
	}
	return e.do(tf.Reshape, x, e.int32s(shape...))
}

// iota returns 0 up to a size, as int32.
func (e expansion) iota(size *ir.Value) *ir.Value { return e.do(tf.Range, 0, size, 1) }

func (e expansion) expand(x *ir.Value, axis int) *ir.Value {
	return e.do(tf.ExpandDims, x, e.size(axis))
}

// along shapes a vector so that it broadcasts along one axis of a tensor of this rank.
func (e expansion) along(vector *ir.Value, axis, rank int) *ir.Value {
	if axis == rank-1 {
		return vector
	}
	shape := slices.Repeat([]int{1}, rank-axis)
	shape[0] = vector.Dim(0)
	return e.reshapeTo(vector, shape...)
}

func (e expansion) transpose(x *ir.Value, permutation ...int) *ir.Value {
	if slices.IsSorted(permutation) {
		return x
	}
	return e.do(tf.Transpose, x, e.int32s(permutation...))
}

func (e expansion) concat(axis int, parts ...*ir.Value) *ir.Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return e.Make(tf.ConcatV2, nil, append(slices.Clone(parts), e.size(axis))...)
}

func (e expansion) stack(axis int, parts ...*ir.Value) *ir.Value {
	return e.Make(tf.Pack, ir.Attrs{"axis": axis}, parts...)
}

func (e expansion) gather(x, indices *ir.Value, axis, batch int) *ir.Value {
	return e.Make(tf.GatherV2, ir.Attrs{"batch_dims": batch}, x, indices, e.size(axis))
}

// span is a range along an axis, as Python's start:stop:step.
type span struct{ axis, start, stop, step int }

// slice takes ranges along some axes, and all of the others.
func (e expansion) slice(x *ir.Value, spans ...span) *ir.Value { return e.strided(x, 0, spans) }

// at takes one index along an axis, and drops the axis.
func (e expansion) at(x *ir.Value, axis, index int) *ir.Value {
	axis = ir.Axis(axis, x.Rank())
	return e.strided(x, 1<<axis, []span{{axis, index, index + 1, 1}})
}

func (e expansion) strided(x *ir.Value, shrunk int, spans []span) *ir.Value {
	begin, end, strides, whole := make([]int, x.Rank()), make([]int, x.Rank()), slices.Repeat([]int{1}, x.Rank()), 1<<x.Rank()-1
	for _, s := range spans {
		begin[s.axis], end[s.axis], strides[s.axis], whole = s.start, s.stop, s.step, whole&^(1<<s.axis)
	}
	attrs := ir.Attrs{"begin_mask": whole, "end_mask": whole, "shrink_axis_mask": shrunk}
	return e.Make(tf.StridedSlice, attrs, x, e.int32s(begin...), e.int32s(end...), e.int32s(strides...))
}

// otherAxes returns all the axes below rank but one.
func otherAxes(rank, axis int) []int { return slices.Delete(dense.Iota(rank), axis, axis+1) }

// index returns the int32 index along an axis of x, shaped to broadcast against it.
func (e expansion) index(x *ir.Value, axis int) *ir.Value {
	return e.along(e.iota(e.dim(x, axis)), ir.Axis(axis, x.Rank()), x.Rank())
}
