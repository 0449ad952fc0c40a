package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var legacyRules = rules{
	tf.BatchNormWithGlobalNormalization: pairwise(func(e expansion, x, mean *ir.Value) *ir.Value {
		gain := e.Op(tf.Rsqrt, e.Add(e.in(2), e.op.Float("variance_epsilon")))
		if e.op.Bool("scale_after_normalization") {
			gain = e.Mul(gain, e.in(4))
		}
		return e.Add(e.Mul(x, gain), e.Sub(e.in(3), e.Mul(mean, gain)))
	}),
	tf.FusedPadConv2D: mapping(paddedConv),
	tf.FusedResizeAndPadConv2D: mapping(func(e expansion, x *ir.Value) *ir.Value {
		return paddedConv(e, resizedForConv(e, x))
	}),
	tf.QuantizeAndDequantize: mapping(func(e expansion, x *ir.Value) *ir.Value {
		low, high := e.ScalarLike(x, e.op.Float("input_min")), e.ScalarLike(x, e.op.Float("input_max"))
		return e.Make(tf.QuantizeAndDequantizeV2, e.attrs("signed_input", "num_bits", "range_given"), x, low, high)
	}),
	tf.DataFormatVecPermute: mapping(func(e expansion, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() == 1 || x.Rank() == 2 && static(x, 1) == 2,
			"%s is neither a vector nor a list of pairs", x.Type().Describe())
		return e.Gather(x, e.Int32s(tf.FormatOrder(e.op, static(x, 0))...), 0)
	}),
	tf.AccumulateNV2:           one(func(e expansion) *ir.Value { return e.Make(tf.AddN, nil, e.op.Operands()...) }),
	tf.ParallelConcat:          one(func(e expansion) *ir.Value { return e.Concat(0, e.op.Operands()...) }),
	tf.ScatterNdNonAliasingAdd: alias(tf.TensorScatterAdd),
	tf.SparseMatMul: pairwise(func(e expansion, a, b *ir.Value) *ir.Value {
		return e.Make(tf.MatMul, e.attrs("transpose_a", "transpose_b"), e.Cast(a, ir.F32), e.Cast(b, ir.F32))
	}),
}

// attrs returns some of the op's attributes.
func (e expansion) attrs(names ...string) ir.Attrs {
	attrs := ir.Attrs{}
	for _, name := range names {
		diag.Require(e.op.Attr(name) != nil, "%s lacks the attribute %q", e.op.Def.ShortName(), name)
		attrs[name] = e.op.Attr(name)
	}
	return attrs
}

func paddedConv(e expansion, x *ir.Value) *ir.Value {
	padded := e.Make(tf.MirrorPad, e.attrs("mode"), x, e.in(-2))
	return e.Make(tf.Conv2D, e.attrs("strides", "padding"), padded, e.in(-1))
}

func resizedForConv(e expansion, x *ir.Value) *ir.Value {
	aligned := e.op.Bool("resize_align_corners")
	if x.Elem() != ir.F64 {
		return e.Cast(e.Make(tf.ResizeBilinear, ir.Attrs{"align_corners": aligned}, x, e.in(1)), x.Elem())
	}
	// ResizeBilinear would round the pixels to float32. Only their positions are.
	for i, size := range e.ints(1) {
		axis, given := i+1, static(x, i+1)
		scale := float32(given) / float32(size)
		if aligned && size > 1 {
			scale = float32(given-1) / float32(size-1)
		}
		position := e.Mul(e.Cast(e.Iota(e.Fixed(size)), ir.F32), float64(scale))
		pixels := func(at *ir.Value) *ir.Value { return e.Gather(x, e.Cast(e.clip(at, 0, given-1), ir.I32), axis) }
		before, after := pixels(e.Floor(position)), pixels(e.Op(tf.Ceil, position))
		change := e.Sub(after, before)
		fraction := e.Cast(e.Sub(position, e.Floor(position)), ir.F64)
		x = e.Add(before, e.Mul(change, e.Along(fraction, axis, 4)))
	}
	return x
}
