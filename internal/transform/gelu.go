package transform

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/transform/match"
)

// CheapenGELU gives up the relative accuracy of GELU's tail, below 10⁻⁷ of its input. After a layer, the
// rounding of the layer's sums is larger than that.
var CheapenGELU = rewrites("cheapen-gelu", "Computes a GELU that follows a float32 layer with erf, which takes half the work of erfc.",
	pattern("erfc-as-erf", cheapenGELU, tf.Erfc))

func cheapenGELU(r *ir.Rewriter, op *ir.Op) bool {
	y := op.Out(0)
	if y.Elem() != ir.F32 || !y.HasOneUse() || !y.Uses()[0].Op.Is(tf.Mul) {
		return false
	}
	x, factors := unscaled(op.In(0)), y.Uses()[0].Op.Operands()
	if unscaled(factors[0]) != x && unscaled(factors[1]) != x || !followsLayer(x) {
		return false
	}
	return r.Replace(op, r.Make(tf.Sub, nil, tf.Scalar(r.Builder, ir.F32, 1), r.Make(tf.Erf, nil, op.In(0))))
}

// unscaled returns the value that v is a constant multiple of.
func unscaled(v *ir.Value) *ir.Value {
	for {
		if x, _ := match.WithConstant(v.From(tf.Mul, tf.RealDiv)); x != nil {
			v = x
		} else if negation := v.From(tf.Neg); negation != nil {
			v = negation.In(0)
		} else {
			return v
		}
	}
}

func followsLayer(v *ir.Value) bool {
	for v.From(tf.BiasAdd, tf.AddV2, tf.Reshape) != nil {
		v = v.Producer().In(0)
	}
	return v.From(tf.MatMul, tf.BatchMatMulV2, tf.Einsum, tf.Conv2D, tf.DepthwiseConv2dNative) != nil
}
