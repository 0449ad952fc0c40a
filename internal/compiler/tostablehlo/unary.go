package tostablehlo

import (
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var unaryRules = rules{
	tf.Cos: direct(hlo.Cos), tf.Sin: direct(hlo.Sin), tf.Tan: direct(hlo.Tan),
	tf.Tanh: direct(hlo.Tanh), tf.Sigmoid: direct(hlo.Logistic),
	tf.Exp: direct(hlo.Exp), tf.Expm1: direct(hlo.Expm1), tf.Log: direct(hlo.Log), tf.Log1p: direct(hlo.Log1p),
	tf.Sqrt: direct(hlo.Sqrt), tf.Rsqrt: direct(hlo.Rsqrt), tf.Neg: direct(hlo.Neg), tf.IsFinite: direct(hlo.IsFinite),
	tf.Real: direct(hlo.Real), tf.Imag: direct(hlo.Imag), tf.ComplexAbs: direct(hlo.Abs),
	tf.Invert: direct(hlo.Not), tf.LogicalNot: direct(hlo.Not),

	tf.Floor: rounding(hlo.Floor), tf.Ceil: rounding(hlo.Ceil),
	tf.Round: rounding(hlo.RoundEven), tf.Rint: rounding(hlo.RoundEven),

	tf.Abs: mapping(func(l lowering, x *ir.Value) *ir.Value {
		if x.Type().IsUnsigned() {
			return x
		}
		return l.Abs(x)
	}),
	tf.Sign: mapping(func(l lowering, x *ir.Value) *ir.Value {
		if x.Type().IsUnsigned() {
			return l.Min(x, l.Like(x, 1))
		}
		return l.Sign(x)
	}),
	tf.Square: mapping(func(l lowering, x *ir.Value) *ir.Value { return l.Mul(x, x) }),
	tf.IsNan:  mapping(lowering.IsNaN),
	tf.PopulationCount: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.Convert(l.Unary(hlo.Popcnt, x), ir.U8)
	}),

	tf.Relu:  mapping(func(l lowering, x *ir.Value) *ir.Value { return l.Max(x, l.Like(x, 0)) }),
	tf.Relu6: mapping(func(l lowering, x *ir.Value) *ir.Value { return l.Clamp(l.Like(x, 0), x, l.Like(x, 6)) }),
	tf.LeakyRelu: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.Select(l.Gt(x, l.Like(x, 0)), x, l.Mul(x, l.Like(x, l.op.Float("alpha"))))
	}),
	tf.Elu: mapping(func(l lowering, x *ir.Value) *ir.Value { return l.Select(l.Lt(x, l.Like(x, 0)), l.Expm1(x), x) }),
}

func mapping(f func(l lowering, x *ir.Value) *ir.Value) rule {
	return one(func(l lowering) *ir.Value { return f(l, l.in(0)) })
}

// direct is the rule of an elementwise op that StableHLO has under another name.
func direct(def *ir.Def) rule {
	return one(func(l lowering) *ir.Value { return l.Make(def, nil, l.BroadcastAll(l.op.Operands()...)...) })
}

func rounding(def *ir.Def) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value {
		if x.Type().IsInteger() {
			return x
		}
		return l.Unary(def, x)
	})
}
