// Package tf defines TensorFlow's ops, a file to a family.
//
// Ports carry TensorFlow's own names for outputs and for type attributes, since graphs refer to them.
// Code that reads an op takes element types from its operands and results, never from attributes such
// as T or out_type, which MLIR's text leaves out.
package tf

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// define registers an op under its TensorFlow name.
func define(def ir.Def) *ir.Def {
	def.Name = "tf." + def.Name
	return ir.Define(def)
}

// likeInput is the shape rule of ops whose first result has the shape of their first operand.
func likeInput(c *ir.Inference) { c.SetLike(0, 0) }

// scalars is the shape rule of ops whose results are all scalars.
func scalars(c *ir.Inference) {
	for i := range c.Op.Results() {
		c.Set(i)
	}
}

// Constant adds a Const op.
func Constant(b *ir.Builder, value *ir.Constant) *ir.Value {
	return b.MakeTyped(Const, value.Type(), ir.Attrs{"value": value})
}

// ConstantOf adds a Const op that holds a tensor.
func ConstantOf(b *ir.Builder, value *tensor.Tensor) *ir.Value {
	return Constant(b, ir.ConstantOf(value))
}

// Scalar adds a scalar constant with these elements.
func Scalar(b *ir.Builder, elem *ir.Type, value float64) *ir.Value {
	return ConstantOf(b, dense.FromNumbers(elem.DType(), []float64{value}))
}

// Int32s adds a constant vector of int32, such as a shape or a list of axes.
func Int32s(b *ir.Builder, values ...int) *ir.Value {
	return ConstantOf(b, dense.FromNumbers(tensor.Int32, values, len(values)))
}
