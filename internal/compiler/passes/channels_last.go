package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ChannelsLast is not optional, since TFLite has no other layout. SinkTransposes then cancels most of
// the transposes that it adds.
var ChannelsLast = &ir.Pass{
	Name: "channels-last", Aliases: []string{"tf-layout-assignment"},
	Doc: "Puts NCHW convolutions, pools and their like between transposes, as NHWC.",
	Patterns: []ir.Pattern{pattern("channels-last", channelsLast,
		tf.Conv2D, tf.Conv3D, tf.DepthwiseConv2dNative, tf.Conv2DBackpropInput, tf.Conv3DBackpropInputV2,
		tf.MaxPool, tf.MaxPool3D, tf.AvgPool, tf.AvgPool3D, tf.BiasAdd, tf.SpaceToDepth, tf.DepthToSpace)},
}

func channelsLast(r *ir.Rewriter, op *ir.Op) bool {
	image, operands := 0, slices.Clone(op.Operands())
	if tf.HasOperand(op, "out_backprop") {
		image = 2
	}
	rank := operands[image].Rank()
	if !tf.FormatOf(op).ChannelsFirst || rank < 2 {
		return false
	}
	toLast := slices.Concat([]int{0}, dense.Iota(rank)[2:], []int{1})
	attrs := op.Attrs.With("data_format", "NHWC")
	if len(op.Str("data_format")) == len("NCDHW") {
		attrs["data_format"] = "NDHWC"
	}
	for _, name := range []string{"strides", "dilations", "ksize"} {
		if op.Attrs[name] != nil {
			attrs[name] = ir.ListOf(dense.Pick(op.Ints(name), toLast)...)
		}
	}
	if op.Attr("padding") == "EXPLICIT" {
		low, high := tf.Pairs(op.Ints("explicit_paddings"))
		attrs["explicit_paddings"] = ir.ListOf(interleave(dense.Pick(low, toLast), dense.Pick(high, toLast))...)
	}
	if image != 0 && operands[0].Type().Count() != rank-2 {
		order := tf.Int32s(r.Builder, toLast...)
		operands[0] = r.Make(tf.GatherV2, nil, operands[0], order, tf.Scalar(r.Builder, ir.I32, 0))
	}
	operands[image] = transpose(r, operands[image], toLast)
	y := r.MakeTyped(op.Def, permuted(op.Out(0).Type(), toLast), attrs, operands...)
	return r.Replace(op, transpose(r, y, dense.Inverse(toLast)))
}

func permuted(t *ir.Type, permutation []int) *ir.Type {
	if !t.Ranked() {
		return t
	}
	return t.WithShape(dense.Pick(t.Shape(), permutation)...)
}
