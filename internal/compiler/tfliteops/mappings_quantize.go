package tfliteops

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// chooseQuantizedPair rounds through a tensor of bytes, which delegates understand better than FAKE_QUANT.
func chooseQuantizedPair(b builder, op *ir.Op) *ir.Value {
	low, high := float32(op.Float("min")), float32(op.Float("max"))
	only(op.Int("num_bits") == 8 && low < high)
	x, first := op.In(0), 0
	if op.Bool("narrow_range") {
		first = 1
	}
	scale, zero := Nudged(low, high, first)
	if first > 0 {
		x = b.Max(x, float64(float32(int64(first)-zero)*scale))
	}
	bytes := op.In(0).Type().WithElem(ir.Quantized(ir.Quant{
		Storage: ir.U8, Expressed: ir.F32, Max: math.MaxUint8, Axis: -1,
		Scales: []float64{float64(scale)}, ZeroPoints: []int64{zero},
	}))
	return b.builtin(tfl.Dequantize, op, nil, b.MakeTyped(tfl.Quantize, bytes, ir.Attrs{"qtype": bytes}, x))[0]
}

// Nudged returns the scale and the zero point with which FakeQuant spreads a range over the bytes from first to 255.
func Nudged(low, high float32, first int) (scale float32, zero int64) {
	scale = (high - low) / float32(math.MaxUint8-first)
	return scale, int64(math.Round(float64(min(max(float32(first)-low/scale, float32(first)), math.MaxUint8))))
}

// liftQuantize gives the stored integers, which stand for a quantized tensor in tf.
func liftQuantize(b builder, op *ir.Op) *ir.Value {
	q, x := op.Out(0).Type().Quant(), op.In(0)
	diag.Require(q != nil, "its result has no scale")
	scales, zeros := perChannel(b, q, tensor.Float32, q.Scales, x), perChannel(b, q, tensor.Float32, q.ZeroPoints, x)
	steps := b.Div(x, scales)
	rounded := b.RoundAway(steps)
	return b.Cast(b.Clamp(b.Add(rounded, zeros), int(q.Min), int(q.Max)), storedAs(op.Out(0).Type()).Elem())
}

func liftDequantize(b builder, op *ir.Op) *ir.Value {
	stated, _ := op.Attr(statedType).(*ir.Type)
	if stated == nil || stated.Quant() == nil {
		return b.Cast(op.In(0), ir.F32)
	}
	return b.dequantized(stated.Quant(), op.In(0))
}

// statedType is the attribute that keeps the type of a Dequantize's operand while that is being lifted.
const statedType = "lathe.operand_type"

// storedAs returns the type with its quantized or packed elements as the integers that hold them.
func storedAs(t *ir.Type) *ir.Type {
	if t.Kind() != ir.TensorKind || t.DType() == 0 {
		return t
	}
	return t.WithElem(ir.ElemOf(t.DType()))
}
