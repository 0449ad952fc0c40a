package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Pools. Padding never counts: it does not win a maximum, and an average is over the real elements.
var (
	MaxPool = pure(ir.Def{
		Name:  "MaxPool",
		Doc:   "The greatest element of each 2-D window, or of each run of channels.",
		Ports: "input: T -> output: T",
		Attrs: pool2DAttrs,
		Infer: inferMaxPool,
	})
	MaxPoolV2 = pure(ir.Def{
		Name:   "MaxPoolV2",
		Doc:    "MaxPool with its window as operands.",
		Ports:  "input: T, ksize: int32, strides: int32 -> output: T",
		Attrs:  pool2DAttrs,
		Static: []string{"ksize", "strides"},
		Infer:  inferPool,
	})
	MaxPoolWithArgmax = pure(ir.Def{
		Name:  "MaxPoolWithArgmax",
		Doc:   "MaxPool, with the flat index of each greatest element.",
		Ports: "input: T -> output: T, argmax: Targmax",
		Attrs: ir.Attrs{"Targmax": ir.I64, "include_batch_in_index": false},
		Infer: inferPool,
	})
	MaxPool3D = pure(ir.Def{
		Name:  "MaxPool3D",
		Doc:   "The greatest element of each 3-D window.",
		Ports: "input: T -> output: T",
		Attrs: pool3DAttrs,
		Infer: inferPool,
	})
	AvgPool = pure(ir.Def{
		Name:  "AvgPool",
		Doc:   "The mean of each 2-D window.",
		Ports: "value: T -> output: T",
		Attrs: pool2DAttrs,
		Infer: inferPool,
	})
	AvgPool3D = pure(ir.Def{
		Name:  "AvgPool3D",
		Doc:   "The mean of each 3-D window.",
		Ports: "input: T -> output: T",
		Attrs: pool3DAttrs,
		Infer: inferPool,
	})
)

// The gradients of pools.
var (
	MaxPoolGrad   = maxPoolGradient("MaxPoolGrad", pool2DAttrs)
	MaxPool3DGrad = maxPoolGradient("MaxPool3DGrad", pool3DAttrs)
	MaxPoolGradV2 = pure(ir.Def{
		Name:   "MaxPoolGradV2",
		Doc:    "The gradient of MaxPoolV2.",
		Ports:  "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> output: T",
		Attrs:  pool2DAttrs,
		Static: []string{"ksize", "strides"},
		Infer:  likeInput,
	})
	AvgPoolGrad   = avgPoolGradient("AvgPoolGrad", pool2DAttrs)
	AvgPool3DGrad = avgPoolGradient("AvgPool3DGrad", pool3DAttrs)
)

var (
	pool2DAttrs = ir.Attrs{"data_format": "NHWC", "explicit_paddings": ir.List{}}
	pool3DAttrs = ir.Attrs{"data_format": "NDHWC"}
)

func inferPool(c *ir.Inference) { setWindowed(c, func(channels int) int { return channels }) }

// ChannelWindow returns the number of channels that a MaxPool takes together. Where it is not 1, the op
// pools along no other axis and has no Window.
func ChannelWindow(op *ir.Op) int {
	format, sizes := FormatOf(op), op.Ints("ksize")
	if len(sizes) != 4 || sizes[format.ChannelAxis(4)] == 1 {
		return 1
	}
	run := sizes[format.ChannelAxis(4)]
	only := format.Join(1, []int{1, 1}, run)
	diag.Require(run > 0 && slices.Equal(sizes, only) && slices.Equal(op.Ints("strides"), only),
		"a pool across channels must span no other axis, and have a stride equal to its size")
	return run
}

func inferMaxPool(c *ir.Inference) {
	run := ChannelWindow(c.Op)
	if run == 1 {
		inferPool(c)
		return
	}
	shape, axis := c.ShapeOfRank(0, 4), FormatOf(c.Op).ChannelAxis(4)
	shape[axis] = quotient(shape[axis], run)
	c.Set(0, shape...)
}

func maxPoolGradient(name string, attrs ir.Attrs) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   "Sends each gradient to the first greatest element of its window.",
		Ports: "orig_input: T, orig_output: T, grad: T -> output: T",
		Attrs: attrs,
		Infer: likeInput,
	})
}

func avgPoolGradient(name string, attrs ir.Attrs) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "Shares each gradient among the elements of its window.",
		Ports:  "orig_input_shape: int32, grad: T -> output: T",
		Attrs:  attrs,
		Static: []string{"orig_input_shape"},
		Infer:  shapedBy(0),
	})
}
