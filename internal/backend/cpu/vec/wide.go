package vec

import (
	"math"
	"math/bits"
)

// Wide holds integers of 64 bits in the lanes of two vectors.
type Wide struct{ Low, High V }

// Shuffle is an order of lanes.
type Shuffle int64

// The shuffles. The first two repeat their lanes in each half, and the others repeat each lane.
const (
	Evens Shuffle = iota
	Odds
	FirstHalf
	SecondHalf
)

// Source returns the lane from which a lane of the result comes.
func (s Shuffle) Source(lane, lanes int) int {
	switch s {
	case Evens:
		return 2 * lane % lanes
	case Odds:
		return (2*lane + 1) % lanes
	case FirstHalf:
		return lane / 2
	}
	return (lanes + lane) / 2
}

func (b *Builder) shuffle(x V, order Shuffle) V {
	return b.vector(Instr{Op: OpShuffle, A: Reg(x), Imm: int64(order), Temp: b.program.newReg(true)})
}

func words(count int) Access { return Access{Lanes: int32(count), Size: 4, Stride: 4} }

// LoadWide is Load for elements of 8 bytes.
func (b *Builder) LoadWide(s S, offset int, access Access) Wide {
	if !access.Adjacent() || access.Single() {
		access.Size = 4
		return Wide{Low: b.Load(s, offset, access), High: b.Load(s, offset+4, access)}
	}
	count := 2 * int(access.Lanes)
	first := b.Load(s, offset, words(min(count, b.Lanes)))
	x := Wide{Low: b.shuffle(first, Evens), High: b.shuffle(first, Odds)}
	if count <= b.Lanes {
		return x
	}
	second := b.Load(s, offset+4*b.Lanes, words(count-b.Lanes))
	y := Wide{Low: b.shuffle(second, Evens), High: b.shuffle(second, Odds)}
	return b.SelectWide(b.IntGreater(b.Int(int32(b.Lanes/2)), b.LaneIndex()), x, y)
}

// StoreWide is Store for elements of 8 bytes.
func (b *Builder) StoreWide(s S, offset int, access Access, x Wide) {
	if !access.Adjacent() || access.Single() {
		access.Size = 4
		b.Store(s, offset, access, x.Low)
		b.Store(s, offset+4, access, x.High)
		return
	}
	odd := b.Negative(b.ShiftLeft(b.LaneIndex(), 31))
	zipped := func(half Shuffle) V { return b.Select(odd, b.shuffle(x.High, half), b.shuffle(x.Low, half)) }
	count := 2 * int(access.Lanes)
	b.Store(s, offset, words(min(count, b.Lanes)), zipped(FirstHalf))
	if count > b.Lanes {
		b.Store(s, offset+4*b.Lanes, words(count-b.Lanes), zipped(SecondHalf))
	}
}

// WideBits returns a constant.
func (b *Builder) WideBits(bits uint64) Wide {
	return Wide{Low: b.Bits(uint32(bits)), High: b.Bits(uint32(bits >> 32))}
}

// SignExtend widens signed integers.
func (b *Builder) SignExtend(x V) Wide { return Wide{Low: x, High: b.Negative(x)} }

// ZeroExtend widens unsigned integers.
func (b *Builder) ZeroExtend(x V) Wide { return Wide{Low: x, High: b.Int(0)} }

// Bitwise applies an operation to both halves.
func (b *Builder) Bitwise(op Op, x, y Wide) Wide {
	return Wide{Low: b.Binary(op, x.Low, y.Low), High: b.Binary(op, x.High, y.High)}
}

// SelectWide returns x where mask is set, else y.
func (b *Builder) SelectWide(mask V, x, y Wide) Wide {
	return Wide{Low: b.Select(mask, x.Low, y.Low), High: b.Select(mask, x.High, y.High)}
}

// AddWide returns x + y.
func (b *Builder) AddWide(x, y Wide) Wide {
	low := b.IntAdd(x.Low, y.Low)
	carries := b.Above(x.Low, low)
	return Wide{Low: low, High: b.IntSub(b.IntAdd(x.High, y.High), carries)}
}

// SubWide returns x - y.
func (b *Builder) SubWide(x, y Wide) Wide {
	borrows := b.Above(y.Low, x.Low)
	return Wide{Low: b.IntSub(x.Low, y.Low), High: b.IntAdd(b.IntSub(x.High, y.High), borrows)}
}

// NegateWideWhere negates the integers that a mask marks.
func (b *Builder) NegateWideWhere(mask V, x Wide) Wide {
	both := Wide{Low: mask, High: mask}
	return b.SubWide(b.Bitwise(OpXor, x, both), both)
}

func (b *Builder) fullProduct(x, y V) Wide { return Wide{Low: b.IntMul(x, y), High: b.MulHigh(x, y)} }

