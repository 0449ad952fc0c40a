package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/fits"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Special functions, without branches. Their polynomials are in package fits.
var specialRules = rules{
	tf.Erf: onReals(erf), tf.Erfc: onReals(erfc), tf.Lgamma: onReals(lgamma), tf.Digamma: onReals(digamma),
	tf.Erfinv: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.inverseErf(x, e.Sub(1, e.Abs(x))) }),
	tf.Ndtri: onReals(func(e expansion, p *ir.Value) *ir.Value {
		return e.Mul(e.inverseErf(e.Sub(e.Mul(p, 2), 1), e.Mul(e.Min(p, e.Sub(1, p)), 2)), math.Sqrt2)
	}),
}

func erf(e expansion, x *ir.Value) *ir.Value {
	if x.Elem() == ir.F64 {
		a := e.Abs(x)
		isSmall := e.Less(a, 1)
		nearZero := e.Mul(x, e.polynomial(e.Mul(x, x), fits.ErfNearZero64))
		return e.Select(isSmall, nearZero, e.withSignOf(x, e.Sub(1, e.erfcOfPositive(a))))
	}
	x = e.clip(x, -fits.ErfLimit32, fits.ErfLimit32)
	square := e.Mul(x, x)
	numerator := e.Mul(x, e.polynomial(square, fits.ErfNumerator32))
	return e.clip(e.RealDiv(numerator, e.polynomial(square, fits.ErfDenominator32)), -1, 1)
}

func erfc(e expansion, x *ir.Value) *ir.Value {
	tail := e.erfcOfPositive(e.Abs(x))
	return e.Select(e.Less(x, 0), e.Sub(2, tail), tail)
}

// erfcOfPositive fits erfc(x)·exp(x²), which is smooth.
func (e expansion) erfcOfPositive(x *ir.Value) *ir.Value {
	gaussian := e.Exp(e.Neg(e.Mul(x, x)))
	if x.Elem() != ir.F64 {
		x = e.Min(x, fits.ErfcLimit32)
		return e.Mul(e.RealDiv(e.polynomial(x, fits.ErfcNumerator32), e.polynomial(x, fits.ErfcDenominator32)), gaussian)
	}
	reciprocal := e.RealDiv(1, e.Add(x, fits.ErfcPivot))
	scaled := e.polynomial(e.Sub(1, e.Mul(reciprocal, 2*fits.ErfcPivot)), fits.ErfcScaled64)
	return e.Mul(e.Mul(scaled, reciprocal), gaussian)
}

// inverseErf refines a closed-form estimate by Halley's method. tail is 1-|x|, which the caller may know
// better than that subtraction would.
func (e expansion) inverseErf(x, tail *ir.Value) *ir.Value {
	const shape = 0.147 // Of the estimate erf(y)² ≈ 1 - exp(-y²·(4/π + a·y²)/(1 + a·y²)).
	a := e.Abs(x)
	central := e.Less(a, 0.5)
	w := e.Neg(e.Select(central, e.Log1p(e.Neg(e.Mul(x, x))), e.Log(e.Mul(tail, e.Add(a, 1)))))
	middle := e.Sub(2/(math.Pi*shape), e.Mul(w, 0.5))
	y := e.Sqrt(e.Max(e.Sub(e.Sqrt(e.Add(e.Mul(middle, middle), e.RealDiv(w, shape))), middle), 0))
	y = e.Select(central, e.Mul(a, math.SqrtPi/2), y)
	for range byPrecision(x, 2, 4) {
		excess := e.Select(central, e.Sub(erf(e, y), a), e.Sub(tail, e.erfcOfPositive(y)))
		step := e.RealDiv(excess, e.Mul(e.Exp(e.Neg(e.Mul(y, y))), 2/math.SqrtPi))
		y = e.Sub(y, e.RealDiv(step, e.Add(e.Mul(y, step), 1)))
	}
	return e.withSignOf(x, e.Select(e.Equal(tail, 0), math.Inf(1), y))
}

// asymptotic is where the series in 1/x take over.
const asymptotic = 10

// bernoulli holds B₂, B₄, ...
var bernoulli = []float64{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6}

// bernoulliSeries sums B₂ₖ/(weight(2k)·x^(2k-2)).
func (e expansion) bernoulliSeries(x *ir.Value, weight func(n float64) float64) *ir.Value {
	terms := make([]float64, byPrecision(x, 3, len(bernoulli)))
	for k := range terms {
		terms[k] = bernoulli[k] / weight(float64(2*k+2))
	}
	return e.polynomial(e.RealDiv(1, e.Mul(x, x)), terms)
}

// reducedAngle returns π times the distance from x to the nearest integer, signed.
func (e expansion) reducedAngle(x *ir.Value) *ir.Value {
	return e.Mul(e.Sub(x, e.Op(tf.Round, x)), math.Pi)
}

func lgamma(e expansion, x *ir.Value) *ir.Value {
	a := e.Abs(x)
	// Small arguments move to within a half of 2, which keeps the zeros at 1 and 2 accurate.
	nearest := e.Op(tf.Round, a)
	offset := e.Sub(a, nearest)
	factor := e.Select(e.Less(nearest, 1), e.Mul(a, e.Add(a, 1)), e.Select(e.Less(nearest, 2), a, 1))
	for k := 1; k <= asymptotic-2; k++ {
		factor = e.Select(e.LessEqual(k+2, nearest), e.Mul(factor, e.Sub(a, k)), factor)
	}
	moved := e.withSignOf(e.Sub(nearest, 2), e.Log(factor))
	small := e.Add(e.Mul(offset, e.polynomial(offset, byPrecision(x, fits.LgammaNearTwo32, fits.LgammaNearTwo64))), moved)

	correction := e.RealDiv(e.bernoulliSeries(a, func(n float64) float64 { return n * (n - 1) }), a)
	large := e.Add(e.Mul(e.Sub(a, 0.5), e.Sub(e.Log(a), 1)), e.Add(correction, (math.Log(2*math.Pi)-1)/2))
	positive := e.Select(e.Less(a, asymptotic), small, large)
	logProduct := e.Add(e.Log(a), e.Log(e.Abs(e.Op(tf.Sin, e.reducedAngle(x)))))
	reflected := e.Sub(e.Sub(math.Log(math.Pi), logProduct), positive)
	return e.Select(e.Equal(a, math.Inf(1)), a, e.Select(e.Less(x, 0), reflected, positive))
}

func digamma(e expansion, x *ir.Value) *ir.Value {
	negative := e.Less(x, 0)
	a := e.Select(negative, e.Sub(1, x), x)
	far := e.Add(a, asymptotic)
	series := e.RealDiv(e.bernoulliSeries(far, func(n float64) float64 { return n }), far)
	result := e.Sub(e.Log(far), e.RealDiv(e.Add(series, 0.5), far))
	for k := asymptotic - 1; k >= 0; k-- {
		result = e.Sub(result, e.RealDiv(1, e.Add(a, k)))
	}
	angle := e.reducedAngle(x)
	isPole := e.Equal(angle, 0)
	reflected := e.Sub(result, e.RealDiv(math.Pi, e.Op(tf.Tan, angle)))
	return e.Select(negative, e.Select(isPole, math.NaN(), reflected), result)
}
