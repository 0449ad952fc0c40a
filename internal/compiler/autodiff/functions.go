package autodiff

import (
	"math"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The tf ops that are not differentiated as they are lowered.
var functionRules = rules{
	// TensorFlow's choices at corners, and its straight-through estimates.
	tf.Relu:      func(s step) *ir.Value { return s.when(s.Gt(s.y, s.number(0)), true) },
	tf.Relu6:     func(s step) *ir.Value { return s.when(s.And(s.Gt(s.y, s.number(0)), s.Lt(s.y, s.number(6))), true) },
	tf.Cast:      converted,
	tf.NextAfter: byOperand(passed, flat),

	tf.FakeQuantWithMinMaxArgs:           fakeQuantized,
	tf.FakeQuantWithMinMaxVars:           fakeQuantized,
	tf.FakeQuantWithMinMaxVarsPerChannel: fakeQuantized,
	tf.QuantizeAndDequantizeV2:           byOperand(passed, flat, flat),
	tf.QuantizeAndDequantizeV3:           byOperand(passed, flat, flat),
	tf.QuantizeAndDequantizeV4:           byOperand(withinRange, flat, flat),

	// Their lowerings approximate, or compute branches that overflow where they are not chosen.
	tf.Elu: slope(func(s step) *ir.Value {
		return s.Select(s.Lt(s.x, s.number(0)), s.Add(s.y, s.number(1)), s.number(1))
	}),
	tf.Selu: slope(func(s step) *ir.Value {
		return s.Select(s.Lt(s.x, s.number(0)), s.Add(s.y, s.number(tf.SeluScaleAlpha)), s.number(tf.SeluScale))
	}),
	tf.Softplus: slope(func(s step) *ir.Value { return s.Logistic(s.x) }),
	tf.Sinh:     slope(func(s step) *ir.Value { return s.Unary(tf.Cosh, s.x) }),
	tf.Cosh:     slope(func(s step) *ir.Value { return s.Unary(tf.Sinh, s.x) }),
	tf.Asin:     slope(func(s step) *ir.Value { return s.Rsqrt(s.complement(s.x)) }),
	tf.Acos:     slope(func(s step) *ir.Value { return s.Neg(s.Rsqrt(s.complement(s.x))) }),
	tf.Atan:     over(func(s step) *ir.Value { return s.Add(s.number(1), s.square(s.x)) }),
	tf.Asinh:    over(func(s step) *ir.Value { return s.Unary(tf.Cosh, s.y) }),
	tf.Acosh:    over(func(s step) *ir.Value { return s.Unary(tf.Sinh, s.y) }),
	tf.Atanh:    over(func(s step) *ir.Value { return s.complement(s.x) }),
	tf.Erf:      slope(func(s step) *ir.Value { return s.bell(s.x, -1, 2/math.SqrtPi) }),
	tf.Erfc:     slope(func(s step) *ir.Value { return s.bell(s.x, -1, -2/math.SqrtPi) }),
	tf.Erfinv:   slope(func(s step) *ir.Value { return s.bell(s.y, 1, math.SqrtPi/2) }),
	tf.Ndtri:    slope(func(s step) *ir.Value { return s.bell(s.y, 0.5, math.SqrtPi*math.Sqrt2) }),
	tf.Lgamma:   slope(func(s step) *ir.Value { return s.Unary(tf.Digamma, s.x) }),
	tf.Digamma:  slope(func(s step) *ir.Value { return s.Binary(tf.Polygamma, s.number(1), s.x) }),
	tf.Polygamma: byOperand(none, slope(func(s step) *ir.Value {
		return s.Binary(tf.Polygamma, s.Add(s.in(0), s.number(1)), s.x)
	})),
	tf.Zeta: byOperand(none, slope(func(s step) *ir.Value {
		return s.Mul(s.Neg(s.in(0)), s.Binary(tf.Zeta, s.Add(s.in(0), s.number(1)), s.x))
	})),
	tf.DivNoNan: func(s step) *ir.Value {
		return s.Binary(tf.DivNoNan, []*ir.Value{s.dy, s.Neg(s.Mul(s.dy, s.y))}[s.index], s.in(1))
	},
	tf.MulNoNan: byOperand(func(s step) *ir.Value { return s.Binary(tf.MulNoNan, s.dy, s.in(1)) },
		func(s step) *ir.Value { return s.Binary(tf.MulNoNan, s.in(0), s.dy) }),
	tf.Xdivy: byOperand(unlessZero, slope(func(s step) *ir.Value {
		return s.Binary(tf.Xdivy, s.in(0), s.Neg(s.square(s.x)))
	})),
	tf.Xlogy: byOperand(unlessZero, slope(func(s step) *ir.Value { return s.Binary(tf.Xdivy, s.in(0), s.x) })),
	tf.Xlog1py: byOperand(unlessZero, slope(func(s step) *ir.Value {
		return s.Binary(tf.Xdivy, s.in(0), s.Add(s.x, s.number(1)))
	})),

	// The maximum that these subtract has no gradient worth computing.
	tf.Softmax:    func(s step) *ir.Value { return s.Mul(s.y, s.Sub(s.dy, s.rowSums(s.Mul(s.dy, s.y)))) },
	tf.LogSoftmax: func(s step) *ir.Value { return s.Sub(s.dy, s.Mul(s.Exp(s.y), s.rowSums(s.dy))) },
}

func none(s step) *ir.Value {
	refuse(s.op, " with respect to its "+s.op.Def.Inputs()[s.index].Name)
	return nil
}

// complement returns 1-x², accurately near 1.
func (s step) complement(x *ir.Value) *ir.Value {
	return s.Mul(s.Sub(s.number(1), x), s.Add(s.number(1), x))
}

// bell returns scale·exp(rate·x²).
func (s step) bell(x *ir.Value, rate, scale float64) *ir.Value {
	return s.Mul(s.number(scale), s.Exp(s.Mul(s.number(rate), s.square(x))))
}

// unlessZero serves an op that is linear in its first operand, but zero wherever that is.
func unlessZero(s step) *ir.Value {
	return s.Mul(s.dy, s.Binary(s.op.Def, s.Convert(s.Ne(s.x, s.number(0)), s.x.Elem()), s.in(1)))
}

func (s step) rowSums(x *ir.Value) *ir.Value {
	return restored(s.Builder, s.Reduce(hlo.Add, x, x.Rank()-1), x.Shape(), x.Rank()-1)
}

// fakeQuantized passes the gradient to the input within the range, and to the bound that clips it elsewhere.
// The range is that of the nudged bounds, which the op itself gives for infinities.
func fakeQuantized(s step) *ir.Value {
	x := s.in(0)
	bound := func(sign int) *ir.Value {
		infinite := s.Full(x.Type().WithShape(x.Shape()[max(x.Rank()-1, 0):]...), math.Inf(sign))
		return s.Make(s.op.Def, s.op.Attrs, append([]*ir.Value{infinite}, s.op.Operands()[1:]...)...)
	}
	low, high := bound(-1), bound(1)
	clips := s.Lt(low, high)
	below, above := s.And(clips, s.Lt(x, low)), s.And(clips, s.Gt(x, high))
	return sumTo(s.Builder, s.when([]*ir.Value{s.Not(s.Or(below, above)), below, above}[s.index], true), s.x.Shape())
}

func withinRange(s step) *ir.Value {
	low, high := s.in(1), s.in(2)
	if axis := s.op.Int("axis"); axis >= 0 {
		low, high = s.BroadcastInDim(low, s.x.Shape(), axis), s.BroadcastInDim(high, s.x.Shape(), axis)
	}
	return s.when(s.And(s.Ge(s.x, low), s.Le(s.x, high)), true)
}
