package stablehlo

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that rearrange whole tensors.
var (
	Reshape = define(ir.Def{
		Name:  "reshape",
		Doc:   "The same elements in the result's shape.",
		Ports: "operand: T -> result: T",
		Infer: func(c *ir.Inference) {
			from, to := c.Op.In(0).Type(), c.Op.Out(0).Type()
			if !to.Static() || from.Static() && from.Count() != to.Count() {
				diag.Throwf("cannot reshape %s to %s", from.Describe(), to.Describe())
			}
		},
	})
	Transpose = define(ir.Def{
		Name:  "transpose",
		Doc:   "Axis i of the result is axis permutation[i] of the operand.",
		Ports: "operand: T -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			shape, permutation := c.Op.In(0).Shape(), c.Op.Ints("permutation")
			isPermutation := len(OtherAxes(len(shape), permutation)) == 0
			diag.Require(isPermutation, "%v is not a permutation of %d axes", permutation, len(shape))
			c.Set(0, dense.Pick(shape, permutation)...)
		}),
	})
	BroadcastInDim = define(ir.Def{
		Name:  "broadcast_in_dim",
		Doc:   "Axis i of the operand becomes axis broadcast_dimensions[i]; other axes, and those of size 1, repeat.",
		Ports: "operand: T -> result: T",
		Infer: ranked(inferBroadcast),
	})
	Reverse = define(ir.Def{
		Name:  "reverse",
		Doc:   "Reverses the axes in dimensions.",
		Ports: "operand: T -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			OtherAxes(c.Op.In(0).Rank(), c.Op.Ints("dimensions"))
			c.SetLike(0, 0)
		}),
	})
	Concatenate = define(ir.Def{
		Name:  "concatenate",
		Doc:   "Joins tensors along dimension.",
		Ports: "inputs: N*T -> result: T",
		Infer: ranked(inferConcatenate),
	})
	Pad = define(ir.Def{
		Name:  "pad",
		Doc:   "Puts a scalar before, after and between the elements of each axis. Negative edges cut.",
		Ports: "operand: T, padding_value: T -> result: T",
		Infer: ranked(inferPad),
	})
)

func inferBroadcast(c *ir.Inference) {
	from, to := c.Op.In(0).Shape(), c.Op.Out(0).Shape()
	axes := perAxis(c.Op, "broadcast_dimensions", len(from), -1)
	OtherAxes(len(to), axes)
	for i, axis := range axes {
		if from[i] >= 0 && from[i] != 1 && from[i] != to[axis] {
			diag.Throwf("cannot broadcast %v to %v", tensor.Shape(from), tensor.Shape(to))
		}
	}
}

func inferConcatenate(c *ir.Inference) {
	axis, shape, total := c.Op.Int("dimension"), c.Op.In(0).Shape(), 0
	OtherAxes(len(shape), []int{axis})
	for _, input := range c.Op.Operands() {
		shape[axis] = ir.Dynamic
		shape = ir.SameShape(shape, input.Shape())
		total = ir.Sum(total, shape[axis])
	}
	shape[axis] = total
	c.Set(0, shape...)
}

// PaddingOf returns what a pad puts before, after and between the elements of each axis.
func PaddingOf(op *ir.Op) (low, high, interior []int) {
	rank := op.In(0).Rank()
	low = perAxis(op, "edge_padding_low", rank, 0)
	high = perAxis(op, "edge_padding_high", rank, 0)
	return low, high, perAxis(op, "interior_padding", rank, 0)
}

func inferPad(c *ir.Inference) {
	c.ShapeOfRank(1, 0)
	shape := c.Op.In(0).Shape()
	low, high, interior := PaddingOf(c.Op)
	for axis, size := range shape {
		if size >= 0 {
			shape[axis] = low[axis] + dilated(size, interior[axis]+1) + high[axis]
			diag.Require(shape[axis] >= 0 && interior[axis] >= 0,
				"the padding of axis %d is too negative for its size %d", axis, size)
		}
	}
	c.Set(0, shape...)
}

// Reshape gives x another shape. A constant stays a constant.
func (b Builder) Reshape(x *ir.Value, shape ...int) *ir.Value {
	if reshape := x.From(Reshape); reshape != nil {
		x = reshape.In(0)
	}
	switch {
	case slices.Equal(x.Type().Shape(), shape):
		return x
	case x.Constant() != nil:
		return b.Constant(x.Constant().Reshape(shape...))
	}
	return b.MakeTyped(Reshape, x.Type().WithShape(shape...), nil, x)
}

