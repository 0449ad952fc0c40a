package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that read or replace one box of a tensor. Run-time starts are scalars, one for each axis, and are
// clamped so that the box lies within the operand.
var (
	Slice = define(ir.Def{
		Name:  "slice",
		Doc:   "The elements from start_indices up to limit_indices, by strides.",
		Ports: "operand: T -> result: T",
		Infer: ranked(inferSlice),
	})
	DynamicSlice = define(ir.Def{
		Name:  "dynamic_slice",
		Doc:   "A box of slice_sizes at run-time starts.",
		Ports: "operand: T, start_indices: N*I -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			sizes := c.Op.Ints("slice_sizes")
			checkBox(c.Op.In(0), sizes)
			checkStarts(c, 1)
			c.Set(0, sizes...)
		}),
	})
	DynamicUpdateSlice = define(ir.Def{
		Name:  "dynamic_update_slice",
		Doc:   "The operand with update written at run-time starts.",
		Ports: "operand: T, update: T, start_indices: N*I -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			checkBox(c.Op.In(0), c.Op.In(1).Shape())
			checkStarts(c, 2)
			c.SetLike(0, 0)
		}),
	})
)

// SliceOf returns the bounds and steps of a slice.
func SliceOf(op *ir.Op) (starts, limits, strides []int) {
	rank := op.In(0).Rank()
	starts = perAxis(op, "start_indices", rank, 0)
	limits = perAxis(op, "limit_indices", rank, -1)
	return starts, limits, perAxis(op, "strides", rank, 1)
}

func inferSlice(c *ir.Inference) {
	shape := c.Op.In(0).Shape()
	starts, limits, strides := SliceOf(c.Op)
	for axis, size := range shape {
		start, limit, stride := starts[axis], limits[axis], strides[axis]
		diag.Require(start >= 0 && start <= limit && (limit <= size || size < 0) && stride > 0,
			"the slice %d:%d:%d does not fit axis %d of size %d", start, limit, stride, axis, size)
		shape[axis] = (limit - start + stride - 1) / stride
	}
	c.Set(0, shape...)
}

func checkBox(operand *ir.Value, sizes []int) {
	fits := len(sizes) == operand.Rank()
	for axis := 0; fits && axis < len(sizes); axis++ {
		fits = operand.Dim(axis) < 0 || sizes[axis] <= operand.Dim(axis)
	}
	if !fits {
		diag.Throwf("a slice of sizes %v does not fit in %s", sizes, operand.Type().Describe())
	}
}

func checkStarts(c *ir.Inference, first int) {
	starts := c.Op.Operands()[first:]
	diag.Require(len(starts) == c.Op.In(0).Rank(), "%d starts are given for rank %d", len(starts), c.Op.In(0).Rank())
	for _, start := range starts {
		diag.Require(start.Rank() == 0 && start.Type().IsInteger(), "a start must be an integer scalar")
	}
}

// Slice takes a box of x. Nil strides are ones.
func (b Builder) Slice(x *ir.Value, starts, limits, strides []int) *ir.Value {
	strides = orAll(strides, x.Rank(), 1)
	whole := slices.Equal(limits, x.Type().Shape()) && slices.Equal(starts, orAll(nil, x.Rank(), 0))
	if whole && slices.Equal(strides, orAll(nil, x.Rank(), 1)) {
		return x
	}
	attrs := ir.Attrs{"start_indices": array(starts), "limit_indices": array(limits), "strides": strides}
	return b.Make(Slice, attrs, x)
}

// SliceAxis takes the elements from start up to limit along one axis.
func (b Builder) SliceAxis(x *ir.Value, axis, start, limit int) *ir.Value {
	starts, limits := make([]int, x.Rank()), x.Shape()
	starts[axis], limits[axis] = start, limit
	return b.Slice(x, starts, limits, nil)
}

// DynamicSlice takes a box of x at run-time starts.
func (b Builder) DynamicSlice(x *ir.Value, starts []*ir.Value, sizes []int) *ir.Value {
	return b.Make(DynamicSlice, ir.Attrs{"slice_sizes": array(sizes)}, append([]*ir.Value{x}, starts...)...)
}

// DynamicUpdateSlice replaces a box of x at run-time starts.
func (b Builder) DynamicUpdateSlice(x, update *ir.Value, starts []*ir.Value) *ir.Value {
	return b.Make(DynamicUpdateSlice, nil, append([]*ir.Value{x, update}, starts...)...)
}
