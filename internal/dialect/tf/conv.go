package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Convolutions. A filter's axes are the spatial ones, then input channels, then output channels.
var (
	Conv2D = pure(ir.Def{
		Name:  "Conv2D",
		Doc:   "A 2-D convolution. A filter with fewer input channels than the image makes groups.",
		Ports: convPorts,
		Attrs: conv2DAttrs,
		Infer: inferConv,
		Flops: convFlops(resultOf(0), operandOf(1), true),
	})
	Conv3D = pure(ir.Def{
		Name:  "Conv3D",
		Doc:   "A 3-D convolution.",
		Ports: convPorts,
		Attrs: conv3DAttrs,
		Infer: inferConv,
		Flops: convFlops(resultOf(0), operandOf(1), true),
	})
	Conv = pure(ir.Def{
		Name:  "Conv",
		Doc:   "A convolution along 2 or 3 axes, after batch_dims axes of batch.",
		Ports: convPorts,
		Attrs: ir.Attrs{
			"data_format":       "CHANNELS_LAST",
			"dilations":         ir.List{},
			"explicit_paddings": ir.List{},
			"batch_dims":        1,
			"groups":            1,
		},
		Infer: withShape(inferGeneralConv),
		Flops: convFlops(resultOf(0), operandOf(1), true),
	})
	DepthwiseConv2dNative = pure(ir.Def{
		Name:  "DepthwiseConv2dNative",
		Doc:   "A 2-D convolution of each channel alone, with as many filters as the filter's last axis.",
		Ports: convPorts,
		Attrs: conv2DAttrs,
		Infer: inferDepthwise,
		Flops: convFlops(resultOf(0), operandOf(1), false),
	})
	Dilation2D = pure(ir.Def{
		Name:  "Dilation2D",
		Doc:   "The greatest sum of pixel and filter in each window, channel by channel.",
		Ports: convPorts,
		Infer: func(c *ir.Inference) {
			setWindowed(c, func(channels int) int { return ir.SameSize(channels, c.ShapeOfRank(1, 3)[2]) })
		},
	})
	ExtractImagePatches  = patches("ExtractImagePatches", "images", "Moves each window's pixels into the channels.")
	ExtractVolumePatches = patches("ExtractVolumePatches", "input", "Moves each window's voxels into the channels.")
)

// The gradients of convolutions. That of the input is also the transposed convolution.
var (
	Conv2DBackpropInput                = inputGradient("Conv2DBackpropInput", "int32", conv2DAttrs, true)
	Conv3DBackpropInputV2              = inputGradient("Conv3DBackpropInputV2", "Tshape", conv3DAttrs, true)
	DepthwiseConv2dNativeBackpropInput = inputGradient("DepthwiseConv2dNativeBackpropInput", "int32", conv2DAttrs,
		false)

	Conv2DBackpropFilter                = filterGradient("Conv2DBackpropFilter", conv2DAttrs, true)
	Conv3DBackpropFilterV2              = filterGradient("Conv3DBackpropFilterV2", conv3DAttrs, true)
	DepthwiseConv2dNativeBackpropFilter = filterGradient("DepthwiseConv2dNativeBackpropFilter", conv2DAttrs, false)
)

const convPorts = "input: T, filter: T -> output: T"

var (
	conv2DAttrs = ir.Attrs{
		"data_format":       "NHWC",
		"dilations":         ir.ListOf(1, 1, 1, 1),
		"explicit_paddings": ir.List{},
		"use_cudnn_on_gpu":  true,
	}
	conv3DAttrs = ir.Attrs{"data_format": "NDHWC", "dilations": ir.ListOf(1, 1, 1, 1, 1)}
)

// setWindowed gives every result an element for each position of the op's window on its first operand.
func setWindowed(c *ir.Inference, channelsOut func(channelsIn int) int) {
	w, ok := readWindow(c.Op, c.Ints)
	if !ok {
		c.Set(0, ir.DynamicShape(4)...) // Only 2-D pools take their window as operands.
		return
	}
	batch, spatial, channels := w.Split(c.ShapeOfRank(0, len(w.Strides)+2))
	for i := range c.Op.Results() {
		c.Set(i, w.Join(batch, w.Output(spatial), channelsOut(channels))...)
	}
}

