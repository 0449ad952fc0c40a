// Package tfbuild builds tf ops on tensors whose dimensions may be dynamic, and matches patterns of them.
package tfbuild

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Builder adds tf ops. Like ir.Builder, it throws if an op is wrong.
type Builder struct{ *ir.Builder }

// With returns a builder that inserts where b does.
func With(b *ir.Builder) Builder { return Builder{b} }

// IR returns the builder of ops of any dialect.
func (b Builder) IR() *ir.Builder { return b.Builder }

// Operand lets formulas read as they are written. It is one of:
//   - a *ir.Value, a []*ir.Value or a [Size];
//   - an int or a float64, for a scalar with the element type of the op's last *ir.Value, or else int32;
//   - a []int, for a vector of int32;
//   - the op's ir.Attrs.
type Operand = any

// Op adds an op, and returns its first result.
func (b Builder) Op(def *ir.Def, operands ...Operand) *ir.Value {
	return b.Results(def, operands...)[0]
}

// Results adds an op, and returns all its results.
func (b Builder) Results(def *ir.Def, operands ...Operand) []*ir.Value {
	elem := literalType(operands)
	state := ir.State{Def: def}
	for _, operand := range operands {
		switch operand := operand.(type) {
		case ir.Attrs:
			state.Attrs = operand
		case []*ir.Value:
			state.Operands = append(state.Operands, operand...)
		default:
			state.Operands = append(state.Operands, b.value(operand, elem))
		}
	}
	return b.Create(state).Results()
}

// literalType returns the element type that the numbers among some operands take.
func literalType(operands []Operand) *ir.Type {
	elem := ir.I32
	for _, operand := range operands {
		switch operand := operand.(type) {
		case *ir.Value:
			elem = operand.Elem()
		case Size:
			elem = ir.I32
		}
	}
	return elem
}

func (b Builder) value(operand Operand, elem *ir.Type) *ir.Value {
	switch operand := operand.(type) {
	case *ir.Value:
		return operand
	case Size:
		return operand.Value()
	case []int:
		return b.Int32s(operand...)
	case int:
		return b.Tensor(dense.FromNumbers(elem.DType(), []int{operand}))
	case float64:
		return b.Scalar(elem, operand)
	}
	diag.Throw(diag.Faultf("an operand has the Go type %T", operand))
	return nil
}

// Const adds a constant without reading its contents.
func (b Builder) Const(c *ir.Constant) *ir.Value { return tf.Constant(b.Builder, c) }

// Tensor adds a constant that holds t.
func (b Builder) Tensor(t *tensor.Tensor) *ir.Value { return tf.ConstantOf(b.Builder, t) }

// Scalar adds a constant of rank 0.
func (b Builder) Scalar(elem *ir.Type, x float64) *ir.Value { return tf.Scalar(b.Builder, elem, x) }

// ScalarLike adds a constant of rank 0 with the element type of model.
func (b Builder) ScalarLike(model *ir.Value, x float64) *ir.Value { return b.Scalar(model.Elem(), x) }

// Int32 adds an int32 constant of rank 0.
func (b Builder) Int32(n int) *ir.Value { return b.value(n, ir.I32) }

// Int32s adds a constant vector.
func (b Builder) Int32s(values ...int) *ir.Value { return tf.Int32s(b.Builder, values...) }

// Zeros adds a constant of a static type.
func (b Builder) Zeros(typ *ir.Type) *ir.Value {
	return b.Const(ir.Splat(typ, dense.Zeros(typ.DType())))
}
