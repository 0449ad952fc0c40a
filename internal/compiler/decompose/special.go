package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Special functions, without branches. Their polynomials are in coefficients.go.
var specialRules = rules{
	tf.Erf: onReals(erf), tf.Erfc: onReals(erfc), tf.Lgamma: onReals(lgamma), tf.Digamma: onReals(digamma),
	tf.Erfinv: onReals(func(e expansion, x *ir.Value) *ir.Value { return e.inverseErf(x, e.sub(1, e.abs(x))) }),
	tf.Ndtri: onReals(func(e expansion, p *ir.Value) *ir.Value {
		return e.mul(e.inverseErf(e.sub(e.mul(p, 2), 1), e.mul(e.min(p, e.sub(1, p)), 2)), math.Sqrt2)
	}),
}

func erf(e expansion, x *ir.Value) *ir.Value {
	if x.Elem() == ir.F64 {
		a := e.abs(x)
		return e.where(e.lt(a, 1), e.mul(x, e.polynomial(e.mul(x, x), erfNearZero64)), e.withSignOf(x, e.sub(1, e.erfcOfPositive(a))))
	}
	x = e.clip(x, -erfLimit32, erfLimit32)
	square := e.mul(x, x)
	return e.clip(e.div(e.mul(x, e.polynomial(square, erfNumerator32)), e.polynomial(square, erfDenominator32)), -1, 1)
}

func erfc(e expansion, x *ir.Value) *ir.Value {
	tail := e.erfcOfPositive(e.abs(x))
	return e.where(e.lt(x, 0), e.sub(2, tail), tail)
}

// erfcOfPositive uses that erfc(x)·exp(x²)·(x+k) is smooth in (x-k)/(x+k), out to infinity.
func (e expansion) erfcOfPositive(x *ir.Value) *ir.Value {
	reciprocal := e.div(1, e.add(x, erfcPivot))
	scaled := e.polynomial(e.sub(1, e.mul(reciprocal, 2*erfcPivot)), byPrecision(x, erfcScaled32, erfcScaled64))
	return e.mul(e.mul(scaled, reciprocal), e.exp(e.neg(e.mul(x, x))))
}

// inverseErf refines a closed-form estimate by Halley's method. tail is 1-|x|, which the caller may know
// better than that subtraction would.
func (e expansion) inverseErf(x, tail *ir.Value) *ir.Value {
	const shape = 0.147 // Of the estimate erf(y)² ≈ 1 - exp(-y²·(4/π + a·y²)/(1 + a·y²)).
	a := e.abs(x)
	central := e.lt(a, 0.5)
	w := e.neg(e.where(central, e.log1p(e.neg(e.mul(x, x))), e.log(e.mul(tail, e.add(a, 1)))))
	middle := e.sub(2/(math.Pi*shape), e.mul(w, 0.5))
	y := e.sqrt(e.max(e.sub(e.sqrt(e.add(e.mul(middle, middle), e.div(w, shape))), middle), 0))
	y = e.where(central, e.mul(a, math.SqrtPi/2), y)
	for range byPrecision(x, 2, 4) {
		excess := e.where(central, e.sub(erf(e, y), a), e.sub(tail, e.erfcOfPositive(y)))
		step := e.div(excess, e.mul(e.exp(e.neg(e.mul(y, y))), 2/math.SqrtPi))
		y = e.sub(y, e.div(step, e.add(e.mul(y, step), 1)))
	}
	return e.withSignOf(x, e.where(e.eq(tail, 0), math.Inf(1), y))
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
	return e.polynomial(e.div(1, e.mul(x, x)), terms)
}

// turn returns π times the distance from x to the nearest integer, signed.
func (e expansion) turn(x *ir.Value) *ir.Value { return e.mul(e.sub(x, e.do(tf.Round, x)), math.Pi) }

func lgamma(e expansion, x *ir.Value) *ir.Value {
	a := e.abs(x)
	// Small arguments move to within a half of 2, which keeps the zeros at 1 and 2 accurate.
	nearest := e.do(tf.Round, a)
	offset := e.sub(a, nearest)
	factor := e.where(e.lt(nearest, 1), e.mul(a, e.add(a, 1)), e.where(e.lt(nearest, 2), a, 1))
	for k := 1; k <= asymptotic-2; k++ {
		factor = e.where(e.le(k+2, nearest), e.mul(factor, e.sub(a, k)), factor)
	}
	moved := e.withSignOf(e.sub(nearest, 2), e.log(factor))
	small := e.add(e.mul(offset, e.polynomial(offset, byPrecision(x, lgammaNearTwo32, lgammaNearTwo64))), moved)

	correction := e.div(e.bernoulliSeries(a, func(n float64) float64 { return n * (n - 1) }), a)
	large := e.add(e.mul(e.sub(a, 0.5), e.sub(e.log(a), 1)), e.add(correction, (math.Log(2*math.Pi)-1)/2))
	positive := e.where(e.lt(a, asymptotic), small, large)
	reflected := e.sub(e.sub(math.Log(math.Pi), e.add(e.log(a), e.log(e.abs(e.do(tf.Sin, e.turn(x)))))), positive)
	return e.where(e.eq(a, math.Inf(1)), a, e.where(e.lt(x, 0), reflected, positive))
}

func digamma(e expansion, x *ir.Value) *ir.Value {
	negative := e.lt(x, 0)
	a := e.where(negative, e.sub(1, x), x)
	far := e.add(a, asymptotic)
	series := e.div(e.bernoulliSeries(far, func(n float64) float64 { return n }), far)
	result := e.sub(e.log(far), e.div(e.add(series, 0.5), far))
	for k := asymptotic - 1; k >= 0; k-- {
		result = e.sub(result, e.div(1, e.add(a, k)))
	}
	turn := e.turn(x)
	return e.where(negative, e.where(e.eq(turn, 0), math.NaN(), e.sub(result, e.div(math.Pi, e.do(tf.Tan, turn)))), result)
}
