package fromstablehlo

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var elementwiseRules = rules{
	hlo.Ceil: direct(tf.Ceil), hlo.Floor: direct(tf.Floor),
	hlo.RoundEven: direct(tf.Round), hlo.Sign: direct(tf.Sign), hlo.Neg: direct(tf.Neg),
	hlo.Cos: direct(tf.Cos), hlo.Sin: direct(tf.Sin), hlo.Tan: direct(tf.Tan),
	hlo.Tanh: direct(tf.Tanh), hlo.Atan2: direct(tf.Atan2),
	hlo.Exp: direct(tf.Exp), hlo.Expm1: direct(tf.Expm1), hlo.Log: direct(tf.Log),
	hlo.Log1p: direct(tf.Log1p), hlo.Logistic: direct(tf.Sigmoid),
	hlo.Sqrt: direct(tf.Sqrt), hlo.Rsqrt: direct(tf.Rsqrt), hlo.IsFinite: direct(tf.IsFinite), hlo.Sub: direct(tf.Sub),
	hlo.Complex: direct(tf.Complex), hlo.Select: direct(tf.SelectV2),

	hlo.Not: onBools(tf.LogicalNot, direct(tf.Invert)), hlo.Xor: onBools(tf.NotEqual, direct(tf.BitwiseXor)),
	hlo.And: onBools(tf.LogicalAnd, direct(tf.BitwiseAnd)), hlo.Or: onBools(tf.LogicalOr, direct(tf.BitwiseOr)),
	hlo.Add: onBools(tf.LogicalOr, direct(tf.AddV2)), hlo.Mul: onBools(tf.LogicalAnd, direct(tf.Mul)),
	hlo.Max: onBools(tf.LogicalOr, extreme(tf.Maximum, -1)), hlo.Min: onBools(tf.LogicalAnd, extreme(tf.Minimum, 1)),

	hlo.Abs:  onComplexes(tf.ComplexAbs, direct(tf.Abs)),
	hlo.Real: onComplexes(tf.Real, one(func(r raising) *ir.Value { return r.in[0] })),
	hlo.Imag: onComplexes(tf.Imag, direct(tf.ZerosLike)),

	hlo.Clamp: one(func(r raising) *ir.Value { return r.Min(r.Max(r.in[1], r.in[0]), r.in[2]) }),
	hlo.Cbrt: one(func(r raising) *ir.Value {
		if r.typ().IsComplex() {
			return r.Op(tf.Pow, r.in[0], 1.0/3)
		}
		return r.Mul(r.Op(tf.Sign, r.in[0]), r.Op(tf.Pow, r.Abs(r.in[0]), 1.0/3))
	}),
	hlo.RoundAway:      one(roundAway),
	hlo.Compare:        one(compare),
	hlo.Convert:        one(func(r raising) *ir.Value { return r.convert(r.in[0], r.typ().Elem()) }),
	hlo.BitcastConvert: direct(tf.Bitcast),
}

func direct(def *ir.Def) rule {
	return one(func(r raising) *ir.Value { return r.MakeTyped(def, ir.Unranked(r.typ().Elem()), nil, r.in...) })
}

// when picks the rule by the elements of the first operand.
func when(holds func(*ir.Type) bool, then, otherwise rule) rule {
	return func(r raising) []*ir.Value {
		if holds(r.in[0].Elem()) {
			return then(r)
		}
		return otherwise(r)
	}
}

func onBools(def *ir.Def, otherwise rule) rule {
	return when(func(elem *ir.Type) bool { return elem == ir.I1 }, direct(def), otherwise)
}

func onComplexes(def *ir.Def, otherwise rule) rule {
	return when((*ir.Type).IsComplex, direct(def), otherwise)
}

// extreme drops an infinite bound, which JAX puts on every maximum that it reduces.
func extreme(def *ir.Def, neutralSign int) rule {
	return func(r raising) []*ir.Value {
		for i, x := range r.in {
			if x.Rank() == 0 && tfbuild.Is(x, math.Inf(neutralSign)) {
				return r.in[1-i : 2-i]
			}
		}
		return direct(def)(r)
	}
}

func roundAway(r raising) *ir.Value {
	magnitude := r.Abs(r.in[0])
	below := r.Floor(magnitude)
	up := r.Op(tf.GreaterEqual, r.Sub(magnitude, below), 0.5)
	return r.Mul(r.Op(tf.Sign, r.in[0]), r.Select(up, r.Add(below, 1), below))
}

var comparisons = map[hlo.Direction]*ir.Def{
	hlo.EQ: tf.Equal, hlo.NE: tf.NotEqual, hlo.LT: tf.Less,
	hlo.LE: tf.LessEqual, hlo.GT: tf.Greater, hlo.GE: tf.GreaterEqual,
}

func compare(r raising) *ir.Value {
	def, operands := comparisons[hlo.DirectionOf(r.op)], r.in
	if hlo.IsTotalOrder(r.op) || operands[0].Elem() == ir.I1 && def != tf.Equal && def != tf.NotEqual {
		operands = each(operands, r.ordinal)
	}
	return r.Op(def, operands)
}

// ordinal returns integers that are ordered as the elements of x are, with floats in their total order.
func (b builder) ordinal(x *ir.Value) *ir.Value {
	switch {
	case x.Elem() == ir.I1:
		return b.Cast(x, ir.I32)
	case !x.Type().IsFloat():
		return x
	case x.Type().Width() < 32:
		x = b.Cast(x, ir.F32)
	}
	bits := b.retype(tf.Bitcast, x, ir.Signed(x.Type().Width()))
	lowest, _ := b.bounds(bits.Elem())
	negative := b.Min(bits, b.ScalarLike(bits, -1))
	return b.Select(b.Less(bits, 0), b.Sub(b.Sub(lowest, negative), 1), bits)
}

// bounds adds the least and the greatest integer of a type.
func (b builder) bounds(elem *ir.Type) (lowest, highest *ir.Value) {
	low, high := elem.IntRange()
	smallest := b.Tensor(dense.FromNumbers(elem.DType(), []int64{low}))
	return smallest, b.Tensor(dense.FromNumbers(elem.DType(), []uint64{high}))
}

// convert saturates where Cast is undefined.
func (b builder) convert(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Type().IsComplex() && !elem.IsComplex() {
		x = b.MakeTyped(tf.Real, ir.Unranked(x.Type().Real()), nil, x)
	}
	if elem == ir.I1 && x.Elem() != ir.I1 {
		return b.Op(tf.NotEqual, x, 0)
	}
	if !x.Type().IsFloat() || !elem.IsInteger() {
		return b.Cast(x, elem)
	}
	if x.Type().Width() < 32 {
		x = b.Cast(x, ir.F32)
	}
	low, high := elem.IntRange()
	_, highest := b.bounds(elem)
	fits := b.Less(x, float64(high)+1) // Not so for NaN.
	inside := b.Cast(b.Max(b.Select(fits, x, b.ScalarLike(x, 0)), float64(low)), elem)
	return b.Select(b.Op(tf.GreaterEqual, x, float64(high)+1), highest, inside)
}
