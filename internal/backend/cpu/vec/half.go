package vec

// A lane holds a float of 16 bits as the float32 of the same value.

// RoundToBFloat16 rounds floats to the nearest bfloat16, ties to even.
func (b *Builder) RoundToBFloat16(x V) V {
	const quiet = 1 << (mantissaBits - 1)
	odd := b.And(b.ShiftRight(x, 16), b.Int(1))
	rounded := b.IntAdd(b.IntAdd(x, b.Int(0x7fff)), odd)
	// Rounding could carry a NaN's payload into its sign, or leave it none.
	rounded = b.Select(b.Compare(x, NotEqual, x), b.Or(x, b.Int(quiet)), rounded)
	return b.And(rounded, b.Bits(0xffff0000))
}

// RoundToOdd leaves unsigned integers at most 24 significant bits, and sets the last if it dropped any.
// A float32 then holds them, and rounds to 16 bits as the integers themselves would.
func (b *Builder) RoundToOdd(x V) V {
	dropped := b.Int(0xff)
	sticky := b.IntAdd(b.And(x, dropped), dropped)
	small := b.IntEqual(b.ShiftRight(x, 24), b.Int(0))
	return b.Select(small, x, b.Binary(OpAndNot, b.Or(x, sticky), dropped))
}
