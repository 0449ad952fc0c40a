package reference

import (
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/tensorlathe/lathe/internal/base/floats"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// function is what an elementwise op does to each kind of element that it takes. An op of one operand
// ignores y.
type function struct {
	signed   func(x, y int64) int64
	unsigned func(x, y uint64) uint64
	float    func(x, y float64) float64
	complex  func(x, y complex128) complex128
	// bits stands in for signed and unsigned where only the bits matter. They are zero above width.
	bits func(x, y uint64, width int) uint64
}

var functions = map[*ir.Def]function{
	hlo.Add: {signed: add[int64], unsigned: add[uint64], float: add[float64], complex: add[complex128]},
	hlo.Sub: {signed: sub[int64], unsigned: sub[uint64], float: sub[float64], complex: sub[complex128]},
	hlo.Mul: {signed: mul[int64], unsigned: mul[uint64], float: mul[float64], complex: mul[complex128]},
	hlo.Neg: {signed: neg[int64], unsigned: neg[uint64], float: neg[float64], complex: neg[complex128]},
	hlo.Div: {signed: intDiv[int64], unsigned: intDiv[uint64], float: div[float64], complex: div[complex128]},
	hlo.Rem: {signed: intRem[int64], unsigned: intRem[uint64], float: math.Mod},
	hlo.Pow: {signed: intPow[int64], unsigned: intPow[uint64], float: floats.Pow, complex: complexPow},
	hlo.Max: {signed: greater[int64], unsigned: greater[uint64], float: greater[float64], complex: complexMax},
	hlo.Min: {signed: lesser[int64], unsigned: lesser[uint64], float: lesser[float64], complex: complexMin},

	hlo.Abs: {
		signed: func(x, _ int64) int64 { return max(x, -x) }, float: unary(math.Abs),
		complex: func(z, _ complex128) complex128 { return complex(cmplx.Abs(z), 0) },
	},
	hlo.Sign: {signed: func(x, _ int64) int64 { return max(min(x, 1), -1) }, float: sign, complex: complexSign},
	hlo.Real: inexact(func(x float64) float64 { return x }, func(z complex128) complex128 { return z }),
	hlo.Imag: inexact(
		func(float64) float64 { return 0 },
		func(z complex128) complex128 { return complex(imag(z), 0) },
	),
	hlo.Atan2: {float: math.Atan2, complex: complexAtan2},

	hlo.Ceil: {float: unary(math.Ceil)}, hlo.Floor: {float: unary(math.Floor)},
	hlo.RoundAway: {float: unary(math.Round)}, hlo.RoundEven: {float: unary(math.RoundToEven)},
	hlo.IsFinite: {float: func(x, _ float64) float64 { return truth[float64](math.Abs(x) <= math.MaxFloat64) }},

	hlo.Sqrt: inexact(math.Sqrt, cmplx.Sqrt),
	hlo.Rsqrt: inexact(
		func(x float64) float64 { return 1 / math.Sqrt(x) },
		func(z complex128) complex128 { return 1 / cmplx.Sqrt(z) },
	),
	hlo.Cbrt:  inexact(math.Cbrt, func(z complex128) complex128 { return complexPow(z, 1.0/3) }),
	hlo.Exp:   inexact(math.Exp, cmplx.Exp),
	hlo.Expm1: inexact(math.Expm1, complexExpm1),
	hlo.Log:   inexact(math.Log, cmplx.Log),
	hlo.Log1p: inexact(math.Log1p, complexLog1p),
	hlo.Logistic: inexact(
		func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		func(z complex128) complex128 { return 1 / (1 + cmplx.Exp(-z)) },
	),
	hlo.Sin:  inexact(math.Sin, cmplx.Sin),
	hlo.Cos:  inexact(math.Cos, cmplx.Cos),
	hlo.Tan:  inexact(math.Tan, cmplx.Tan),
	hlo.Tanh: inexact(math.Tanh, complexTanh),

	hlo.And:       {bits: func(x, y uint64, _ int) uint64 { return x & y }},
	hlo.Or:        {bits: func(x, y uint64, _ int) uint64 { return x | y }},
	hlo.Xor:       {bits: func(x, y uint64, _ int) uint64 { return x ^ y }},
	hlo.Not:       {bits: func(x, _ uint64, _ int) uint64 { return ^x }},
	hlo.Popcnt:    {bits: func(x, _ uint64, _ int) uint64 { return uint64(bits.OnesCount64(x)) }},
	hlo.Clz:       {bits: func(x, _ uint64, width int) uint64 { return uint64(width - bits.Len64(x)) }},
	hlo.ShiftLeft: {bits: func(x, y uint64, _ int) uint64 { return x << y }},

	hlo.ShiftRightLogical: {bits: func(x, y uint64, _ int) uint64 { return x >> y }},
	hlo.ShiftRightArithmetic: {bits: func(x, y uint64, width int) uint64 {
		return uint64(int64(x<<(64-width)) >> (64 - width) >> y)
	}},
}

func unary[T wide](f func(T) T) func(x, _ T) T { return func(x, _ T) T { return f(x) } }

func inexact(float func(float64) float64, complexes func(complex128) complex128) function {
	return function{float: unary(float), complex: unary(complexes)}
}

func truth[T wide](holds bool) T {
	if holds {
		return 1
	}
	return 0
}

func add[T wide](x, y T) T                         { return x + y }
func sub[T wide](x, y T) T                         { return x - y }
func mul[T wide](x, y T) T                         { return x * y }
func div[T wide](x, y T) T                         { return x / y }
func neg[T wide](x, _ T) T                         { return -x }
func greater[T int64 | uint64 | float64](x, y T) T { return max(x, y) }
func lesser[T int64 | uint64 | float64](x, y T) T  { return min(x, y) }

func intDiv[T int64 | uint64](x, y T) T {
	if y == 0 {
		return ^y
	}
	return x / y
}

func intRem[T int64 | uint64](x, y T) T {
	if y == 0 {
		return x
	}
	return x % y
}

func intPow[T int64 | uint64](base, exponent T) T {
	if exponent < 0 {
		if base != 1 && base+1 != 0 {
			return 0
		}
		exponent &= 1
	}
	power := T(1)
	for ; exponent > 0; base, exponent = base*base, exponent>>1 {
		if exponent&1 == 1 {
			power *= base
		}
	}
	return power
}

func sign(x, _ float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func complexSign(z, _ complex128) complex128 {
	if z == 0 {
		return z
	}
	return complex(real(z)/cmplx.Abs(z), imag(z)/cmplx.Abs(z))
}

func complexPow(base, exponent complex128) complex128 {
	if base == 0 && cmplx.IsNaN(exponent) {
		return exponent
	}
	return cmplx.Pow(base, exponent)
}

func complexAtan2(y, x complex128) complex128 { return -1i * cmplx.Log((x+1i*y)/cmplx.Sqrt(x*x+y*y)) }

func complexExpm1(z complex128) complex128 {
	grown, halfSine := math.Expm1(real(z)), math.Sin(imag(z)/2)
	return complex(grown*math.Cos(imag(z))-2*halfSine*halfSine, (grown+1)*math.Sin(imag(z)))
}

func complexLog1p(z complex128) complex128 {
	if x, y := real(z), imag(z); cmplx.Abs(z) < 0.5 {
		return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
	}
	return cmplx.Log(1 + z)
}

// complexTanh keeps cmplx.Tanh from dividing two infinities.
func complexTanh(z complex128) complex128 {
	const saturated = 300
	return cmplx.Tanh(complex(min(max(real(z), -saturated), saturated), imag(z)))
}

// complexLess is the lexicographic order.
func complexLess(x, y complex128) bool {
	return real(x) < real(y) || real(x) == real(y) && imag(x) < imag(y)
}

func complexMax(x, y complex128) complex128 {
	if complexLess(x, y) {
		return y
	}
	return x
}

func complexMin(x, y complex128) complex128 { return -complexMax(-x, -y) }
