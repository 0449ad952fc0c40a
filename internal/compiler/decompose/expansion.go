package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// expansion is a rule's view of one op, with a builder of tf ops that inserts before it.
type expansion struct {
	tfbuild.Builder
	op *ir.Op
}

func (e expansion) in(operand int) *ir.Value { return e.op.In(operand) }

// elem returns the elements of the first result.
func (e expansion) elem() *ir.Type { return e.op.Out(0).Elem() }

// constant returns the contents of an operand, and declines if they are not known.
func (e expansion) constant(operand int) *tensor.Tensor {
	need(e.in(operand).Constant() != nil)
	return e.in(operand).Constant().Must()
}

func (e expansion) ints(operand int) []int { return dense.Ints(e.constant(operand)) }

// table returns a constant of a shape.
func table[T dense.Number](e expansion, elem *ir.Type, values []T, shape ...int) *ir.Value {
	return e.Tensor(dense.FromNumbers(elem.DType(), values, shape...))
}

// clip limits x to a range as ClipByValue does: if the range is empty the result is low.
func (e expansion) clip(x *ir.Value, low, high tfbuild.Operand) *ir.Value {
	return e.Max(e.Min(x, high), low)
}

// typed adds an op whose result has elements that its operands do not decide.
func (e expansion) typed(def *ir.Def, elem *ir.Type, operands ...*ir.Value) *ir.Value {
	return e.MakeTyped(def, ir.Unranked(elem), nil, operands...)
}

// widened returns 16-bit floats as float32, so that a formula rounds only at its end.
func (e expansion) widened(x *ir.Value) *ir.Value {
	if x.Type().IsFloat() && x.Type().Width() < 32 {
		return e.Cast(x, ir.F32)
	}
	return x
}

// widening is the rule of an op that computes 16-bit floats in float32.
func widening(f func(e expansion, x *ir.Value) *ir.Value) rule {
	return mapping(func(e expansion, x *ir.Value) *ir.Value { return e.Cast(f(e, e.widened(x)), e.elem()) })
}

func (e expansion) conjugate(x *ir.Value) *ir.Value {
	if !x.Type().IsComplex() {
		return x
	}
	return e.Op(tf.Conj, x)
}

// polynomial evaluates coefficients, constant term first, by Horner's rule.
func (e expansion) polynomial(x *ir.Value, coefficients []float64) *ir.Value {
	last := len(coefficients) - 1
	sum := e.ScalarLike(x, coefficients[last])
	for i := last - 1; i >= 0; i-- {
		sum = e.Add(e.Mul(x, sum), coefficients[i])
	}
	return sum
}
