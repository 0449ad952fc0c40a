package passes

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FoldAffine leaves each convolution and dense layer as a product, a BiasAdd and an activation.
var FoldAffine = rewrites("fold-affine",
	"Folds constant multiplies, adds and subtractions into the weights and biases of convolutions and dense layers.",
	pattern("fold-into-layer", foldIntoLayer, tf.BiasAdd, tf.Add, tf.AddV2, tf.Sub, tf.Mul, tf.RealDiv),
	pattern("fold-input-scale", foldInputScale,
		tf.Conv2D, tf.Conv3D, tf.DepthwiseConv2dNative, tf.MatMul, tf.BatchMatMul, tf.BatchMatMulV2),
	pattern("activate-before-reshape", activateBeforeReshape, tf.Relu, tf.Relu6))

func foldIntoLayer(r *ir.Rewriter, op *ir.Op) bool {
	x, constant := tfbuild.WithConstant(op)
	negated := x == nil && op.Is(tf.Sub) && op.In(0).Constant() != nil && tfbuild.Within(op.In(0), op.In(1))
	if negated {
		x, constant = op.In(1), op.In(0)
	}
	if x == nil || x.Rank() < 0 || tf.FormatOf(op).ChannelsFirst {
		return false
	}
	l, ok := layerOf(x)
	if !ok || op.Is(tf.BiasAdd) && l.product.Out(0) == x {
		return false
	}
	values := perChannel(constant.Constant(), x.Shape(), l.channels)
	if values == nil {
		return false
	}
	scale, bias := slices.Repeat([]float32{1}, l.channels), l.bias()
	for i, value := range values {
		switch {
		case op.Is(tf.Mul):
			scale[i], bias[i] = value, bias[i]*value
		case op.Is(tf.RealDiv):
			scale[i], bias[i] = 1/value, bias[i]/value
		case negated:
			scale[i], bias[i] = -1, value-bias[i]
		case op.Is(tf.Sub):
			bias[i] -= value
		default:
			bias[i] += value
		}
	}
	y := l.product.Out(0)
	r.Loc = l.product.Loc.With(op.Loc)
	if negated || op.Is(tf.Mul, tf.RealDiv) {
		weights := scaledWeights(l.product, weightAxesOf(l.product).out, scale)
		if weights == nil || !moderate(scale) {
			return false
		}
		y = redo(r, l.product, 1, tf.Constant(r.Builder, weights))
	}
	if slices.ContainsFunc(bias, func(b float32) bool { return b != 0 }) {
		y = r.Make(tf.BiasAdd, nil, y, floats(r, bias, l.channels))
	}
	return r.Replace(op, l.viewed(r, y))
}

// moderate reports whether factors are far enough from float32's limits that scaling weights first
// cannot overflow, or underflow, where scaling their sums would not.
func moderate(factors []float32) bool {
	const limit = 1e18
	return !slices.ContainsFunc(factors, func(factor float32) bool {
		size := math.Abs(float64(factor))
		return size != 0 && !(size > 1/limit && size < limit)
	})
}

// foldInputScale holds under any padding, since zeros stay zeros.
func foldInputScale(r *ir.Rewriter, op *ir.Op) bool {
	mul := tfbuild.Sole(op.In(0), tf.Mul)
	x, constant := tfbuild.WithConstant(mul)
	if x == nil || x.Elem() != ir.F32 || x.Rank() < 2 || x.Dim(-1) <= 0 || tf.FormatOf(op).ChannelsFirst {
		return false
	}
	if isMatMul(op) {
		if transposed, _ := tf.Transposed(op); transposed {
			return false
		}
	}
	factors := perChannel(constant.Constant(), x.Shape(), x.Dim(-1))
	if factors == nil || !moderate(factors) {
		return false
	}
	weights := scaledWeights(op, weightAxesOf(op).in, factors)
	r.Absorb(mul)
	if weights == nil {
		return false
	}
	return r.Replace(op, r.MakeTyped(op.Def, op.Out(0).Type(), op.Attrs, x, tf.Constant(r.Builder, weights)))
}

// activateBeforeReshape puts an activation next to its layer, as in a 1-D convolution.
func activateBeforeReshape(r *ir.Rewriter, op *ir.Op) bool {
	l, ok := layerOf(op.In(0))
	return ok && l.view != nil && r.Replace(op, l.viewed(r, r.Make(op.Def, op.Attrs, l.view.In(0))))
}
