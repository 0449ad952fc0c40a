package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Elementary functions and activations, in forms that neither cancel near zero nor overflow early.
var elementaryRules = rules{
	tf.Log1p: onReals(log1p), tf.Expm1: onReals(expm1), tf.NextAfter: pairwise(nextAfter),
	tf.Tan: widening(func(e expansion, x *ir.Value) *ir.Value { return e.RealDiv(e.Op(tf.Sin, x), e.Op(tf.Cos, x)) }),

	tf.Atan: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.Op(tf.Atan2, x, e.Op(tf.OnesLike, x)) }),
	tf.Asin: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.Op(tf.Atan2, x, e.otherSide(x)) }),
	tf.Acos: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.Op(tf.Atan2, e.otherSide(x), x) }),

	tf.Sinh: widening(sinh), tf.Cosh: widening(cosh), tf.Asinh: onReals(asinh), tf.Acosh: onReals(acosh),
	tf.Atanh: widening(func(e expansion, x *ir.Value) *ir.Value {
		return e.Mul(e.Sub(e.Log1p(x), e.Log1p(e.Neg(x))), 0.5)
	}),

	tf.Selu: onReals(func(e expansion, x *ir.Value) *ir.Value {
		return e.Select(e.Less(x, 0), e.Mul(e.Op(tf.Expm1, x), tf.SeluScaleAlpha), e.Mul(x, tf.SeluScale))
	}),
	tf.Softplus: onReals(func(e expansion, x *ir.Value) *ir.Value {
		return e.Add(e.Max(x, 0), e.Log1p(e.Exp(e.Neg(e.Abs(x)))))
	}),
	tf.Softsign: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.RealDiv(x, e.Add(e.Abs(x), 1)) }),
}

// onReals is widening for a formula that does not hold for complex numbers.
func onReals(f func(e expansion, x *ir.Value) *ir.Value) rule {
	return widening(func(e expansion, x *ir.Value) *ir.Value {
		need(x.Type().IsFloat())
		return f(e, x)
	})
}

// byPrecision picks what suits the elements of x, which are float32 or float64.
func byPrecision[T any](x *ir.Value, single, double T) T {
	if x.Elem() == ir.F64 {
		return double
	}
	return single
}

// log1p divides out the error that rounding 1+x made.
func log1p(e expansion, x *ir.Value) *ir.Value {
	rounded := e.Add(x, 1)
	isExact := e.Or(e.Equal(rounded, 1), e.Equal(x, math.Inf(1)))
	return e.Select(isExact, x, e.Mul(e.Log(rounded), e.RealDiv(x, e.Sub(rounded, 1))))
}

func expm1(e expansion, x *ir.Value) *ir.Value {
	taylor := []float64{1}
	for n := 2; n <= byPrecision(x, 8, 15); n++ {
		taylor = append(taylor, taylor[n-2]/float64(n))
	}
	return e.Select(e.Less(e.Abs(x), 0.5), e.Mul(x, e.polynomial(x, taylor)), e.Sub(e.Exp(x), 1))
}

// otherSide returns sqrt(1-x²).
func (e expansion) otherSide(x *ir.Value) *ir.Value { return e.Sqrt(e.Mul(e.Sub(1, x), e.Add(x, 1))) }

// withSignOf returns a magnitude with the sign of x.
func (e expansion) withSignOf(x, magnitude *ir.Value) *ir.Value {
	return e.Select(e.Less(x, 0), e.Neg(magnitude), magnitude)
}

// halfExp returns exp(x)/2, which is finite a little further than exp(x).
func (e expansion) halfExp(x *ir.Value) *ir.Value {
	root := e.Exp(e.Mul(x, 0.5))
	return e.Mul(e.Mul(root, 0.5), root)
}

func cosh(e expansion, x *ir.Value) *ir.Value { return e.Add(e.halfExp(x), e.halfExp(e.Neg(x))) }

func sinh(e expansion, x *ir.Value) *ir.Value {
	near := e.Mul(e.Sub(e.Op(tf.Expm1, x), e.Op(tf.Expm1, e.Neg(x))), 0.5)
	if x.Type().IsComplex() {
		return near
	}
	const far = 20 // From here on exp(-|x|) is lost in rounding.
	return e.Select(e.Less(e.Abs(x), far), near, e.withSignOf(x, e.halfExp(e.Abs(x))))
}

// huge is where sqrt(x²±1) rounds to x, well before x² overflows.
const huge = 1e9

func asinh(e expansion, x *ir.Value) *ir.Value {
	a, square := e.Abs(x), e.Mul(x, x)
	near := e.Log1p(e.Add(a, e.RealDiv(square, e.Add(e.Sqrt(e.Add(square, 1)), 1))))
	return e.withSignOf(x, e.Select(e.Less(a, huge), near, e.Add(e.Log(a), math.Ln2)))
}

func acosh(e expansion, x *ir.Value) *ir.Value {
	excess := e.Sub(x, 1)
	near := e.Log1p(e.Add(excess, e.Mul(e.Sqrt(excess), e.Sqrt(e.Add(x, 1)))))
	return e.Select(e.Less(x, huge), near, e.Add(e.Log(x), math.Ln2))
}

// nextAfter steps the bits of a float, which are ordered as its magnitude is.
func nextAfter(e expansion, x, toward *ir.Value) *ir.Value {
	need(x.Type().IsFloat() && x.Rank() >= 0 && toward.Rank() >= 0)
	integers := ir.Signed(x.Type().Width())
	bits, towardBits := e.typed(tf.Bitcast, integers, x), e.typed(tf.Bitcast, integers, toward)
	magnitude := func(bits *ir.Value) *ir.Value { return e.Op(tf.BitwiseAnd, bits, 1<<(integers.Width()-1)-1) }
	size, towardSize := magnitude(bits), magnitude(towardBits)
	shrinks := e.Or(e.Less(e.Op(tf.BitwiseXor, bits, towardBits), 0), e.Less(towardSize, size))
	fromZero := e.Add(e.Sub(towardBits, towardSize), e.Min(towardSize, 1))
	isZero := e.Equal(size, 0)
	arrived := e.Equal(bits, towardBits)
	stepped := e.Select(shrinks, e.Sub(bits, 1), e.Add(bits, 1))
	next := e.Select(isZero, fromZero, e.Select(arrived, bits, stepped))
	return e.Select(e.And(e.Equal(x, x), e.Equal(toward, toward)), e.typed(tf.Bitcast, x.Elem(), next), math.NaN())
}
