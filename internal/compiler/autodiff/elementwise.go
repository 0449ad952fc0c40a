package autodiff

import (
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var elementwiseRules = rules{
	hlo.Floor: flat, hlo.Ceil: flat, hlo.RoundAway: flat, hlo.RoundEven: flat,
	hlo.Add: passed, hlo.ReducePrecision: passed,
	hlo.Neg:      negated,
	hlo.Sub:      byOperand(passed, negated),
	hlo.Mul:      slope(func(s step) *ir.Value { return s.in(1 - s.index) }),
	hlo.Exp:      slope(func(s step) *ir.Value { return s.y }),
	hlo.Expm1:    slope(func(s step) *ir.Value { return s.Exp(s.x) }),
	hlo.Sin:      slope(func(s step) *ir.Value { return s.Cos(s.x) }),
	hlo.Cos:      slope(func(s step) *ir.Value { return s.Neg(s.Sin(s.x)) }),
	hlo.Tan:      slope(func(s step) *ir.Value { return s.Add(s.number(1), s.square(s.y)) }),
	hlo.Tanh:     slope(func(s step) *ir.Value { return s.Sub(s.number(1), s.square(s.y)) }),
	hlo.Logistic: slope(func(s step) *ir.Value { return s.Mul(s.y, s.Sub(s.number(1), s.y)) }),
	hlo.Rsqrt:    slope(func(s step) *ir.Value { return s.Mul(s.Mul(s.number(-0.5), s.y), s.square(s.y)) }),
	hlo.Log:      over(func(s step) *ir.Value { return s.x }),
	hlo.Log1p:    over(func(s step) *ir.Value { return s.Add(s.x, s.number(1)) }),
	hlo.Sqrt:     over(func(s step) *ir.Value { return s.Add(s.y, s.y) }),
	hlo.Cbrt:     over(func(s step) *ir.Value { return s.Mul(s.number(3), s.square(s.y)) }),
	hlo.Div: byOperand(over(func(s step) *ir.Value { return s.in(1) }),
		slope(func(s step) *ir.Value { return s.Neg(s.Div(s.y, s.x)) })),
	hlo.Rem: byOperand(passed, slope(func(s step) *ir.Value { return s.RoundEven(s.Div(s.Sub(s.y, s.in(0)), s.x)) })),
	hlo.Pow: byOperand(slope(baseSlope), slope(exponentSlope)),
	hlo.Atan2: slope(func(s step) *ir.Value {
		return s.Div([]*ir.Value{s.in(1), s.Neg(s.in(0))}[s.index], s.Add(s.square(s.in(0)), s.square(s.in(1))))
	}),

	// As in TensorFlow, a tie goes to the first operand.
	hlo.Max: func(s step) *ir.Value { return s.when(s.Ge(s.in(0), s.in(1)), s.index == 0) },
	hlo.Min: func(s step) *ir.Value { return s.when(s.Le(s.in(0), s.in(1)), s.index == 0) },
	hlo.Clamp: func(s step) *ir.Value {
		raised, lowered := s.Lt(s.in(1), s.in(0)), s.Gt(s.Max(s.in(0), s.in(1)), s.in(2))
		return s.when([]*ir.Value{s.And(raised, s.Not(lowered)), s.Not(s.Or(raised, lowered)), lowered}[s.index], true)
	},
	hlo.Select:  func(s step) *ir.Value { return s.when(s.in(0), s.index == 1) },
	hlo.Convert: converted,

	hlo.Abs: func(s step) *ir.Value {
		if !s.x.Type().IsComplex() {
			return s.Mul(s.dy, s.Sign(s.x))
		}
		size := s.Select(s.Eq(s.y, s.Like(s.y, 0)), s.Like(s.y, 1), s.y)
		return s.Mul(s.Convert(s.Div(s.dy, size), s.x.Elem()), conjugate(s.Builder, s.x))
	},
	hlo.Sign: func(s step) *ir.Value {
		if s.x.Type().IsComplex() {
			refuse(s.op, " on complex numbers")
		}
		return nil
	},
	hlo.Real: converted,
	hlo.Imag: func(s step) *ir.Value {
		if !s.x.Type().IsComplex() {
			return nil
		}
		return s.Complex(s.Like(s.dy, 0), s.Neg(s.dy))
	},
	hlo.Complex: byOperand(converted, func(s step) *ir.Value { return s.Neg(s.Imag(s.dy)) }),
}

func flat(step) *ir.Value      { return nil }
func passed(s step) *ir.Value  { return s.dy }
func negated(s step) *ir.Value { return s.Neg(s.dy) }

func converted(s step) *ir.Value {
	if s.dy.Type().IsComplex() && !s.x.Type().IsComplex() {
		return s.Convert(s.Real(s.dy), s.x.Elem())
	}
	return s.Convert(s.dy, s.x.Elem())
}

func byOperand(each ...rule) rule { return func(s step) *ir.Value { return each[s.index](s) } }

// slope and over make a rule from a derivative, and from its reciprocal.
func slope(derivative rule) rule { return func(s step) *ir.Value { return s.Mul(s.dy, derivative(s)) } }
func over(reciprocal rule) rule  { return func(s step) *ir.Value { return s.Div(s.dy, reciprocal(s)) } }

// number returns a scalar with the operand's elements.
func (s step) number(value float64) *ir.Value { return s.Scalar(s.x.Elem(), value) }

func (s step) square(x *ir.Value) *ir.Value { return s.Mul(x, x) }

// when passes the gradient where a condition is as wanted.
func (s step) when(condition *ir.Value, wanted bool) *ir.Value {
	if wanted {
		return s.Select(condition, s.dy, s.Like(s.dy, 0))
	}
	return s.Select(condition, s.Like(s.dy, 0), s.dy)
}

func baseSlope(s step) *ir.Value {
	exponent := s.in(1)
	bothZero := s.And(s.Eq(exponent, s.number(0)), s.Eq(s.x, s.number(0)))
	lower := s.Select(bothZero, exponent, s.Sub(exponent, s.number(1)))
	return s.Mul(exponent, s.Pow(s.x, lower))
}

// exponentSlope is zero where the base has no logarithm.
func exponentSlope(s step) *ir.Value {
	base, relation := s.in(0), hlo.GT
	if base.Type().IsComplex() {
		relation = hlo.NE
	}
	return s.Mul(s.y, s.Log(s.Select(s.Compare(relation, base, s.number(0)), base, s.number(1))))
}

func conjugate(b hlo.Builder, x *ir.Value) *ir.Value {
	if !x.Type().IsComplex() {
		return x
	}
	return b.Complex(b.Real(x), b.Neg(b.Imag(x)))
}

// sumTo undoes NumPy's broadcasting from a shape.
func sumTo(b hlo.Builder, x *ir.Value, shape []int) *ir.Value {
	var axes []int
	for axis, size := range x.Shape() {
		if own := axis - x.Rank() + len(shape); own < 0 || shape[own] != size {
			axes = append(axes, axis)
		}
	}
	return b.Reshape(b.Reduce(hlo.Add, x, axes...), shape...)
}
