package vec

import "math/bits"

// IntAdd returns x + y.
func (b *Builder) IntAdd(x, y V) V { return b.Binary(OpIntAdd, x, y) }

// IntSub returns x - y.
func (b *Builder) IntSub(x, y V) V { return b.Binary(OpIntSub, x, y) }

// IntMul returns the low 32 bits of x·y.
func (b *Builder) IntMul(x, y V) V { return b.Binary(OpIntMul, x, y) }

// IntEqual returns a mask.
func (b *Builder) IntEqual(x, y V) V { return b.Binary(OpIntEqual, x, y) }

// IntGreater returns a mask of the signed integers for which x > y.
func (b *Builder) IntGreater(x, y V) V { return b.Binary(OpIntGreater, x, y) }

// Above returns a mask of the unsigned integers for which x > y.
func (b *Builder) Above(x, y V) V {
	return b.IntGreater(b.Xor(x, b.Bits(signBit)), b.Xor(y, b.Bits(signBit)))
}

// Negative returns a mask of the lanes whose sign bit is set.
func (b *Builder) Negative(x V) V { return b.ShiftRight(x, 31) }

// NegateWhere negates the integers that a mask marks.
func (b *Builder) NegateWhere(mask, x V) V { return b.IntSub(b.Xor(x, mask), mask) }

// ShiftRightLogical shifts unsigned integers.
func (b *Builder) ShiftRightLogical(x V, bits int) V {
	if bits == 0 {
		return x
	}
	return b.vector(Instr{Op: OpShiftRightLogical, A: Reg(x), Imm: int64(bits)})
}

// ShiftRightPairs shifts each of the two int16 in a lane.
func (b *Builder) ShiftRightPairs(x V, bits int) V {
	return b.vector(Instr{Op: OpShiftRightPairs, A: Reg(x), Imm: int64(bits)})
}

// MulHigh returns the high 32 bits of the product of unsigned integers.
func (b *Builder) MulHigh(x, y V) V {
	low := func(v V) V { return b.And(v, b.Int(0xffff)) }
	high := func(v V) V { return b.ShiftRightLogical(v, 16) }
	x0, x1, y0, y1 := low(x), high(x), low(y), high(y)
	first := b.IntAdd(b.IntMul(x1, y0), high(b.IntMul(x0, y0)))
	second := b.IntAdd(b.IntMul(x0, y1), low(first))
	return b.IntAdd(b.IntMul(x1, y1), b.IntAdd(high(first), high(second)))
}

// reciprocal returns the multiplier with which Granlund and Montgomery divide integers of a width, and the
// number of bits in divisor - 1. The divisor is no power of two.
func reciprocal(divisor uint64, width int) (multiplier uint64, log int) {
	log = bits.Len64(divisor - 1)
	multiplier, _ = bits.Div64(1<<log-divisor, 0, divisor)
	return multiplier>>(64-width) + 1, log
}

// DivideBy divides unsigned integers by a constant other than 0.
func (b *Builder) DivideBy(x V, divisor uint32) V {
	if bits.OnesCount32(divisor) == 1 {
		return b.ShiftRightLogical(x, bits.TrailingZeros32(divisor))
	}
	multiplier, log := reciprocal(uint64(divisor), 32)
	estimate := b.MulHigh(x, b.Bits(uint32(multiplier)))
	mean := b.IntAdd(estimate, b.ShiftRightLogical(b.IntSub(x, estimate), 1))
	return b.ShiftRightLogical(mean, log-1)
}

// Quotient divides signed integers. It leaves out division by 0, and dividends that a float32 would round.
func (b *Builder) Quotient(x, y V) (result, hard V) {
	dividend := b.Unary(OpToFloat, x)
	result = b.Unary(OpToInt, b.Div(dividend, b.Unary(OpToFloat, y)))
	large := b.Compare(b.Float(1<<(mantissaBits+1)), LessEqual, b.Abs(dividend))
	return result, b.Or(large, b.IntEqual(y, b.Int(0)))
}

// UnsignedToFloat rounds unsigned integers to floats.
func (b *Builder) UnsignedToFloat(x V) V {
	high := b.Unary(OpToFloat, b.ShiftRightLogical(x, 16))
	low := b.Unary(OpToFloat, b.And(x, b.Int(0xffff)))
	return b.MulAdd(high, b.Float(1<<16), low)
}

// FloatToUnsigned truncates floats that lie from 0 to below 2³².
func (b *Builder) FloatToUnsigned(x V) V {
	large := b.Compare(b.Float(signBit), LessEqual, x)
	rest := b.Unary(OpToInt, b.Sub(x, b.And(large, b.Float(signBit))))
	return b.Or(rest, b.And(large, b.Bits(signBit)))
}
