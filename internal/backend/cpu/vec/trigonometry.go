package vec

import "math"

// SinCos returns the sine and the cosine. It leaves out huge angles.
func (b *Builder) SinCos(x V) (sin, cos, hard V) {
	const quarter = math.Pi / 2
	high := float64(float32(quarter))
	middle := float64(float32(quarter - high))
	// What float64 itself lacks of π/2 still matters in the third part.
	low := quarter - high - middle + math.Cos(quarter)

	angle := b.Abs(x)
	quarters := b.MulAdd(angle, b.Float(1/quarter), b.Float(wholeNumbers))
	n := b.Sub(quarters, b.Float(wholeNumbers))
	r := b.MulSub(n, b.Float(low), b.MulSub(n, b.Float(middle), b.MulSub(n, b.Float(high), angle)))

	r2 := b.Mul(r, r)
	sinR := b.MulAdd(b.Mul(r, r2), b.polynomial(r2, -1.0/6, 1.0/120, -1.0/5040, 1.0/362880), r)
	cosR := b.polynomial(r2, 1, -1.0/2, 1.0/24, -1.0/720, 1.0/40320, -1.0/3628800)
	ofQuadrant := func(quadrant V) V {
		odd := b.ShiftRight(b.ShiftLeft(quadrant, 31), 31)
		return b.Xor(b.Select(odd, cosR, sinR), b.And(b.ShiftLeft(quadrant, 30), b.Bits(signBit)))
	}
	sin = b.Xor(ofQuadrant(quarters), b.And(x, b.Bits(signBit)))
	cos = ofQuadrant(b.Binary(OpIntAdd, quarters, b.Int(1)))
	return sin, cos, b.Compare(b.Float(1<<20), Less, angle)
}

// Atan2 returns the angle of the point (x, y). It leaves out huge coordinates and NaN.
func (b *Builder) Atan2(y, x V) (result, hard V) {
	ay, ax := b.Abs(y), b.Abs(x)
	small, large := b.Binary(OpLessOr, ay, ax), b.Binary(OpGreaterOr, ay, ax)

	// Above π/8, rotate the point back by π/4, so that the series converges quickly.
	past := b.Compare(b.Mul(large, b.Float(math.Sqrt2-1)), Less, small)
	t := b.Div(b.Sub(small, b.And(past, large)), b.Add(large, b.And(past, small)))
	t = b.And(t, b.Compare(large, NotEqual, b.Float(0)))
	t2 := b.Mul(t, t)
	series := b.polynomial(t2, -1.0/3, 1.0/5, -1.0/7, 1.0/9, -1.0/11, 1.0/13, -1.0/15, 1.0/17)
	angle := b.Add(b.MulAdd(b.Mul(t, t2), series, t), b.And(past, b.Float(math.Pi/4)))

	angle = b.Select(b.Compare(ax, Less, ay), b.Sub(b.Float(math.Pi/2), angle), angle)
	angle = b.Select(b.ShiftRight(x, 31), b.Sub(b.Float(math.Pi), angle), angle)
	return b.withSign(angle, y), b.Not(b.IsFinite(b.Add(ax, ay)))
}