// MulWide returns the low 64 bits of x·y.
func (b *Builder) MulWide(x, y Wide) Wide {
	product := b.fullProduct(x.Low, y.Low)
	crossed := b.IntAdd(b.IntMul(x.Low, y.High), b.IntMul(x.High, y.Low))
	return Wide{Low: product.Low, High: b.IntAdd(product.High, crossed)}
}

func (b *Builder) mulHighWide(x, y Wide) Wide {
	first := b.AddWide(b.fullProduct(x.High, y.Low), b.ZeroExtend(b.MulHigh(x.Low, y.Low)))
	second := b.AddWide(b.fullProduct(x.Low, y.High), b.ZeroExtend(first.Low))
	carried := b.AddWide(b.ZeroExtend(first.High), b.ZeroExtend(second.High))
	return b.AddWide(b.fullProduct(x.High, y.High), carried)
}

// DivideWideBy divides unsigned integers by a constant other than 0.
func (b *Builder) DivideWideBy(x Wide, divisor uint64) Wide {
	shifted := func(v Wide, count int) Wide { return b.ShiftWideRight(v, b.Int(int32(count))) }
	if bits.OnesCount64(divisor) == 1 {
		return shifted(x, bits.TrailingZeros64(divisor))
	}
	multiplier, log := reciprocal(divisor, 64)
	estimate := b.mulHighWide(x, b.WideBits(multiplier))
	return shifted(b.AddWide(estimate, shifted(b.SubWide(x, estimate), 1)), log-1)
}

// EqualWide returns a mask.
func (b *Builder) EqualWide(x, y Wide) V {
	return b.And(b.IntEqual(x.Low, y.Low), b.IntEqual(x.High, y.High))
}

// GreaterWide returns a mask of the integers for which x > y.
func (b *Builder) GreaterWide(x, y Wide, signed bool) V {
	greater := b.Above
	if signed {
		greater = b.IntGreater
	}
	return b.Select(b.IntEqual(x.High, y.High), b.Above(x.Low, y.Low), greater(x.High, y.High))
}

// ShiftWideLeft shifts by counts from 0 to 64.
func (b *Builder) ShiftWideLeft(x Wide, count V) Wide {
	// Of the two shifts that cross between the halves, one has a negative count and gives 0.
	near := b.Binary(OpShiftRightLogicalBy, x.Low, b.IntSub(b.Int(32), count))
	far := b.Binary(OpShiftLeftBy, x.Low, b.IntSub(count, b.Int(32)))
	high := b.Or(b.Binary(OpShiftLeftBy, x.High, count), b.Or(near, far))
	return Wide{Low: b.Binary(OpShiftLeftBy, x.Low, count), High: high}
}

// ShiftWideRight shifts unsigned integers by counts from 0 to 64.
func (b *Builder) ShiftWideRight(x Wide, count V) Wide {
	near := b.Binary(OpShiftLeftBy, x.High, b.IntSub(b.Int(32), count))
	far := b.Binary(OpShiftRightLogicalBy, x.High, b.IntSub(count, b.Int(32)))
	low := b.Or(b.Binary(OpShiftRightLogicalBy, x.Low, count), b.Or(near, far))
	return Wide{Low: low, High: b.Binary(OpShiftRightLogicalBy, x.High, count)}
}

// Significand returns unsigned integers as the product of 32 bits and a float that is a power of two. The
// last of those bits is set if any were dropped, so that they round as the whole would.
func (b *Builder) Significand(x Wide) (leading, power V) {
	exponent := b.ShiftRight(b.UnsignedToFloat(x.High), mantissaBits)
	count := b.Binary(OpIntMax, b.IntSub(exponent, b.Int(exponentBias-1)), b.Int(0))
	kept := b.ShiftWideRight(x, count)
	exact := b.EqualWide(b.ShiftWideLeft(kept, count), x)
	leading = b.Or(kept.Low, b.Binary(OpAndNot, b.Int(1), exact))
	return leading, b.ShiftLeft(b.IntAdd(count, b.Int(exponentBias)), mantissaBits)
}

// FloatToWide truncates floats to the nearest integers of 64 bits, and NaN to 0.
func (b *Builder) FloatToWide(x V, signed bool) Wide {
	x = b.And(x, b.Compare(x, Equal, x))
	limit, greatest := 0x1p63, uint64(math.MaxInt64)
	if !signed {
		limit, greatest = 0x1p64, math.MaxUint64
		x = b.AtLeast(b.Float(0), x)
	}
	magnitude := b.Abs(x)
	high := b.Round(b.Mul(magnitude, b.Float(0x1p-32)), ToZero)
	low := b.MulSub(high, b.Float(0x1p32), magnitude)
	negative := b.Compare(x, Less, b.Float(0))
	exact := b.NegateWideWhere(negative, Wide{Low: b.FloatToUnsigned(low), High: b.FloatToUnsigned(high)})
	end := b.Bitwise(OpXor, b.WideBits(greatest), Wide{Low: negative, High: negative})
	return b.SelectWide(b.Compare(magnitude, Less, b.Float(limit)), exact, end)
}
