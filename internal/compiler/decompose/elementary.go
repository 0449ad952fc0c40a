package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Elementary functions and activations, in forms that neither cancel near zero nor overflow early.
var elementaryRules = rules{
	tf.Log1p: onReals(log1p), tf.Expm1: onReals(expm1), tf.NextAfter: pairwise(nextAfter),
	tf.Tan: widening(func(e expansion, x *ir.Value) *ir.Value { return e.div(e.do(tf.Sin, x), e.do(tf.Cos, x)) }),

	tf.Atan: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.do(tf.Atan2, x, e.do(tf.OnesLike, x)) }),
	tf.Asin: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.do(tf.Atan2, x, e.otherSide(x)) }),
	tf.Acos: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.do(tf.Atan2, e.otherSide(x), x) }),

	tf.Sinh: widening(sinh), tf.Cosh: widening(cosh), tf.Asinh: onReals(asinh), tf.Acosh: onReals(acosh),
	tf.Atanh: widening(func(e expansion, x *ir.Value) *ir.Value { return e.mul(e.sub(e.log1p(x), e.log1p(e.neg(x))), 0.5) }),

	tf.Selu: onReals(func(e expansion, x *ir.Value) *ir.Value {
		return e.where(e.lt(x, 0), e.mul(e.do(tf.Expm1, x), tf.SeluScaleAlpha), e.mul(x, tf.SeluScale))
	}),
	tf.Softplus: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.add(e.max(x, 0), e.log1p(e.exp(e.neg(e.abs(x))))) }),
	tf.Softsign: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.div(x, e.add(e.abs(x), 1)) }),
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
	rounded := e.add(x, 1)
	return e.where(e.or(e.eq(rounded, 1), e.eq(x, math.Inf(1))), x, e.mul(e.log(rounded), e.div(x, e.sub(rounded, 1))))
}

func expm1(e expansion, x *ir.Value) *ir.Value {
	taylor := []float64{1}
	for n := 2; n <= byPrecision(x, 8, 15); n++ {
		taylor = append(taylor, taylor[n-2]/float64(n))
	}
	return e.where(e.lt(e.abs(x), 0.5), e.mul(x, e.polynomial(x, taylor)), e.sub(e.exp(x), 1))
}

// otherSide returns sqrt(1-x²).
func (e expansion) otherSide(x *ir.Value) *ir.Value { return e.sqrt(e.mul(e.sub(1, x), e.add(x, 1))) }

// withSignOf returns a magnitude with the sign of x.
func (e expansion) withSignOf(x, magnitude *ir.Value) *ir.Value {
	return e.where(e.lt(x, 0), e.neg(magnitude), magnitude)
}

// halfExp returns exp(x)/2, which is finite a little further than exp(x).
func (e expansion) halfExp(x *ir.Value) *ir.Value {
	root := e.exp(e.mul(x, 0.5))
	return e.mul(e.mul(root, 0.5), root)
}

func cosh(e expansion, x *ir.Value) *ir.Value { return e.add(e.halfExp(x), e.halfExp(e.neg(x))) }

func sinh(e expansion, x *ir.Value) *ir.Value {
	near := e.mul(e.sub(e.do(tf.Expm1, x), e.do(tf.Expm1, e.neg(x))), 0.5)
	if x.Type().IsComplex() {
		return near
	}
	const far = 20 // From here on exp(-|x|) is lost in rounding.
	return e.where(e.lt(e.abs(x), far), near, e.withSignOf(x, e.halfExp(e.abs(x))))
}

// huge is where sqrt(x²±1) rounds to x, well before x² overflows.
const huge = 1e9

func asinh(e expansion, x *ir.Value) *ir.Value {
	a, square := e.abs(x), e.mul(x, x)
	near := e.log1p(e.add(a, e.div(square, e.add(e.sqrt(e.add(square, 1)), 1))))
	return e.withSignOf(x, e.where(e.lt(a, huge), near, e.add(e.log(a), math.Ln2)))
}

func acosh(e expansion, x *ir.Value) *ir.Value {
	excess := e.sub(x, 1)
	near := e.log1p(e.add(excess, e.mul(e.sqrt(excess), e.sqrt(e.add(x, 1)))))
	return e.where(e.lt(x, huge), near, e.add(e.log(x), math.Ln2))
}

// nextAfter steps the bits of a float, which are ordered as its magnitude is.
func nextAfter(e expansion, x, toward *ir.Value) *ir.Value {
	need(x.Type().IsFloat() && x.Rank() >= 0 && toward.Rank() >= 0)
	integers := ir.Signed(x.Type().Width())
	bits, towardBits := e.typed(tf.Bitcast, integers, x), e.typed(tf.Bitcast, integers, toward)
	magnitude := func(bits *ir.Value) *ir.Value { return e.do(tf.BitwiseAnd, bits, 1<<(integers.Width()-1)-1) }
	size, towardSize := magnitude(bits), magnitude(towardBits)
	shrinks := e.or(e.lt(e.do(tf.BitwiseXor, bits, towardBits), 0), e.lt(towardSize, size))
	fromZero := e.add(e.sub(towardBits, towardSize), e.min(towardSize, 1))
	next := e.where(e.eq(size, 0), fromZero, e.where(e.eq(bits, towardBits), bits, e.where(shrinks, e.sub(bits, 1), e.add(bits, 1))))
	return e.where(e.and(e.eq(x, x), e.eq(toward, toward)), e.typed(tf.Bitcast, x.Elem(), next), math.NaN())
}
