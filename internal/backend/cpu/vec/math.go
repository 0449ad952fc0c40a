package vec

import "math"

// Functions of floats, built from the basic operations so that every machine has them. They are right
// to a few units in the last place, and give what package math gives for NaN, infinities and zero.
//
// Those that return a mask as well are not right in the lanes that it marks, which are rare and would
// cost every lane dearly. The kernel reports them with Flag.

const (
	signBit      = 1 << 31
	mantissaBits = 23
	exponentBias = 127

	// Multiples of ln2High are exact in float32, and ln2Low is what it lacks.
	ln2High = 0.693145751953125
	ln2Low  = math.Ln2 - ln2High

	// wholeNumbers is so large that adding it rounds to a whole number, which the low bits then hold.
	wholeNumbers = 3 << (mantissaBits - 1)
	wholeEighths = wholeNumbers / 8

	cubicScale = 1.0 / 6
)

// Abs returns |x|.
func (b *Builder) Abs(x V) V { return b.And(x, b.Bits(signBit-1)) }

// Neg returns -x.
func (b *Builder) Neg(x V) V { return b.Xor(x, b.Bits(signBit)) }

// withSign returns magnitude, whose sign bit must be clear, with the sign of x.
func (b *Builder) withSign(magnitude, x V) V { return b.Or(magnitude, b.And(x, b.Bits(signBit))) }

// Max returns the greater, or NaN if either is.
func (b *Builder) Max(x, y V) V { return b.extreme(OpMax, x, y) }

// Min returns the lesser, or NaN if either is.
func (b *Builder) Min(x, y V) V { return b.extreme(OpMin, x, y) }

func (b *Builder) extreme(op Op, x, y V) V {
	return b.vector(Instr{Op: op, A: Reg(x), B: Reg(y), Temp: b.program.newReg(true)})
}

// AtLeast is Max for a bound that is not NaN, which takes one instruction everywhere.
func (b *Builder) AtLeast(bound, x V) V {
	if b.QuickMax {
		return b.Binary(OpMax, bound, x)
	}
	return b.Binary(OpGreaterOr, bound, x)
}

// AtMost is the same for Min.
func (b *Builder) AtMost(bound, x V) V {
	if b.QuickMax {
		return b.Binary(OpMin, bound, x)
	}
	return b.Binary(OpLessOr, bound, x)
}

func (b *Builder) clamp(low float64, x V, high float64) V {
	return b.AtMost(b.Float(high), b.AtLeast(b.Float(low), x))
}

// IsFinite returns a mask.
func (b *Builder) IsFinite(x V) V { return b.Compare(b.Abs(x), Less, b.Float(math.Inf(1))) }

// Sign returns 1 or -1, and keeps zeros and NaN.
func (b *Builder) Sign(x V) V {
	return b.Select(b.Compare(b.Float(0), Less, b.Abs(x)), b.withSign(b.Float(1), x), x)
}

// RoundAway rounds to a whole number, halves away from zero.
func (b *Builder) RoundAway(x V) V { return b.TruncateBeyond(x, float64(math.Nextafter32(0.5, 0))) }

// TruncateBeyond moves x away from zero by a distance, and drops the fraction.
func (b *Builder) TruncateBeyond(x V, distance float64) V {
	return b.Round(b.Add(x, b.withSign(b.Float(distance), x)), ToZero)
}

// polynomial returns c[0] + c[1]·x + c[2]·x² + ...
func (b *Builder) polynomial(x V, c ...float64) V {
	sum := b.Float(c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		sum = b.MulAdd(sum, x, b.Float(c[i]))
	}
	return sum
}

// splitExponent returns n, in the low bits of a vector and as a float, and r, with x = n·ln 2 + r and
// |r| ≤ ln 2 / 2. The bias is added to those bits.
func (b *Builder) splitExponent(x V, bias float64) (bits, n, r V) {
	bits = b.MulAdd(x, b.Float(math.Log2E), b.Float(wholeNumbers+bias))
	n = b.Sub(bits, b.Float(wholeNumbers+bias))
	return bits, n, b.MulSub(n, b.Float(ln2Low), b.MulSub(n, b.Float(ln2High), x))
}

// expm1Series follows r + r²·…, as a minimax fit of the relative error.
var expm1Series = []float64{0.499999982, 0.166665435, 0.0416672004, 0.00836653829, 0.00138825181}

