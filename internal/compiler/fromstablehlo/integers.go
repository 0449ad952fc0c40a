package fromstablehlo

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Arithmetic that StableHLO defines for all integers, and TensorFlow only for some.
var integerRules = rules{
	hlo.Div: when((*ir.Type).IsInteger, one(divide), direct(tf.RealDiv)),
	hlo.Rem: when((*ir.Type).IsInteger, one(remainder), direct(tf.TruncateMod)),
	hlo.Pow: when((*ir.Type).IsInteger, one(power), direct(tf.Pow)),

	hlo.ShiftLeft:            shift(tf.LeftShift, nil),
	hlo.ShiftRightLogical:    shift(tf.RightShift, ir.Unsigned),
	hlo.ShiftRightArithmetic: shift(tf.RightShift, ir.Signed),
	hlo.Popcnt:               one(func(r raising) *ir.Value { return r.bitSum(r.in[0], true) }),
	hlo.Clz: one(func(r raising) *ir.Value {
		return r.Sub(r.ScalarLike(r.in[0], float64(r.typ().Width())), r.bitSum(r.in[0], false))
	}),
}

// between reports whether x is a constant whose elements lie from low up to limit.
func between(x *ir.Value, low, limit int) bool {
	values, ok := x.Ints()
	return ok && !slices.ContainsFunc(values, func(value int) bool { return value < low || value >= limit })
}

// safeDivisor has 1 where y is 0 or -1, by which a processor may refuse to divide.
func (b builder) safeDivisor(y *ir.Value) *ir.Value {
	unsafe := b.Equal(y, 0)
	if !y.Type().IsUnsigned() {
		unsafe = b.Or(unsafe, b.Equal(y, -1))
	}
	return b.Select(unsafe, b.ScalarLike(y, 1), y)
}

func divide(r raising) *ir.Value {
	x, y := r.in[0], r.in[1]
	if between(y, 1, math.MaxInt) {
		return r.Op(tf.TruncateDiv, x, y)
	}
	quotient := r.Op(tf.TruncateDiv, x, r.safeDivisor(y))
	if !y.Type().IsUnsigned() {
		quotient = r.Select(r.Equal(y, -1), r.Neg(x), quotient)
	}
	return r.Select(r.Equal(y, 0), r.Tensor(dense.FromNumbers(y.Type().DType(), []int{-1})), quotient)
}

func remainder(r raising) *ir.Value {
	x, y := r.in[0], r.in[1]
	if between(y, 1, math.MaxInt) {
		return r.Op(tf.TruncateMod, x, y)
	}
	return r.Select(r.Equal(y, 0), x, r.Op(tf.TruncateMod, x, r.safeDivisor(y)))
}

// power gives 0 for a negative exponent, unless the base is 1 or -1.
func power(r raising) *ir.Value {
	x, y := r.in[0], r.in[1]
	if y.Type().IsUnsigned() || between(y, 0, math.MaxInt) {
		return r.Op(tf.Pow, x, y)
	}
	negative := r.Less(y, 0)
	raised := r.Op(tf.Pow, x, r.Select(negative, r.Op(tf.FloorMod, y, 2), y))
	return r.Select(r.And(negative, r.Op(tf.NotEqual, r.Abs(x), 1)), r.ScalarLike(x, 0), raised)
}

// shift works on the bits as a type that view gives, which decides what a right shift fills with.
func shift(def *ir.Def, view func(width int) *ir.Type) rule {
	return one(func(r raising) *ir.Value {
		x, y, width := r.in[0], r.in[1], r.typ().Width()
		elem := x.Elem()
		if view != nil {
			elem = view(width)
		}
		shifted := func(by *ir.Value) *ir.Value {
			return r.retype(tf.Bitcast, r.Op(def, r.retype(tf.Bitcast, x, elem), r.Cast(by, elem)), x.Elem())
		}
		if between(y, 0, width) {
			return shifted(y)
		}
		inside := r.And(r.Op(tf.GreaterEqual, y, 0), r.Less(y, float64(width)))
		z := shifted(r.Select(inside, y, r.ScalarLike(y, float64(width-1))))
		if def == tf.RightShift && !elem.IsUnsigned() {
			return z
		}
		return r.Select(inside, z, r.ScalarLike(z, 0))
	})
}

// bitSum counts the bits that are one, or else all up to the highest of them.
func (b builder) bitSum(x *ir.Value, onlyOnes bool) *ir.Value {
	bits := b.retype(tf.Bitcast, x, ir.Unsigned(x.Type().Width()))
	column := b.Op(tf.ExpandDims, bits, b.Int32(x.Rank()))
	positions := b.Cast(b.Iota(b.Fixed(x.Type().Width())), bits.Elem())
	shifted := b.Op(tf.RightShift, column, positions)
	if onlyOnes {
		shifted = b.Op(tf.BitwiseAnd, shifted, 1)
	}
	return b.Cast(b.Op(tf.Sum, b.Cast(b.Op(tf.NotEqual, shifted, 0), ir.I32), b.Int32s(x.Rank())), x.Elem())
}
