package fakequant

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var products = []*ir.Def{hlo.Convolution, hlo.DotGeneral}

// product recognizes a product of integers, with constants added, that these scales make real. It gives
// the product of the real numbers, plus what is left of the constants once they have made up for the zero point.
func (c composer) product(sums *ir.Value, scales []float64) *ir.Value {
	shape, bias := sums.Shape(), make([]float64, len(scales))
	for depth := 0; sums.From(products...) == nil; depth++ {
		op := sums.From(hlo.Add, hlo.Sub)
		if depth < maxDepth && widened(sums) {
			sums = sums.Producer().In(0)
			continue
		}
		if depth == maxDepth || op == nil {
			return nil
		}
		var terms []float64
		if sums, terms = c.withConstant(op); terms == nil {
			return nil
		}
		for i, term := range terms {
			if op.Is(hlo.Sub) {
				term = -term
			}
			bias[i] += term
		}
	}
	op := sums.Producer()
	data, offset := c.stepsOf(op.In(0))
	if data == nil || sums.Type().Width() < 32 {
		return nil
	}
	if excess := float64(data.ZeroPoints[0]) - offset; excess != 0 && !c.addProduct(bias, op, excess) {
		return nil
	}
	weights := c.secondFactor(op, scales, data.Scales[0])
	if weights == nil {
		return nil
	}
	y := c.MakeTyped(op.Def, ir.Tensor(ir.F32, shape...), op.Attrs, c.rounded(data), weights)
	if !slices.ContainsFunc(bias, func(x float64) bool { return x != 0 }) {
		return y
	}
	for i := range bias {
		bias[i] *= scales[i]
	}
	if axis, _ := channelAxes(op); axis >= 0 && along(bias, shape, axis) != nil {
		perChannel := dense.FromNumbers(ir.F32.DType(), along(bias, shape, axis), shape[axis])
		return c.Add(y, c.BroadcastInDim(c.ConstantOf(perChannel), shape, axis))
	}
	return c.Add(y, c.ConstantOf(dense.FromNumbers(ir.F32.DType(), bias, shape...)))
}

// addProduct adds what a product gives if its data is all one number. That needs constant weights.
func (c composer) addProduct(sums []float64, op *ir.Op, number float64) bool {
	typ, weights := op.In(0).Type(), c.constant(op.In(1), maxDepth)
	if weights == nil || number != float64(dense.Ints(dense.FromNumbers(typ.DType(), []float64{number}))[0]) {
		return false
	}
	splat := ir.Splat(typ, dense.FromNumbers(typ.DType(), []float64{number}))
	results, ok := c.env.Evaluator.Evaluate(op, []*ir.Constant{splat, weights})
	if ok {
		for i, x := range dense.Numbers[float64](results[0].Must()) {
			sums[i] += x
		}
	}
	return ok
}

// channelAxes returns the axis of a product's result along which its weights may have scales, and theirs.
func channelAxes(op *ir.Op) (ofResult, ofWeights int) {
	if op.Is(hlo.Convolution) {
		return hlo.ConvOf(op).OutputFeature, hlo.ConvOf(op).KernelOutput
	}
	if free := hlo.DotOf(op).RhsFree(op.In(1).Rank()); len(free) > 0 {
		return op.Out(0).Rank() - 1, free[len(free)-1]
	}
	return -1, -1
}

// secondFactor returns a product's second operand as real numbers, given the scales of the result and of the first.
func (c composer) secondFactor(op *ir.Op, scales []float64, first float64) *ir.Value {
	if other, offset := c.stepsOf(op.In(1)); other != nil {
		scale := along(scales, nil, -1)
		if scale == nil || offset != float64(other.ZeroPoints[0]) || !near(scale[0], first*other.Scales[0]) {
			return nil
		}
		return c.rounded(other)
	}
	ofResult, ofWeights := channelAxes(op)
	scales = along(scales, op.Out(0).Shape(), ofResult)
	for i := range scales {
		scales[i] /= first
	}
	return c.weights(c.numbers(op.In(1)), op.In(1).Shape(), ofWeights, scales)
}

// quantizedProduct joins a product with the dequantizing before it and the quantizing after it.
func quantizedProduct(r *ir.Rewriter, op *ir.Op) bool {
	product := op.In(0).From(products...)
	if product == nil || product.In(0).From(hlo.UniformDequantize) == nil ||
		product.In(1).From(hlo.UniformDequantize) == nil {
		return false
	}
	data, weights := product.In(0).Producer().In(0), product.In(1).Producer().In(0)
	r.Absorb(product)
	sameWidth := data.Type().Width() == weights.Type().Width()
	return data.Type().Quant().Axis < 0 && weights.Type().Quant().ZeroPoints[0] == 0 && sameWidth &&
		r.Replace(op, r.MakeTyped(product.Def, op.Out(0).Type(), product.Attrs, data, weights))
}
