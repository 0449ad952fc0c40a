package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// static returns the size of an axis, and declines if it is dynamic.
func static(x *ir.Value, axis int) int {
	need(x.Dim(axis) >= 0)
	return x.Dim(axis)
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
	begin := make([]int, x.Rank())
	end := make([]int, x.Rank())
	strides := slices.Repeat([]int{1}, x.Rank())
	whole := 1<<x.Rank() - 1
	for _, s := range spans {
		begin[s.axis], end[s.axis], strides[s.axis], whole = s.start, s.stop, s.step, whole&^(1<<s.axis)
	}
	attrs := ir.Attrs{"begin_mask": whole, "end_mask": whole, "shrink_axis_mask": shrunk}
	return e.Make(tf.StridedSlice, attrs, x, e.Int32s(begin...), e.Int32s(end...), e.Int32s(strides...))
}

// otherAxes returns all the axes below rank but one.
func otherAxes(rank, axis int) []int { return slices.Delete(dense.Iota(rank), axis, axis+1) }

// index returns the int32 index along an axis of x, shaped to broadcast against it.
func (e expansion) index(x *ir.Value, axis int) *ir.Value {
	return e.Along(e.Iota(e.Dim(x, axis)), ir.Axis(axis, x.Rank()), x.Rank())
}
