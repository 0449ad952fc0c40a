package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Convolution is the one op of convolutions: plain, grouped, dilated and transposed.
var Convolution = define(ir.Def{
	Name:  "convolution",
	Doc:   "Correlates windows of lhs with the kernel rhs.",
	Ports: "lhs, rhs -> result",
	Attrs: ir.Attrs{"feature_group_count": 1, "batch_group_count": 1},
	Infer: ranked(inferConvolution),
	Flops: func(op *ir.Op) int64 {
		conv := ConvOf(op)
		return ir.ProductFlops(op.Out(0).Shape(), append(conv.Sizes, op.In(1).Dim(conv.KernelInput))...)
	},
})

// ConvLayout specifies what each axis of a convolution's input, kernel and output is.
type ConvLayout struct {
	InputBatch, InputFeature   int
	InputSpatial               []int
	KernelInput, KernelOutput  int
	KernelSpatial              []int
	OutputBatch, OutputFeature int
	OutputSpatial              []int
}

// ChannelsLast returns the layout NHWC, HWIO, NHWC for any number of spatial axes.
func ChannelsLast(spatial int) ConvLayout {
	axes := dense.Iota(spatial + 1)
	return ConvLayout{
		InputFeature: spatial + 1, InputSpatial: axes[1:],
		KernelInput: spatial, KernelOutput: spatial + 1, KernelSpatial: axes[:spatial:spatial],
		OutputFeature: spatial + 1, OutputSpatial: axes[1:],
	}
}

// InputOrder returns the permutation that brings the input to NHWC.
func (l ConvLayout) InputOrder() []int {
	return slices.Concat([]int{l.InputBatch}, l.InputSpatial, []int{l.InputFeature})
}

// KernelOrder returns the permutation that brings the kernel to HWIO.
func (l ConvLayout) KernelOrder() []int {
	return slices.Concat(l.KernelSpatial, []int{l.KernelInput, l.KernelOutput})
}

// OutputOrder returns the permutation that brings the output to NHWC.
func (l ConvLayout) OutputOrder() []int {
	return slices.Concat([]int{l.OutputBatch}, l.OutputSpatial, []int{l.OutputFeature})
}

func (l *ConvLayout) fields() fields {
	return fields{
		"input_batch_dimension":           &l.InputBatch,
		"input_feature_dimension":         &l.InputFeature,
		"input_spatial_dimensions":        &l.InputSpatial,
		"kernel_input_feature_dimension":  &l.KernelInput,
		"kernel_output_feature_dimension": &l.KernelOutput,
		"kernel_spatial_dimensions":       &l.KernelSpatial,
		"output_batch_dimension":          &l.OutputBatch,
		"output_feature_dimension":        &l.OutputFeature,
		"output_spatial_dimensions":       &l.OutputSpatial,
	}
}

// Conv is all the attributes of a convolution.
type Conv struct {
	ConvLayout
	Window
	Reversed []bool // Along which spatial axes the kernel is flipped.
	// Group g computes the g-th run of output features from the g-th run of input features, or of the
	// batch. To a Builder, 0 means 1.
	FeatureGroups, BatchGroups int
}

// ConvOf returns the attributes of a convolution, with every list filled.
func ConvOf(op *ir.Op) Conv {
	conv := Conv{FeatureGroups: op.Int("feature_group_count"), BatchGroups: op.Int("batch_group_count")}
	conv.fields().read(op, "dimension_numbers")
	rank := op.In(0).Rank()
	for _, order := range [][]int{conv.InputOrder(), conv.KernelOrder(), conv.OutputOrder()} {
		fits := len(OtherAxes(rank, order)) == 0 && op.In(1).Rank() == rank
		diag.Require(fits, "the dimension numbers do not fit operands of rank %d and %d", rank, op.In(1).Rank())
	}
	conv.Window = readWindow(op, dense.Pick(op.In(1).Shape(), conv.KernelSpatial), "lhs_dilation", "rhs_dilation")
	conv.Reversed = make([]bool, rank-2)
	if op.Attr("window_reversal") != nil {
		copy(conv.Reversed, ir.ListAttr[bool](op, "window_reversal"))
	}
	return conv
}

func inferConvolution(c *ir.Inference) {
	input, kernel, conv := c.Op.In(0).Shape(), c.Op.In(1).Shape(), ConvOf(c.Op)
	diag.Require(min(conv.FeatureGroups, conv.BatchGroups) == 1, "group counts must be positive, and one of them 1")
	perGroup := func(size, groups int, what string) int {
		if size < 0 {
			return ir.Dynamic
		}
		diag.Require(size%groups == 0, "%d %s do not split into %d groups", size, what, groups)
		return size / groups
	}
	ir.SameSize(perGroup(input[conv.InputFeature], conv.FeatureGroups, "input features"), kernel[conv.KernelInput])
	perGroup(kernel[conv.KernelOutput], conv.FeatureGroups*conv.BatchGroups, "output features")
	shape := make([]int, len(input))
	shape[conv.OutputBatch] = perGroup(input[conv.InputBatch], conv.BatchGroups, "batch items")
	shape[conv.OutputFeature] = kernel[conv.KernelOutput]
	for i, size := range conv.Positions(dense.Pick(input, conv.InputSpatial)) {
		shape[conv.OutputSpatial[i]] = size
	}
	setResult(c, 0, c.Op.In(0).Elem(), shape)
}

// Convolution adds a convolution whose elements are those of input.
func (b Builder) Convolution(input, kernel *ir.Value, conv Conv) *ir.Value {
	spatial := len(conv.InputSpatial)
	attrs := conv.attrs(spatial)
	attrs["dimension_numbers"] = conv.fields().record("conv")
	attrs["lhs_dilation"] = orAll(conv.BaseDilations, spatial, 1)
	attrs["rhs_dilation"] = orAll(conv.Dilations, spatial, 1)
	attrs["feature_group_count"], attrs["batch_group_count"] = max(conv.FeatureGroups, 1), max(conv.BatchGroups, 1)
	if slices.Contains(conv.Reversed, true) {
		attrs["window_reversal"] = slices.Clone(conv.Reversed)
	}
	return b.Make(Convolution, attrs, input, kernel)
}