// smallExpm1 returns e^r - 1 for |r| ≤ ln 2 / 2.
func (b *Builder) smallExpm1(r V) V { return b.MulAdd(b.Mul(r, r), b.polynomial(r, expm1Series...), r) }

// scale returns x·2^n for integers n. Two steps reach denormals and infinity.
func (b *Builder) scale(x, n V) V {
	power := func(n V) V { return b.ShiftLeft(b.Binary(OpIntAdd, n, b.Int(exponentBias)), mantissaBits) }
	half := b.ShiftRight(n, 1)
	return b.Mul(b.Mul(x, power(half)), power(b.Binary(OpIntSub, n, half)))
}

// scaleOrVanish is scale on a Masked machine, for an x near 1 and an n that is a float.
func (b *Builder) scaleOrVanish(x, n V) V {
	return b.vector(Instr{Op: OpScale, A: Reg(x), B: Reg(n), C: Reg(b.Float(-150))})
}

// Exp returns e^x.
func (b *Builder) Exp(x V) V {
	// Masked scores are common, and some processors take a hundred cycles to underflow.
	if b.Masked {
		_, exponent, r := b.splitExponent(b.AtMost(b.Float(89), x), 0)
		mantissa := b.polynomial(r, append([]float64{1, 1}, expm1Series...)...)
		return b.scaleOrVanish(mantissa, exponent)
	}
	vanishes := b.Compare(x, Less, b.Float(-104))
	bits, _, r := b.splitExponent(b.AtMost(b.Float(89), b.Binary(OpAndNot, x, vanishes)), 0)
	mantissa := b.Add(b.smallExpm1(r), b.Float(1))
	exponent := b.Binary(OpIntSub, bits, b.Float(wholeNumbers))
	return b.Binary(OpAndNot, b.scale(mantissa, exponent), vanishes)
}

// boundedExpm1 returns e^x - 1 for |x| ≤ 87.
func (b *Builder) boundedExpm1(x V) V {
	bits, _, r := b.splitExponent(x, exponentBias)
	power := b.ShiftLeft(bits, mantissaBits)
	return b.MulAdd(power, b.smallExpm1(r), b.Sub(power, b.Float(1)))
}

// Expm1 returns e^x - 1.
func (b *Builder) Expm1(x V) V {
	result := b.Select(b.Compare(x, Less, b.Float(80)), b.boundedExpm1(b.clamp(-80, x, 80)), b.Exp(x))
	return b.withSign(b.Abs(result), x)
}

// Logistic returns 1 / (1 + e^-x). Results that would be denormal may be 0.
func (b *Builder) Logistic(x V) V { return b.TimesLogistic(b.Float(1), x) }

// TimesLogistic returns y / (1 + e^-x), as y·Logistic(x) would with one more rounding.
func (b *Builder) TimesLogistic(y, x V) V {
	// This is hot enough for a shorter e^-x of its own, which is the product of a power of two and a polynomial.
	x = b.clamp(-89, x, 40)
	if b.LooksUp {
		bits := b.MulSub(x, b.Float(math.Log2E), b.Float(wholeEighths))
		r := b.MulAdd(b.Sub(bits, b.Float(wholeEighths)), b.Float(math.Ln2), x)
		// A cubic for e^-r / cubicScale. It leads with -1, so that its first step needs no multiplier.
		cubic := b.MulAdd(b.MulAdd(b.Sub(b.Float(3.00025423), r), r, b.Float(-6.00000008)), r, b.Float(6))
		return b.Div(y, b.MulAdd(cubic, b.power(bits), b.Float(1)))
	}
	bits := b.MulSub(x, b.Float(math.Log2E), b.Float(wholeNumbers+exponentBias))
	r := b.MulAdd(b.Sub(bits, b.Float(wholeNumbers+exponentBias)), b.Float(math.Ln2), x)
	exp := b.polynomial(r, 1, -1, 0.499992307, -0.166671151, 0.0418902736, -0.00831250802)
	return b.Div(y, b.MulAdd(exp, b.ShiftLeft(bits, mantissaBits), b.Float(1)))
}

// power returns cubicScale·2^(n/8), from the bits of wholeEighths + n/8. The entries of the table lack what the shift adds
// to the mantissa.
func (b *Builder) power(bits V) V {
	return b.IntAdd(b.Binary(OpLookUp, bits, b.table(eighthPowers)), b.ShiftLeft(bits, mantissaBits-3))
}

