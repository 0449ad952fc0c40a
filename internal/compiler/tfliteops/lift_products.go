package tfliteops

import (
	"fmt"
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Quantized convolutions and matrix products sum exactly, in int32. Then come the bias, one float32
// multiplication, and rounding half to even, so every device gives the same integers.

// product is such an op, with the places of its operands. It has no bias if that place is -1.
type product struct {
	quantizedOp
	data, weights, bias int
}

var productOperands = map[*ir.Def][3]int{
	tfl.Conv2D: {0, 1, 2}, tfl.DepthwiseConv2D: {0, 1, 2}, tfl.FullyConnected: {0, 1, 2},
	tfl.TransposeConv: {2, 1, 3}, tfl.BatchMatMul: {0, 1, -1},
}

// clamps gives the limits of the activations that are nothing else.
var clamps = map[string][2]float64{
	"NONE":         {math.Inf(-1), math.Inf(1)},
	"RELU":         {0, math.Inf(1)},
	"RELU6":        {0, 6},
	"RELU_N1_TO_1": {-1, 1},
}

func (q quantizedOp) asProduct() (product, bool) {
	places, ok := productOperands[q.Def]
	p := product{q, places[0], places[1], places[2]}
	if !ok || q.in[p.weights] == nil {
		return p, false
	}
	data, weights := q.in[p.data], q.in[p.weights]
	if data == nil {
		hasHybridKernel := q.Is(tfl.Conv2D, tfl.FullyConnected, tfl.BatchMatMul)
		return p, q.out[0] == nil && hasHybridKernel && weights.Storage.Width() <= 8
	}
	narrow := data.Storage.Width() <= 16 && weights.Storage.Width() <= 8
	return p, onlyClamps(q.Op) && q.out[0] != nil && data.Axis < 0 && narrow
}

func (p product) lift() *ir.Value {
	var bias *ir.Value
	if p.bias >= 0 && !tfl.Absent(p.In(p.bias)) {
		bias = p.In(p.bias)
		p.SetIn(p.bias, tfl.None(p.IR()))
	}
	p.SetIn(p.weights, p.centredWeights())
	p.Out(0).SetType(p.Out(0).Type().WithElem(ir.I32))
	data := p.in[p.data]
	if data == nil {
		return p.hybrid(bias)
	}
	var sums *ir.Value
	if x := p.centred(data, p.In(p.data)); data.Storage.Width() > 8 {
		// Sums of 16-bit data could overflow, where those of its two bytes cannot.
		high := p.Cast(p.builder.Op(tf.Floor, p.Mul(p.Cast(x, ir.F32), 1.0/256)), ir.I32)
		low := p.Cast(p.Cast(x, ir.U8), ir.I32)
		sums = p.Add(p.Mul(p.Cast(p.sums(high), ir.F32), 256), p.Cast(p.sums(low), ir.F32))
	} else {
		sums = p.sums(x)
	}
	if bias != nil {
		sums = p.Add(sums, p.Cast(bias, sums.Elem()))
	}
	steps := p.Mul(p.Cast(sums, ir.F32), p.weightScales(float32(data.Scales[0]), float32(p.out[0].Scales[0])))
	return p.rounded(p.out[0], steps, activationOf(p.Op))
}

// sums returns the op's product of int32 data with its centred weights.
func (p product) sums(data *ir.Value) *ir.Value {
	p.SetIn(p.data, data)
	return liftingOf(p.Op)(p.builder, p.Op)[0]
}

// weightScales returns, for each output channel, the scale of its weights times a factor and over a divisor.
func (p product) weightScales(factor, divisor float32) *ir.Value {
	var scales []float32
	for _, scale := range p.in[p.weights].Scales {
		scales = append(scales, factor*float32(scale)/divisor)
	}
	return p.Tensor(dense.Vector(scales...))
}

// centredWeights keeps constant weights narrow, so that a device can see that they are.
func (p product) centredWeights() *ir.Value {
	q, weights := p.in[p.weights], p.In(p.weights)
	if c := weights.Constant(); c != nil && q.Axis < 0 && !symmetric(q) {
		zero := int16(q.ZeroPoints[0])
		widened := c.Type().WithElem(ir.I16)
		name := fmt.Sprint("less ", zero)
		return p.Cast(p.Const(ir.Recipe(widened, name, func(in []*tensor.Tensor) *tensor.Tensor {
			values := dense.Numbers[int16](in[0])
			centred := make([]int16, len(values))
			for i, value := range values {
				centred[i] = value - zero
			}
			return dense.Of(centred, in[0].Shape()...)
		}, c)), ir.I32)
	}
	return p.centred(q, weights)
}

// hybrid quantizes float data as the op runs: each row of a matrix by itself, and each image.
func (p product) hybrid(bias *ir.Value) *ir.Value {
	x, axes := p.In(p.data), []int{-1}
	asymmetric := p.Attr("asymmetric_quantize_inputs") == true
	switch {
	case p.Is(tfl.Conv2D):
		axes, asymmetric = []int{1, 2, 3}, p.in[p.weights].Axis >= 0
	case p.Is(tfl.BatchMatMul) && p.Bool("adj_x"):
		x = p.Transpose(x, append(dense.Iota(tfbuild.Rank(x)-2), x.Rank()-1, x.Rank()-2)...)
		p.SetAttr("adj_x", false)
	case p.Is(tfl.FullyConnected) && !p.Bool("keep_num_dims"):
		x = p.ReshapeTo(x, -1, staticDim(p.In(p.weights), 1))
	}
	var sums, scale *ir.Value
	if asymmetric {
		sums, scale = p.asymmetricSums(x, axes)
	} else {
		scale = p.Div(p.Reduce(tf.Max, p.builder.Op(tf.Abs, x), true, axes...), math.MaxInt8)
		sums = p.sums(p.bytes(p.Mul(x, p.inverse(scale))))
	}
	y := p.Mul(p.Mul(p.Cast(sums, ir.F32), scale), p.weightScales(1, 1))
	if bias != nil {
		y = p.Add(y, bias)
	}
	return p.activate(activationOf(p.Op), y)
}

func (p product) asymmetricSums(x *ir.Value, axes []int) (sums, scale *ir.Value) {
	low := p.builder.Op(tf.Minimum, p.Reduce(tf.Min, x, true, axes...), 0)
	scale = p.Div(p.Sub(p.builder.Op(tf.Maximum, p.Reduce(tf.Max, x, true, axes...), 0), low), math.MaxUint8)
	inverse := p.inverse(scale)
	zero := p.bytes(p.Sub(math.MinInt8, p.Mul(low, inverse)))
	stored := p.bytes(p.Add(p.Mul(x, inverse), p.Cast(zero, ir.F32)))
	cast := p.In(p.weights).From(tf.Cast)
	constantMatrix := cast != nil && cast.In(0).Constant() != nil && cast.In(0).Rank() == 2
	if p.Is(tfl.FullyConnected) && constantMatrix {
		// Data that stays within a byte suits the fastest instructions.
		return p.Sub(p.sums(stored), p.Mul(zero, p.Const(cast.In(0).Constant().RowSums()))), scale
	}
	return p.sums(p.Sub(stored, zero)), scale
}

// inverse gives 0 for the scale of data that is all zeros.
func (b builder) inverse(scale *ir.Value) *ir.Value {
	return b.Select(b.Op(tf.Greater, scale, 0), b.Div(1, scale), 0)
}

// bytes rounds to int32 within the range of int8.
func (b builder) bytes(x *ir.Value) *ir.Value {
	return b.Cast(b.Op(tf.Rint, b.Clamp(x, math.MinInt8, math.MaxInt8)), ir.I32)
}
