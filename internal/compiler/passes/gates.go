package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// GateFilters saves a squeeze-and-excite block one pass over its image.
var GateFilters = rewrites("gate-filters",
	"Has a sigmoid scale the filter of a 1 by 1 convolution instead of its image, if that is far larger.",
	pattern("gate-filter", gateFilter, tf.Conv2D))

func gateFilter(r *ir.Rewriter, op *ir.Op) bool {
	const mostWeights, pixelsPerFeature = 1 << 14, 16 // A filter that is not constant is not packed.
	product, filter := tfbuild.Sole(op.In(0), tf.Mul), op.In(1)
	if product == nil || op.In(0).Elem() != ir.F32 || filter.Constant() == nil || filter.Type().Count() > mostWeights {
		return false
	}
	if filter.Dim(0)*filter.Dim(1) != 1 || !op.In(0).Type().Static() {
		return false
	}
	shape, features := op.In(0).Shape(), filter.Dim(3)
	batch, pixels, channels := shape[0], shape[1]*shape[2], shape[3]
	isGate := func(v *ir.Value) bool {
		return v.Type().Static() && slices.Equal(v.Shape(), []int{batch, 1, 1, channels}) && isSigmoid(v)
	}
	at := slices.IndexFunc(product.Operands(), isGate)
	if at < 0 || pixels < pixelsPerFeature*features {
		return false
	}
	gate, image := product.In(at), product.In(1-at)
	if image.HasOneUse() || image.Type() != op.In(0).Type() { // With one use, it can be scaled as it is made.
		return false
	}
	if !isPlainConvolution(op) { // This comes last, since it reads the weights.
		return false
	}
	r.Absorb(product)
	b := tfbuild.With(r.Builder)
	gated := b.Mul(b.ReshapeTo(gate, batch, channels, 1), b.ReshapeTo(filter, 1, channels, features))
	sums := b.Op(tf.BatchMatMulV2, b.ReshapeTo(image, batch, pixels, channels), gated)
	return r.Replace(op, b.ReshapeTo(sums, op.Out(0).Shape()...))
}

// isSigmoid reports whether a value is a sigmoid or a hard one. Times a weight, another factor might overflow.
func isSigmoid(v *ir.Value) bool {
	for v.From(tf.Reshape, tf.ExpandDims) != nil {
		v = v.Producer().In(0)
	}
	if op := v.From(tf.RealDiv); op != nil {
		return op.In(0).From(tf.Relu6) != nil && tfbuild.Is(op.In(1), 6)
	}
	if op := v.From(tf.Mul); op != nil {
		x, factor := tfbuild.WithConstant(op)
		return factor != nil && x.From(tf.Relu6) != nil && tfbuild.Near(factor, 1.0/6)
	}
	return v.From(tf.Sigmoid) != nil
}