func inferConv(c *ir.Inference) {
	setWindowed(c, func(channels int) int {
		filter := c.ShapeOfRank(1, len(c.Op.Ints("strides")))
		in, out := filter[len(filter)-2], filter[len(filter)-1]
		if channels >= 0 && in >= 0 {
			fits := in > 0 && channels >= in && channels%in == 0 && (out < 0 || out%(channels/in) == 0)
			diag.Require(fits,
				"an input of %d channels does not fit a filter from %d to %d channels", channels, in, out)
		}
		return out
	})
}

func inferGeneralConv(c *ir.Inference, shape []int) {
	w, batches, groups := WindowOf(c.Op), c.Op.Int("batch_dims"), c.Op.Int("groups")
	axes := len(w.Strides)
	fits := (axes == 2 || axes == 3) && batches >= 0 && len(shape) == batches+axes+1
	diag.Require(fits, "rank %d does not fit %d batch axes and %d strides", len(shape), batches, axes+2)
	_, spatial, channels := w.Split(slices.Concat([]int{1}, shape[batches:]))
	filter := c.ShapeOfRank(1, axes+2)
	diag.Require(groups > 0, "Conv cannot have %d groups", groups)
	ir.SameSize(quotient(channels, groups), filter[axes])
	quotient(filter[axes+1], groups)
	c.Set(0, slices.Concat(shape[:batches], w.Join(1, w.Output(spatial), filter[axes+1])[1:])...)
}

func inferDepthwise(c *ir.Inference) {
	filter := c.ShapeOfRank(1, 4)
	setWindowed(c, func(channels int) int { return times(ir.SameSize(channels, filter[2]), filter[3]) })
}

func patches(name, input, doc string) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: input + ": T -> patches: T",
		Infer: func(c *ir.Inference) {
			setWindowed(c, func(channels int) int { return times(channels, ir.Product(WindowOf(c.Op).Sizes...)) })
		},
	})
}

func inputGradient(name, sizes string, attrs ir.Attrs, mixes bool) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "The gradient of a convolution's input.",
		Ports:  "input_sizes: " + sizes + ", filter: T, out_backprop: T -> output: T",
		Attrs:  attrs,
		Static: []string{"input_sizes"},
		Infer:  inferInputGradient,
		Flops:  convFlops(operandOf(2), operandOf(1), mixes),
	})
}

func inferInputGradient(c *ir.Inference) {
	w := WindowOf(c.Op)
	rank := len(w.Strides) + 2
	batch, positions, _ := w.Split(c.ShapeOfRank(2, rank))
	c.ShapeOfRank(1, rank)
	spatial, channels := ir.DynamicShape(rank-2), ir.Dynamic
	if sizes, ok := sizesIn(c, 0); ok && len(sizes) == rank-2 {
		spatial, channels = sizes, c.ShapeOfRank(1, rank)[rank-2]
	} else if ok {
		var stated int
		stated, spatial, channels = w.Split(sizesOfLength(c, 0, rank))
		batch = ir.SameSize(batch, stated)
	}
	ir.SameShape(w.Output(spatial), positions)
	c.Set(0, w.Join(batch, spatial, channels)...)
}

func filterGradient(name string, attrs ir.Attrs, mixes bool) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "The gradient of a convolution's filter.",
		Ports:  "input: T, filter_sizes: int32, out_backprop: T -> output: T",
		Attrs:  attrs,
		Static: []string{"filter_sizes"},
		Flops:  convFlops(operandOf(2), resultOf(0), mixes),
		Infer: func(c *ir.Inference) {
			rank := len(c.Op.Ints("strides"))
			c.ShapeOfRank(0, rank)
			c.ShapeOfRank(2, rank)
			c.Set(0, sizesOfLength(c, 1, rank)...)
		},
	})
}

func operandOf(i int) func(*ir.Op) *ir.Value { return func(op *ir.Op) *ir.Value { return op.In(i) } }
func resultOf(i int) func(*ir.Op) *ir.Value  { return func(op *ir.Op) *ir.Value { return op.Out(i) } }

// convFlops counts a multiply-add for each element of the forward output and each tap, over all input
// channels if the op mixes them.
func convFlops(output, filter func(*ir.Op) *ir.Value, mixes bool) func(*ir.Op) int64 {
	return func(op *ir.Op) int64 {
		taps := filter(op).Shape()
		taps = taps[:len(taps)-1]
		if !mixes {
			taps = taps[:len(taps)-1]
		}
		return ir.ProductFlops(output(op).Shape(), taps...)
	}
}
