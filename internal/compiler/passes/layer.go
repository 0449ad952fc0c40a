package passes

import (
	"maps"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// weightAxes gives, counting from the end, which axes of an op's weights meet the channels of its input
// and give those of its result. The weights are always the second operand.
type weightAxes struct{ in, out int }

var linearOps = map[*ir.Def]weightAxes{
	tf.Conv2D: {-2, -1}, tf.Conv3D: {-2, -1}, tf.DepthwiseConv2dNative: {-2, -1},
	tf.Conv2DBackpropInput: {-1, -2}, tf.Conv3DBackpropInputV2: {-1, -2},
	tf.MatMul: {-2, -1}, tf.BatchMatMul: {-2, -1}, tf.BatchMatMulV2: {-2, -1},
}

var linearDefs = slices.Collect(maps.Keys(linearOps))

func isMatMul(op *ir.Op) bool { return op.Is(tf.MatMul, tf.BatchMatMul, tf.BatchMatMulV2) }

func weightAxesOf(op *ir.Op) weightAxes {
	axes := linearOps[op.Def]
	if isMatMul(op) {
		if _, transposed := tf.Transposed(op); transposed {
			axes.in, axes.out = axes.out, axes.in
		}
	}
	return axes
}

// layer is a float32 convolution or matrix product with its channels last, and perhaps a constant bias
// and a reshape after it. Each part has one reader.
type layer struct {
	product, biasAdd, view *ir.Op
	channels               int
}

// layerOf returns the layer that gives v.
func layerOf(v *ir.Value) (l layer, ok bool) {
	if l.view = tfbuild.Sole(v, tfbuild.Views...); l.view != nil {
		v = l.view.In(0)
	}
	if l.biasAdd = tfbuild.Sole(v, tf.BiasAdd); l.biasAdd != nil {
		if l.biasAdd.In(1).Constant() == nil || tf.FormatOf(l.biasAdd).ChannelsFirst {
			return l, false
		}
		v = l.biasAdd.In(0)
	}
	l.product = tfbuild.Sole(v, linearDefs...)
	if l.product == nil || v.Elem() != ir.F32 || v.Rank() < 2 || tf.FormatOf(l.product).ChannelsFirst {
		return l, false
	}
	l.channels = v.Dim(-1)
	return l, l.channels > 0
}

// bias returns a copy of the layer's bias, which is zero if it has none.
func (l layer) bias() []float32 {
	if l.biasAdd == nil {
		return make([]float32, l.channels)
	}
	return dense.Numbers[float32](l.biasAdd.In(1).Constant().Must())
}

// viewed gives a value in the product's shape the layer's.
func (l layer) viewed(r *ir.Rewriter, v *ir.Value) *ir.Value {
	if l.view == nil {
		return v
	}
	return redo(r, l.view, 0, v)
}

// scaledWeights returns a product's weights with the slices along an axis multiplied by factors, or nil.
// Large weights that another kind of op also reads are left alone, since the model would hold them twice.
func scaledWeights(product *ir.Op, axis int, factors []float32) *ir.Constant {
	value := product.In(1)
	weights := value.Constant()
	readByOther := func(use ir.Use) bool { return use.Op.Def != product.Def }
	if weights == nil || !weights.Small() && slices.ContainsFunc(value.Uses(), readByOther) {
		return nil
	}
	if !weights.Small() && weights.Root().Encoding() != nil {
		return nil // A device would lose their stored form.
	}
	shape := value.Shape()
	if product.Is(tf.DepthwiseConv2dNative) && axis == -1 {
		shape = []int{shape[0], shape[1], shape[2] * shape[3]}
	}
	if axis += len(shape); shape[axis] != len(factors) {
		return nil // A grouped convolution.
	}
	if spoilsExactSums(weights, factors) {
		return nil
	}
	return weights.Reshape(shape...).Scale(axis, factors).As(weights.Type())
}

// spoilsExactSums reports whether weights count, as the ones of a box filter do, and would no longer once
// they are scaled. Nine ninths do not add up to 1, which an erosion by conv(mask)/9 == 1 relies on.
// Factors that differ by channel are learnt ones, and cost no look at the weights.
func spoilsExactSums(weights *ir.Constant, factors []float32) bool {
	fraction, _ := math.Frexp(float64(factors[0]))
	if math.Abs(fraction) == 0.5 || slices.Min(factors) != slices.Max(factors) {
		return false
	}
	const finestStep = 1.0 / 256
	isInexact := func(weight float32) bool { return math.Mod(float64(weight), finestStep) != 0 }
	return !slices.ContainsFunc(dense.Values[float32](weights.Must()), isInexact)
}

// perChannel returns a constant's value for each of count channels, or nil if it has no such thing.
// The channels are the last axis of a shape to which the constant broadcasts, or several last axes.
func perChannel(constant *ir.Constant, shape []int, count int) []float32 {
	first, covered := len(shape), 1
	for first > 0 && covered < count && shape[first-1] > 0 {
		first--
		covered *= shape[first]
	}
	own := constant.Type().Shape()
	own = append(slices.Repeat([]int{1}, len(shape)-len(own)), own...)
	if constant.Type().Count() == 1 {
		return slices.Repeat(dense.Numbers[float32](constant.Must()), count)
	}
	if covered != count || !allEqual(own[:first], 1) {
		return nil
	}
	strides := dense.Strides(own[first:])
	for i, size := range own[first:] {
		if size == 1 {
			strides[i] = 0
		}
	}
	return dense.Values[float32](dense.Strided(constant.Must(), 0, shape[first:], strides))
}
