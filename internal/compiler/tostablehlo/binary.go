package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var binaryRules = rules{
	tf.Add: direct(hlo.Add), tf.AddV2: direct(hlo.Add), tf.Sub: direct(hlo.Sub), tf.Mul: direct(hlo.Mul),
	tf.Maximum: direct(hlo.Max), tf.Minimum: direct(hlo.Min),
	tf.Atan2: direct(hlo.Atan2), tf.Complex: direct(hlo.Complex),
	tf.BitwiseAnd: direct(hlo.And), tf.BitwiseOr: direct(hlo.Or), tf.BitwiseXor: direct(hlo.Xor),
	tf.LogicalAnd: direct(hlo.And), tf.LogicalOr: direct(hlo.Or), tf.SelectV2: direct(hlo.Select),

	tf.Div:         dividing(lowering.Div),
	tf.RealDiv:     dividing(lowering.Div),
	tf.TruncateDiv: dividing(truncateDiv),
	tf.FloorDiv:    dividing(floorDiv),
	tf.Mod:         dividing(lowering.Rem), tf.TruncateMod: dividing(lowering.Rem), tf.FloorMod: dividing(floorMod),
	tf.Pow: pairwise(power),
	tf.SquaredDifference: pairwise(func(l lowering, x, y *ir.Value) *ir.Value {
		difference := l.Sub(x, y)
		return l.Mul(l.conjugate(difference), difference)
	}),
	tf.LeftShift:  shifting(hlo.ShiftLeft, hlo.ShiftLeft),
	tf.RightShift: shifting(hlo.ShiftRightArithmetic, hlo.ShiftRightLogical),

	tf.Less: comparing(hlo.LT), tf.LessEqual: comparing(hlo.LE),
	tf.Greater: comparing(hlo.GT), tf.GreaterEqual: comparing(hlo.GE),
	tf.Equal: equating(hlo.EQ, 0), tf.NotEqual: equating(hlo.NE, 1),

	tf.Select: one(func(l lowering) *ir.Value {
		return l.Select(l.BroadcastInDim(l.in(0), l.shape(), dense.Iota(l.in(0).Rank())...), l.in(1), l.in(2))
	}),
	tf.BiasAdd: pairwise(addBias), tf.BiasAddV1: pairwise(addBias),
}

func pairwise(f func(l lowering, x, y *ir.Value) *ir.Value) rule {
	return one(func(l lowering) *ir.Value { return f(l, l.in(0), l.in(1)) })
}

func addBias(l lowering, x, bias *ir.Value) *ir.Value {
	return l.Add(x, l.BroadcastInDim(bias, x.Shape(), tf.FormatOf(l.op).ChannelAxis(x.Rank())))
}

func dividing(f func(l lowering, x, y *ir.Value) *ir.Value) rule {
	return pairwise(func(l lowering, x, y *ir.Value) *ir.Value {
		if y.Type().IsInteger() && !knownTo(y, func(divisor int) bool { return divisor != 0 }) {
			l.Guard(l.Ne(y, l.Like(y, 0)), "integer division by zero")
		}
		return f(l, x, y)
	})
}

func truncateDiv(l lowering, x, y *ir.Value) *ir.Value {
	quotient := l.Div(x, y)
	if !x.Type().IsFloat() {
		return quotient
	}
	return l.Select(l.Lt(quotient, l.Like(quotient, 0)), l.Ceil(quotient), l.Floor(quotient))
}

// overshoots returns whether a division that left this remainder rounded up rather than down.
func (l lowering) overshoots(remainder, y *ir.Value) *ir.Value {
	zero := l.Like(remainder, 0)
	return l.And(l.Ne(remainder, zero), l.Xor(l.Lt(remainder, zero), l.Lt(y, zero)))
}

func floorDiv(l lowering, x, y *ir.Value) *ir.Value {
	quotient := l.Div(x, y)
	if x.Type().IsFloat() {
		return l.Floor(quotient)
	}
	return l.Select(l.overshoots(l.Rem(x, y), y), l.Sub(quotient, l.Like(quotient, 1)), quotient)
}

func floorMod(l lowering, x, y *ir.Value) *ir.Value {
	remainder := l.Rem(x, y)
	return l.Select(l.overshoots(remainder, y), l.Add(remainder, y), remainder)
}

// multipliedPowers are the constant exponents for which multiplying is as accurate as power, and faster.
var multipliedPowers = []float64{1, 2, 3, 4}

func power(l lowering, x, y *ir.Value) *ir.Value {
	if constant := y.Constant(); constant != nil && constant.Splat() != nil && !y.Type().IsComplex() {
		if factors := slices.Index(multipliedPowers, dense.Numbers[float64](constant.Splat())[0]); factors >= 0 {
			base := l.widened(l.BroadcastTo(x, l.shape()...))
			product := base
			for range factors {
				product = l.Mul(product, base)
			}
			return l.Convert(product, x.Elem())
		}
	}
	if y.Type().IsInteger() && !knownTo(y, func(exponent int) bool { return exponent >= 0 }) {
		l.Guard(l.Ge(y, l.Like(y, 0)), "an integer cannot be raised to a negative power")
	}
	return l.Pow(x, y)
}

func shifting(signed, unsigned *ir.Def) rule {
	return pairwise(func(l lowering, x, y *ir.Value) *ir.Value {
		y = l.Clamp(l.Like(y, 0), y, l.Like(y, float64(y.Type().Width()-1)))
		if x.Type().IsUnsigned() {
			return l.Binary(unsigned, x, y)
		}
		return l.Binary(signed, x, y)
	})
}

func comparing(direction hlo.Direction) rule {
	return pairwise(func(l lowering, x, y *ir.Value) *ir.Value { return l.Compare(direction, x, y) })
}

func equating(direction hlo.Direction, mismatched float64) rule {
	return pairwise(func(l lowering, x, y *ir.Value) *ir.Value {
		if tf.ComparesMismatched(l.op) {
			return l.Scalar(ir.I1, mismatched)
		}
		return l.Compare(direction, x, y)
	})
}
