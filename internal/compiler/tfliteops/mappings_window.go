package tfliteops

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Convolutions and pools.

// axisLetters names the spatial axes in options such as stride_h.
func axisLetters(count int) []string { return []string{"d", "h", "w"}[3-count:] }

// window returns the options of op's window, and its image with any explicit padding applied.
func (b builder) window(op *ir.Op, image, fill *ir.Value) (ir.Attrs, *ir.Value) {
	w := tf.WindowOf(op)
	known(!w.ChannelsFirst)
	attrs := ir.Attrs{"padding": w.Padding}
	for axis, letter := range axisLetters(len(w.Strides)) {
		attrs["stride_"+letter], attrs["dilation_"+letter+"_factor"] = w.Strides[axis], w.Dilations[axis]
	}
	attrs["filter_height"], attrs["filter_width"] = w.Sizes[0], w.Sizes[1]
	if w.Padding == "EXPLICIT" {
		attrs["padding"], image = "VALID", b.Pad(image, w.Join(0, w.Low, 0), w.Join(0, w.High, 0), fill)
	}
	return attrs, image
}

// windowAttrs is the inverse of window.
func windowAttrs(op *ir.Op, spatial int) ir.Attrs {
	var strides, dilations []int
	for _, letter := range axisLetters(spatial) {
		strides, dilations = append(strides, op.Int("stride_"+letter)), append(dilations, 1)
		if name := "dilation_" + letter + "_factor"; op.Attr(name) != nil {
			dilations[len(dilations)-1] = op.Int(name)
		}
	}
	whole := func(values ...int) ir.List { return ir.ListOf(tf.Format{}.Join(1, values, 1)...) }
	attrs := ir.Attrs{"padding": op.Str("padding"), "strides": whole(strides...)}
	if op.Attr("filter_height") != nil {
		return attrs.With("ksize", whole(op.Int("filter_height"), op.Int("filter_width")))
	}
	return attrs.With("dilations", whole(dilations...))
}

func (b builder) zeroBias(op *ir.Op) *ir.Value {
	return b.Zeros(ir.Tensor(op.Out(0).Elem(), staticDim(op.Out(0), -1)))
}

func (b builder) biased(x, bias *ir.Value) *ir.Value {
	if tfl.Absent(bias) {
		return x
	}
	return b.Add(x, bias)
}

func chooseConv(b builder, op *ir.Op) *ir.Value {
	attrs, x := b.window(op, op.In(0), nil)
	return b.builtin(tfl.Conv2D, op, attrs, x, b.Transpose(op.In(1), 3, 0, 1, 2), b.zeroBias(op))[0]
}

func liftConv(b builder, op *ir.Op) *ir.Value {
	return b.biased(b.Op(tf.Conv2D, windowAttrs(op, 2), op.In(0), b.Transpose(op.In(1), 1, 2, 3, 0)), op.In(2))
}

func chooseDepthwise(b builder, op *ir.Op) *ir.Value {
	attrs, x := b.window(op, op.In(0), nil)
	shape := staticShape(op.In(1))
	filter := b.ReshapeTo(op.In(1), 1, shape[0], shape[1], shape[2]*shape[3])
	return b.builtin(tfl.DepthwiseConv2D, op, attrs.With("depth_multiplier", shape[3]), x, filter, b.zeroBias(op))[0]
}

func liftDepthwise(b builder, op *ir.Op) *ir.Value {
	x, shape, multiplier := op.In(0), staticShape(op.In(1)), op.Int("depth_multiplier")
	diag.Require(len(shape) == 4, "the filter is %s, where rank 4 is expected", op.In(1).Type().Describe())
	if x.Rank() == 4 && x.Dim(3) > 0 {
		multiplier = shape[3] / x.Dim(3) // The kernel ignores the option, and some files have it wrong.
	}
	diag.Require(multiplier > 0, "the filter has fewer channels than the input")
	filter := b.ReshapeTo(op.In(1), shape[1], shape[2], shape[3]/multiplier, multiplier)
	return b.biased(b.Op(tf.DepthwiseConv2dNative, windowAttrs(op, 2), x, filter), op.In(2))
}