// Transpose reorders the axes of x. A constant stays a constant.
func (b Builder) Transpose(x *ir.Value, permutation ...int) *ir.Value {
	isPermutation := len(OtherAxes(x.Rank(), permutation)) == 0
	diag.Require(isPermutation, "%v is not a permutation of %d axes", permutation, x.Rank())
	switch {
	case slices.IsSorted(permutation):
		return x
	case x.Constant() != nil:
		return b.Constant(x.Constant().Transpose(permutation...))
	}
	return b.Make(Transpose, ir.Attrs{"permutation": array(permutation)}, x)
}

// BroadcastInDim repeats x to a shape, in which axis i of x is axes[i]. A splat stays a constant.
func (b Builder) BroadcastInDim(x *ir.Value, shape []int, axes ...int) *ir.Value {
	typ := x.Type().WithShape(shape...)
	if typ == x.Type() && slices.IsSorted(axes) {
		return x
	}
	broadcast := b.MakeTyped(BroadcastInDim, typ, ir.Attrs{"broadcast_dimensions": array(axes)}, x)
	if constant := x.Constant(); constant != nil && constant.Splat() != nil {
		broadcast.Producer().Erase() // It has served to check the shapes.
		return b.Constant(ir.Splat(typ, constant.Splat()))
	}
	return broadcast
}

// BroadcastTo repeats x to a shape as NumPy would.
func (b Builder) BroadcastTo(x *ir.Value, shape ...int) *ir.Value {
	diag.Require(x.Rank() <= len(shape),
		"cannot broadcast %v to %v", tensor.Shape(x.Type().Shape()), tensor.Shape(shape))
	return b.BroadcastInDim(x, shape, dense.Iota(len(shape))[len(shape)-x.Rank():]...)
}

// BroadcastAll repeats values to one shape as NumPy would.
func (b Builder) BroadcastAll(values ...*ir.Value) []*ir.Value {
	var shape []int
	for _, value := range values {
		shape = ir.Broadcast(shape, value.Type().Shape())
	}
	broadcast := slices.Clone(values)
	for i, value := range values {
		if !slices.Equal(value.Type().Shape(), shape) {
			broadcast[i] = b.BroadcastTo(value, shape...)
		}
	}
	return broadcast
}

// Reverse reverses some axes of x. A constant stays a constant.
func (b Builder) Reverse(x *ir.Value, axes ...int) *ir.Value {
	OtherAxes(x.Rank(), axes)
	axes = slices.DeleteFunc(array(axes), func(axis int) bool { return x.Dim(axis) == 1 })
	switch constant := x.Constant(); {
	case len(axes) == 0 || constant != nil && constant.Splat() != nil:
		return x
	case constant != nil:
		reverse := func(in []*tensor.Tensor) *tensor.Tensor { return dense.Reverse(in[0], axes) }
		return b.Constant(ir.Recipe(x.Type(), fmt.Sprint("reverse", axes), reverse, constant))
	}
	return b.Make(Reverse, ir.Attrs{"dimensions": axes}, x)
}

// Concatenate joins values along an axis.
func (b Builder) Concatenate(axis int, values ...*ir.Value) *ir.Value {
	if len(values) == 1 {
		return values[0]
	}
	return b.Make(Concatenate, ir.Attrs{"dimension": axis}, values...)
}

// Pad pads x with a scalar. A nil list stands for zeros.
func (b Builder) Pad(x, value *ir.Value, low, high, interior []int) *ir.Value {
	if !slices.ContainsFunc(slices.Concat(low, high, interior), func(n int) bool { return n != 0 }) {
		return x
	}
	return b.Make(Pad, ir.Attrs{
		"edge_padding_low": orAll(low, x.Rank(), 0), "edge_padding_high": orAll(high, x.Rank(), 0),
		"interior_padding": orAll(interior, x.Rank(), 0),
	}, x, value)
}

// orAll returns a copy of values or, if they are nil, count copies of fallback.
func orAll(values []int, count, fallback int) []int {
	if values == nil {
		return slices.Repeat([]int{fallback}, count)
	}
	return array(values)
}
