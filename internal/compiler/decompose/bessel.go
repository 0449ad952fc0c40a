package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Bessel functions of order 0 and 1. Each is split into a singular or oscillating part, which is written
// out, and a smooth rest, which is interpolated.
var besselRules = rules{
	tf.BesselI0: order(0, besselI), tf.BesselI1: order(1, besselI),
	tf.BesselI0e: order(0, besselIe), tf.BesselI1e: order(1, besselIe),
	tf.BesselK0: order(0, besselK), tf.BesselK1: order(1, besselK),
	tf.BesselK0e: order(0, besselKe), tf.BesselK1e: order(1, besselKe),
	tf.BesselJ0: order(0, besselJ), tf.BesselJ1: order(1, besselJ),
	tf.BesselY0: order(0, besselY), tf.BesselY1: order(1, besselY),
}

func order(n int, f func(e expansion, n int, x *ir.Value) *ir.Value) rule {
	return onReals(func(e expansion, x *ir.Value) *ir.Value { return f(e, n, x) })
}

// Where the forms in 1/x take over.
const besselFar, besselKFar = 8.0, 2.0

// interpolated evaluates, for x from 0 to limit, the Chebyshev series through f. It has the terms that
// float64 needs, or half of them for float32.
func (e expansion) interpolated(x *ir.Value, limit float64, terms int, f func(float64) float64) *ir.Value {
	coefficients := make([]float64, terms)
	for node := range terms {
		angle := math.Pi * (float64(node) + 0.5) / float64(terms)
		sample := f(limit * (1 + math.Cos(angle)) / 2)
		for k := range coefficients {
			coefficients[k] += 2 * sample * math.Cos(float64(k)*angle) / float64(terms)
		}
	}
	twice := e.Sub(e.Mul(x, 4/limit), 2)
	sum, previous := e.ScalarLike(x, 0), e.ScalarLike(x, 0)
	for k := byPrecision(x, terms/2+3, terms-1); k > 0; k-- {
		sum, previous = e.Add(e.Sub(e.Mul(twice, sum), previous), coefficients[k]), sum
	}
	return e.Add(e.Sub(e.Mul(e.Mul(twice, 0.5), sum), previous), coefficients[0]/2)
}

// inSquare is interpolated for an even function, and inReciprocal for f(x)·sqrt(x) from a limit on.
func (e expansion) inSquare(x *ir.Value, limit float64, f func(float64) float64) *ir.Value {
	return e.interpolated(e.Mul(x, x), limit*limit, 18, func(square float64) float64 { return f(math.Sqrt(square)) })
}

func (e expansion) inReciprocal(x *ir.Value, limit float64, f func(float64) float64) *ir.Value {
	smooth := func(reciprocal float64) float64 { return f(1/reciprocal) / math.Sqrt(reciprocal) }
	return e.RealDiv(e.interpolated(e.RealDiv(1, x), 1/limit, 26, smooth), e.Sqrt(x))
}

// timesPower multiplies by x to the power of an order.
func (e expansion) timesPower(y, x *ir.Value, n int) *ir.Value {
	if n == 0 {
		return y
	}
	return e.Mul(y, x)
}

// scaledI is exp(-x)·Iₙ(x) and scaledK is exp(x)·Kₙ(x). The trapezoid rule converges geometrically on
// their integrals.
func scaledI(n int, x float64) (sum float64) {
	steps := 40 + 10*math.Ceil(math.Sqrt(x))
	for i := 0.5; i < steps; i++ {
		sine := math.Sin(math.Pi * i / steps / 2)
		weight := 1.0
		if n == 1 {
			weight = x * 4 * sine * sine * (1 - sine*sine)
		}
		sum += math.Exp(-2*x*sine*sine) * weight
	}
	return sum / steps
}

func scaledK(n int, x float64) (sum float64) {
	step := 0.125 / math.Sqrt(max(x, 1))
	for i := 0.5; i < 200; i++ {
		sum += math.Exp(-2*x*math.Pow(math.Sinh(i*step/2), 2)) * math.Cosh(float64(n)*i*step)
	}
	return sum * step
}

