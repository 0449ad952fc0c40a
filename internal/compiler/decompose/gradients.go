package decompose

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var gradientRules = rules{
	tf.SigmoidGrad:    fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.mul(y, e.sub(1, y)) }),
	tf.TanhGrad:       fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.sub(1, e.mul(y, y)) }),
	tf.SqrtGrad:       fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.div(0.5, y) }),
	tf.RsqrtGrad:      fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.mul(e.mul(y, -0.5), e.mul(y, y)) }),
	tf.ReciprocalGrad: fromResult(func(e expansion, y *ir.Value) *ir.Value { return e.neg(e.mul(y, y)) }),

	tf.ReluGrad:  pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.where(e.lt(0, x), dy, 0) }),
	tf.Relu6Grad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.where(e.and(e.lt(0, x), e.lt(x, 6)), dy, 0) }),
	tf.LeakyReluGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value {
		return e.where(e.lt(0, x), dy, e.mul(dy, e.op.Float("alpha")))
	}),
	tf.SoftplusGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.mul(dy, e.do(tf.Sigmoid, x)) }),
	tf.SoftsignGrad: pairwise(func(e expansion, dy, x *ir.Value) *ir.Value { return e.div(dy, e.do(tf.Square, e.add(e.abs(x), 1))) }),
	tf.EluGrad:      pairwise(func(e expansion, dy, y *ir.Value) *ir.Value { return e.where(e.lt(y, 0), e.mul(dy, e.add(y, 1)), dy) }),
	tf.SeluGrad: pairwise(func(e expansion, dy, y *ir.Value) *ir.Value {
		return e.mul(dy, e.where(e.lt(y, 0), e.add(y, tf.SeluScaleAlpha), tf.SeluScale))
	}),
}

// fromResult is the rule of a gradient whose operands are the forward result and the incoming gradient.
func fromResult(slope func(e expansion, y *ir.Value) *ir.Value) rule {
	return pairwise(func(e expansion, y, dy *ir.Value) *ir.Value { return e.mul(dy, slope(e, e.conjugate(y))) })
}
