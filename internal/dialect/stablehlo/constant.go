package stablehlo

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops with no operands.
var (
	Constant = define(ir.Def{
		Name:   "constant",
		Doc:    "A tensor that is part of the program.",
		Ports:  "-> output",
		Traits: ir.ConstantLike,
		Infer:  func(c *ir.Inference) { c.SetType(0, ir.AttrOf[*ir.Constant](c.Op, "value").Type()) },
	})
	Iota = define(ir.Def{
		Name:  "iota",
		Doc:   "Each element's index along iota_dimension.",
		Ports: "-> output",
		Infer: func(c *ir.Inference) {
			diag.Require(c.Op.Out(0).Type().Static(), "iota needs a static shape")
			OtherAxes(c.Op.Out(0).Rank(), []int{c.Op.Int("iota_dimension")})
		},
	})
)

// Constant adds a constant, without reading it.
func (b Builder) Constant(value *ir.Constant) *ir.Value {
	return b.MakeTyped(Constant, value.Type(), ir.Attrs{"value": value})
}

// ConstantOf adds a constant that holds a tensor.
func (b Builder) ConstantOf(value *tensor.Tensor) *ir.Value { return b.Constant(ir.ConstantOf(value)) }

// Full adds a constant of a static type whose elements all equal value.
func (b Builder) Full(typ *ir.Type, value float64) *ir.Value {
	return b.Constant(ir.Splat(typ, dense.FromNumbers(typ.DType(), []float64{value})))
}

// Like adds a constant of x's type whose elements all equal value.
func (b Builder) Like(x *ir.Value, value float64) *ir.Value { return b.Full(x.Type(), value) }

// LikeInt is Like for integers that a float64 cannot hold.
func (b Builder) LikeInt(x *ir.Value, value int64) *ir.Value {
	return b.Constant(ir.Splat(x.Type(), dense.FromNumbers(x.Type().DType(), []int64{value})))
}

// Scalar adds a constant of rank 0.
func (b Builder) Scalar(elem *ir.Type, value float64) *ir.Value {
	return b.Full(ir.Tensor(elem), value)
}

// Ints adds a constant vector.
func (b Builder) Ints(elem *ir.Type, values ...int) *ir.Value {
	return b.ConstantOf(dense.FromNumbers(elem.DType(), values, len(values)))
}

// Lowest adds the scalar that no other is below: the identity of maximum.
func (b Builder) Lowest(elem *ir.Type) *ir.Value {
	if elem.IsFloat() {
		return b.Scalar(elem, math.Inf(-1))
	}
	low, _ := elem.IntRange()
	return b.ConstantOf(dense.FromNumbers(elem.DType(), []int64{low}))
}

// Highest adds the scalar that no other is above: the identity of minimum.
func (b Builder) Highest(elem *ir.Type) *ir.Value {
	if elem.IsFloat() {
		return b.Scalar(elem, math.Inf(1))
	}
	_, high := elem.IntRange()
	return b.ConstantOf(dense.FromNumbers(elem.DType(), []uint64{high}))
}

// Iota adds a tensor whose elements are their index along axis.
func (b Builder) Iota(typ *ir.Type, axis int) *ir.Value {
	return b.MakeTyped(Iota, typ, ir.Attrs{"iota_dimension": axis})
}
