package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// expansion is a rule's view of one op, with a builder of tf ops that inserts before it.
type expansion struct {
	*ir.Builder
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

// like returns a scalar with the elements of x.
func (e expansion) like(x *ir.Value, value float64) *ir.Value {
	return tf.Scalar(e.Builder, x.Elem(), value)
}

func (e expansion) int32s(values ...int) *ir.Value { return tf.Int32s(e.Builder, values...) }

// table returns a constant of a shape.
func table[T dense.Number](e expansion, elem *ir.Type, values []T, shape ...int) *ir.Value {
	return tf.ConstantOf(e.Builder, dense.FromNumbers(elem.DType(), values, shape...))
}

// operand is a *ir.Value, or an int or a float64 that stands for a scalar with the elements of the other
// operands. It lets formulas read as they are written.
type operand any

// values turns operands into values. One of them must be a value already.
func (e expansion) values(operands ...operand) []*ir.Value {
	var model *ir.Value
	for _, operand := range operands {
		if value, ok := operand.(*ir.Value); ok {
			model = value
		}
	}
	values := make([]*ir.Value, len(operands))
	for i, operand := range operands {
		switch operand := operand.(type) {
		case int:
			values[i] = table(e, model.Elem(), []int{operand})
		case float64:
			values[i] = e.like(model, operand)
		default:
			values[i] = operand.(*ir.Value)
		}
	}
	return values
}

// do adds an op that needs no attribute.
func (e expansion) do(def *ir.Def, operands ...operand) *ir.Value {
	return e.Make(def, nil, e.values(operands...)...)
}

func (e expansion) add(x, y operand) *ir.Value { return e.do(tf.AddV2, x, y) }
func (e expansion) sub(x, y operand) *ir.Value { return e.do(tf.Sub, x, y) }
func (e expansion) mul(x, y operand) *ir.Value { return e.do(tf.Mul, x, y) }
func (e expansion) div(x, y operand) *ir.Value { return e.do(tf.RealDiv, x, y) }
func (e expansion) max(x, y operand) *ir.Value { return e.do(tf.Maximum, x, y) }
func (e expansion) min(x, y operand) *ir.Value { return e.do(tf.Minimum, x, y) }
func (e expansion) eq(x, y operand) *ir.Value  { return e.do(tf.Equal, x, y) }
func (e expansion) lt(x, y operand) *ir.Value  { return e.do(tf.Less, x, y) }
func (e expansion) le(x, y operand) *ir.Value  { return e.do(tf.LessEqual, x, y) }
func (e expansion) and(x, y operand) *ir.Value { return e.do(tf.LogicalAnd, x, y) }
func (e expansion) or(x, y operand) *ir.Value  { return e.do(tf.LogicalOr, x, y) }

func (e expansion) neg(x *ir.Value) *ir.Value   { return e.do(tf.Neg, x) }
func (e expansion) abs(x *ir.Value) *ir.Value   { return e.do(tf.Abs, x) }
func (e expansion) exp(x *ir.Value) *ir.Value   { return e.do(tf.Exp, x) }
func (e expansion) log(x *ir.Value) *ir.Value   { return e.do(tf.Log, x) }
func (e expansion) log1p(x *ir.Value) *ir.Value { return e.do(tf.Log1p, x) }
func (e expansion) sqrt(x *ir.Value) *ir.Value  { return e.do(tf.Sqrt, x) }
func (e expansion) floor(x *ir.Value) *ir.Value { return e.do(tf.Floor, x) }

func (e expansion) clip(x *ir.Value, low, high operand) *ir.Value { return e.max(e.min(x, high), low) }

func (e expansion) where(condition *ir.Value, onTrue, onFalse operand) *ir.Value {
	return e.Make(tf.SelectV2, nil, append([]*ir.Value{condition}, e.values(onTrue, onFalse)...)...)
}

// typed adds an op whose result has elements that its operands do not decide.
func (e expansion) typed(def *ir.Def, elem *ir.Type, operands ...*ir.Value) *ir.Value {
	return e.MakeTyped(def, ir.Unranked(elem), nil, operands...)
}

func (e expansion) cast(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return e.typed(tf.Cast, elem, x)
}

// widened returns 16-bit floats as float32, so that a formula rounds only at its end.
func (e expansion) widened(x *ir.Value) *ir.Value {
	if x.Type().IsFloat() && x.Type().Width() < 32 {
		return e.cast(x, ir.F32)
	}
	return x
}

// widening is the rule of an op that computes 16-bit floats in float32.
func widening(f func(e expansion, x *ir.Value) *ir.Value) rule {
	return mapping(func(e expansion, x *ir.Value) *ir.Value { return e.cast(f(e, e.widened(x)), e.elem()) })
}

func (e expansion) conjugate(x *ir.Value) *ir.Value {
	if !x.Type().IsComplex() {
		return x
	}
	return e.do(tf.Conj, x)
}

// polynomial evaluates coefficients, constant term first, by Horner's rule.
func (e expansion) polynomial(x *ir.Value, coefficients []float64) *ir.Value {
	last := len(coefficients) - 1
	sum := e.like(x, coefficients[last])
	for i := last - 1; i >= 0; i-- {
		sum = e.add(e.mul(x, sum), coefficients[i])
	}
	return sum
}

func (e expansion) reduce(def *ir.Def, x *ir.Value, keep bool, axes ...int) *ir.Value {
	return e.Make(def, ir.Attrs{"keep_dims": keep}, x, e.int32s(axes...))
}
