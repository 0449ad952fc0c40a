package decompose

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var gradientRules = rules{
	tf.SigmoidGrad: fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.Mul(y, e.Sub(1, y)) }),
	tf.TanhGrad:    fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.Sub(1, e.Mul(y, y)) }),
	tf.SqrtGrad:    fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.RealDiv(0.5, y) }),
	tf.RsqrtGrad: fromResult(func(e expansion, y *ir.Value) *ir.Value {
		return e.Mul(e.Mul(y, -0.5), e.Mul(y, y))
	}),
	tf.ReciprocalGrad: fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.Neg(e.Mul(y, y)) }),

	tf.ReluGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.Select(e.Less(0, x), dy, 0) }),
	tf.Relu6Grad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value {
		return e.Select(e.And(e.Less(0, x), e.Less(x, 6)), dy, 0)
	}),
	tf.LeakyReluGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value {
		return e.Select(e.Less(0, x), dy, e.Mul(dy, e.op.Float("alpha")))
	}),
	tf.SoftplusGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.Mul(dy, e.Op(tf.Sigmoid, x)) }),
	tf.SoftsignGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value {
		return e.RealDiv(dy, e.Op(tf.Square, e.Add(e.Abs(x), 1)))
	}),
	tf.EluGrad: pairwise(func(e expansion, dy, y *ir.Value) *ir.Value {
		return e.Select(e.Less(y, 0), e.Mul(dy, e.Add(y, 1)), dy)
	}),
	tf.SeluGrad: pairwise(func(e expansion, dy, y *ir.Value) *ir.Value {
		return e.Mul(dy, e.Select(e.Less(y, 0), e.Add(y, tf.SeluScaleAlpha), tf.SeluScale))
	}),
}

// fromResult is the rule of a gradient whose operands are the forward result and the incoming gradient.
func fromResult(slope func(e expansion, y *ir.Value) *ir.Value) rule {
	return pairwise(func(e expansion, y, dy *ir.Value) *ir.Value { return e.Mul(dy, slope(e, e.conjugate(y))) })
}