// Tanh returns the hyperbolic tangent.
func (b *Builder) Tanh(x V) V {
	magnitude := b.AtMost(b.Float(10), b.Abs(x))
	e := b.boundedExpm1(b.Add(magnitude, magnitude))
	return b.withSign(b.Div(e, b.Add(e, b.Float(2))), x)
}

// splitLog returns e and ln m, where a positive, finite x is m·2^e and m lies between √½ and √2.
func (b *Builder) splitLog(x V) (e, logM V) {
	denormal := b.Compare(x, Less, b.Float(0x1p-126))
	x = b.Select(denormal, b.Mul(x, b.Float(1<<mantissaBits)), x)
	exponent := b.ShiftRight(b.Binary(OpIntSub, x, b.Float(math.Sqrt2/2)), mantissaBits)
	m := b.Binary(OpIntSub, x, b.ShiftLeft(exponent, mantissaBits))
	e = b.Sub(b.Unary(OpToFloat, exponent), b.And(denormal, b.Float(mantissaBits)))

	// ln m = 2 atanh s, with s = f / (2 + f) and f = m - 1. Since 2s = f - f·s, f can lead, and is exact.
	f := b.Sub(m, b.Float(1))
	s := b.Div(f, b.Add(f, b.Float(2)))
	s2 := b.Mul(s, s)
	return e, b.MulSub(s, b.MulSub(s2, b.polynomial(s2, 2.0/3, 2.0/5, 2.0/7, 2.0/9), f), f)
}

// Log returns the natural logarithm.
func (b *Builder) Log(x V) V {
	e, logM := b.splitLog(x)
	log := b.MulAdd(e, b.Float(ln2High), b.MulAdd(e, b.Float(ln2Low), logM))
	log = b.Select(b.Compare(x, Less, b.Float(math.Inf(1))), log, x)
	log = b.Select(b.Compare(x, Equal, b.Float(0)), b.Float(math.Inf(-1)), log)
	return b.Or(log, b.Compare(x, Less, b.Float(0)))
}

// Log1p returns ln(1 + x).
func (b *Builder) Log1p(x V) V {
	u := b.Add(x, b.Float(1))
	// Rounding 1 + x changed x into u - 1; their ratio undoes that.
	log := b.Mul(b.Log(u), b.Div(x, b.Sub(u, b.Float(1))))
	return b.Select(b.Or(b.Compare(u, Equal, b.Float(1)), b.Compare(u, Equal, b.Float(math.Inf(1)))), x, log)
}

// Pow returns x^y. It leaves out powers of whole numbers, which must be exact, and the corners.
func (b *Builder) Pow(x, y V) (result, hard V) {
	e, logM := b.splitLog(x)
	whole := b.Mul(y, e)
	fraction := b.Mul(y, b.Mul(logM, b.Float(math.Log2E)))
	n := b.Round(b.Add(whole, fraction), ToEven)
	rest := b.Sub(b.Add(b.Sub(whole, n), fraction), b.MulSub(y, e, whole))
	result = b.scale(b.Add(b.smallExpm1(b.Mul(rest, b.Float(math.Ln2))), b.Float(1)), b.Unary(OpToInt, n))

	isWhole := func(v V) V { return b.Compare(v, Equal, b.Round(v, ToEven)) }
	easy := b.And(b.Compare(b.Float(0), Less, x), b.IsFinite(x))
	easy = b.And(easy, b.And(b.Compare(b.Abs(n), Less, b.Float(200)), b.Compare(b.Abs(fraction), Less, b.Float(4))))
	easy = b.Binary(OpAndNot, easy, b.And(isWhole(x), isWhole(y)))
	zero := b.And(b.Binary(OpIntEqual, x, b.Int(0)), b.Compare(b.Float(0), Less, y))
	return b.Binary(OpAndNot, result, zero), b.Not(b.Or(easy, zero))
}

// Remainder returns x - y·trunc(x/y), exactly. It leaves out huge quotients and the corners.
func (b *Builder) Remainder(x, y V) (result, hard V) {
	dividend, divisor := b.Abs(x), b.Abs(y)
	quotient := b.Round(b.Div(dividend, divisor), ToZero)
	// The division may have rounded up to a whole number.
	tooLarge := b.Compare(b.MulSub(quotient, divisor, dividend), Less, b.Float(0))
	rest := b.MulSub(b.Sub(quotient, b.And(tooLarge, b.Float(1))), divisor, dividend)
	return b.withSign(rest, x), b.Not(b.And(b.Compare(quotient, Less, b.Float(1<<mantissaBits)), b.IsFinite(y)))
}
