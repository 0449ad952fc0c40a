package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var legacyRules = rules{
	tf.BatchNormWithGlobalNormalization: pairwise(func(e expansion, x, mean *ir.Value) *ir.Value {
		gain := e.do(tf.Rsqrt, e.add(e.in(2), e.op.Float("variance_epsilon")))
		if e.op.Bool("scale_after_normalization") {
			gain = e.mul(gain, e.in(4))
		}
		return e.add(e.mul(x, gain), e.sub(e.in(3), e.mul(mean, gain)))
	}),
	tf.FusedPadConv2D:          mapping(paddedConv),
	tf.FusedResizeAndPadConv2D: mapping(func(e expansion, x *ir.Value) *ir.Value { return paddedConv(e, resizedForConv(e, x)) }),
	tf.QuantizeAndDequantize: mapping(func(e expansion, x *ir.Value) *ir.Value {
		low, high := e.like(x, e.op.Float("input_min")), e.like(x, e.op.Float("input_max"))
		return e.Make(tf.QuantizeAndDequantizeV2, e.attrs("signed_input", "num_bits", "range_given"), x, low, high)
	}),
	tf.DataFormatVecPermute: mapping(func(e expansion, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() == 1 || x.Rank() == 2 && static(x, 1) == 2, "%s is neither a vector nor a list of pairs", x.Type().Describe())
		return e.gather(x, e.int32s(tf.FormatOrder(e.op, static(x, 0))...), 0, 0)
	}),
	tf.AccumulateNV2:           one(func(e expansion) *ir.Value { return e.Make(tf.AddN, nil, e.op.Operands()...) }),
	tf.ParallelConcat:          one(func(e expansion) *ir.Value { return e.concat(0, e.op.Operands()...) }),
	tf.ScatterNdNonAliasingAdd: alias(tf.TensorScatterAdd),
	tf.SparseMatMul: pairwise(func(e expansion, a, b *ir.Value) *ir.Value {
		return e.Make(tf.MatMul, e.attrs("transpose_a", "transpose_b"), e.cast(a, ir.F32), e.cast(b, ir.F32))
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
	return e.Make(tf.Conv2D, e.attrs("strides", "padding"), e.Make(tf.MirrorPad, e.attrs("mode"), x, e.in(-2)), e.in(-1))
}

func resizedForConv(e expansion, x *ir.Value) *ir.Value {
	aligned := e.op.Bool("resize_align_corners")
	if x.Elem() != ir.F64 {
		return e.cast(e.Make(tf.ResizeBilinear, ir.Attrs{"align_corners": aligned}, x, e.in(1)), x.Elem())
	}
	// ResizeBilinear would round the pixels to float32. Only their positions are.
	for i, size := range e.ints(1) {
		axis, given := i+1, static(x, i+1)
		scale := float32(given) / float32(size)
		if aligned && size > 1 {
			scale = float32(given-1) / float32(size-1)
		}
		position := e.mul(e.cast(e.iota(e.size(size)), ir.F32), float64(scale))
		pixels := func(at *ir.Value) *ir.Value { return e.gather(x, e.cast(e.clip(at, 0, given-1), ir.I32), axis, 0) }
		before, after := pixels(e.floor(position)), pixels(e.do(tf.Ceil, position))
		x = e.add(before, e.mul(e.sub(after, before), e.along(e.cast(e.sub(position, e.floor(position)), ir.F64), axis, 4)))
	}
	return x
}