func besselIe(e expansion, n int, x *ir.Value) *ir.Value {
	a := e.Abs(x)
	near := e.interpolated(a, besselFar, 32, func(x float64) float64 { return scaledI(n, x) / math.Pow(x, float64(n)) })
	far := e.inReciprocal(a, besselFar, func(x float64) float64 { return scaledI(n, x) })
	return e.Select(e.Less(a, besselFar), e.timesPower(near, x, n), e.timesPower(far, e.Op(tf.Sign, x), n))
}

func besselI(e expansion, n int, x *ir.Value) *ir.Value {
	return e.Mul(besselIe(e, n, x), e.Exp(e.Abs(x)))
}

// logarithmic evaluates f(x) = factor·ln(x)·regular(x) + even(x)/xⁿ, which has a pole at 0.
func (e expansion) logarithmic(n int, x *ir.Value, limit, factor float64, f, regular func(float64) float64) *ir.Value {
	even := e.inSquare(x, limit, func(x float64) float64 {
		return (f(x) - factor*math.Log(x)*regular(x)) * math.Pow(x, float64(n))
	})
	reduced := func(x float64) float64 { return regular(x) / math.Pow(x, float64(n)) }
	smooth := e.timesPower(e.inSquare(x, limit, reduced), x, n)
	sum := e.Add(e.Mul(e.Mul(e.Log(x), factor), smooth), e.timesPower(even, e.RealDiv(1, x), n))
	return e.Select(e.Equal(x, 0), math.Copysign(math.Inf(1), f(0.01)), sum)
}

func (e expansion) besselKParts(n int, x *ir.Value) (near, scaledFar *ir.Value) {
	near = e.logarithmic(n, x, besselKFar, float64(2*n-1),
		func(x float64) float64 { return scaledK(n, x) * math.Exp(-x) }, func(x float64) float64 {
			return scaledI(n, x) * math.Exp(x)
		})
	return near, e.inReciprocal(x, besselKFar, func(x float64) float64 { return scaledK(n, x) })
}

func besselK(e expansion, n int, x *ir.Value) *ir.Value {
	near, far := e.besselKParts(n, x)
	return e.Select(e.Less(x, besselKFar), near, e.Mul(far, e.Exp(e.Neg(x))))
}

func besselKe(e expansion, n int, x *ir.Value) *ir.Value {
	near, far := e.besselKParts(n, x)
	return e.Select(e.Less(x, besselKFar), e.Mul(near, e.Exp(x)), far)
}

// oscillating returns Jₙ and Yₙ of a large x, from (Jₙ + i·Yₙ)·exp(-i·x), which does not oscillate.
func (e expansion) oscillating(n int, x *ir.Value) (j, y *ir.Value) {
	re := e.inReciprocal(x, besselFar, func(x float64) float64 {
		return math.Jn(n, x)*math.Cos(x) + math.Yn(n, x)*math.Sin(x)
	})
	im := e.inReciprocal(x, besselFar, func(x float64) float64 {
		return math.Yn(n, x)*math.Cos(x) - math.Jn(n, x)*math.Sin(x)
	})
	sin, cos := e.Op(tf.Sin, x), e.Op(tf.Cos, x)
	return e.Sub(e.Mul(re, cos), e.Mul(im, sin)), e.Add(e.Mul(re, sin), e.Mul(im, cos))
}

func besselJ(e expansion, n int, x *ir.Value) *ir.Value {
	a := e.Abs(x)
	near := e.inSquare(x, besselFar, func(x float64) float64 { return math.Jn(n, x) / math.Pow(x, float64(n)) })
	far, _ := e.oscillating(n, a)
	return e.Select(e.Less(a, besselFar), e.timesPower(near, x, n), e.timesPower(far, e.Op(tf.Sign, x), n))
}

func besselY(e expansion, n int, x *ir.Value) *ir.Value {
	whole := func(x float64) float64 { return math.Yn(n, x) }
	near := e.logarithmic(n, x, besselFar, 2/math.Pi, whole, func(x float64) float64 {
		return math.Jn(n, x)
	})
	_, far := e.oscillating(n, x)
	return e.Select(e.Less(x, besselFar), near, far)
}