// outputShape returns the whole shape of a transposed convolution's result.
func (b builder) outputShape(op *ir.Op) *ir.Value {
	spatial := len(op.Ints("strides")) - 2
	ungrouped := staticDim(op.Out(0), -1) == staticDim(op.In(1), spatial)
	diag.Require(ungrouped, "TFLite has no transposed convolution in groups")
	if op.In(0).Type().Count() != spatial {
		return b.int32(op.In(0))
	}
	return b.Concat(0, b.ShapeVector(b.Dim(op.In(2), 0)), b.int32(op.In(0)), b.ShapeVector(b.Dim(op.In(1), spatial)))
}

func chooseTransposeConv(b builder, op *ir.Op) *ir.Value {
	w := tf.WindowOf(op)
	only(w.Padding != "EXPLICIT" && w.Dilations[0] == 1 && w.Dilations[1] == 1)
	attrs, x := b.window(op, op.In(2), nil)
	shape := b.outputShape(op)
	filter := b.Transpose(op.In(1), 2, 0, 1, 3)
	return b.builtin(tfl.TransposeConv, op, attrs, shape, filter, x, tfl.None(b.IR()))[0]
}

func liftTransposeConv(b builder, op *ir.Op) *ir.Value {
	filter := b.Transpose(op.In(1), 1, 2, 0, 3)
	return b.biased(b.Op(tf.Conv2DBackpropInput, windowAttrs(op, 2), op.In(0), filter, op.In(2)), op.In(3))
}

func chooseConv3D(b builder, op *ir.Op) *ir.Value {
	attrs, x := b.window(op, op.In(0), nil)
	diag.Require(staticDim(x, 4) == staticDim(op.In(1), 3), "TFLite has no 3-D convolution in groups")
	return b.builtin(tfl.Conv3D, op, attrs, x, op.In(1), tfl.None(b.IR()))[0]
}

func liftConv3D(b builder, op *ir.Op) *ir.Value {
	return b.biased(b.Op(tf.Conv3D, windowAttrs(op, 3), op.In(0), op.In(1)), op.In(2))
}

func chooseConv3DTranspose(b builder, op *ir.Op) *ir.Value {
	attrs, x := b.window(op, op.In(2), nil)
	return b.builtin(tfl.Conv3DTranspose, op, attrs, b.outputShape(op), op.In(1), x, tfl.None(b.IR()))[0]
}

func liftConv3DTranspose(b builder, op *ir.Op) *ir.Value {
	return b.biased(b.Op(tf.Conv3DBackpropInputV2, windowAttrs(op, 3), op.Operands()[:3]), op.In(3))
}

func choosePool(def *ir.Def) recipe {
	return func(b builder, op *ir.Op) []*ir.Value {
		only(!op.Is(tf.MaxPool) || tf.ChannelWindow(op) == 1)
		var fill *ir.Value // Zeros do for an input that has nothing below them.
		if x := op.In(0); x.From(tf.Relu, tf.Relu6, tfl.Relu, tfl.Relu6) == nil && x.Type().IsFloat() {
			fill = b.Scalar(x.Elem(), math.Inf(-1))
		}
		attrs, x := b.window(op, op.In(0), fill)
		return b.builtin(def, op, attrs, x)
	}
}

func liftPool(def *ir.Def) recipe {
	return func(b builder, op *ir.Op) []*ir.Value { return b.Results(def, windowAttrs(op, 2), op.In(0)) }
}

func liftL2Pool(b builder, op *ir.Op) *ir.Value {
	return b.Sqrt(b.Op(tf.AvgPool, windowAttrs(op, 2), b.Op(tf.Square, op.In(0))))
}
