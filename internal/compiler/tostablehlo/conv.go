package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var convRules = rules{
	tf.Conv2D: pairwise(convolve), tf.Conv3D: pairwise(convolve), tf.DepthwiseConv2dNative: pairwise(convolve),

	tf.Conv2DBackpropInput: one(inputGradient), tf.Conv3DBackpropInputV2: one(inputGradient),
	tf.DepthwiseConv2dNativeBackpropInput: one(inputGradient),

	tf.Conv2DBackpropFilter: one(filterGradient), tf.Conv3DBackpropFilterV2: one(filterGradient),
	tf.DepthwiseConv2dNativeBackpropFilter: one(filterGradient),
}

// grouped returns the shape in which StableHLO takes a filter, and its number of groups on an image of so
// many channels. A depthwise filter has a group for each.
func (l lowering) grouped(filter []int, channels int) (shape []int, groups int) {
	in, out := len(filter)-2, len(filter)-1
	depthwise := []*ir.Def{
		tf.DepthwiseConv2dNative, tf.DepthwiseConv2dNativeBackpropInput, tf.DepthwiseConv2dNativeBackpropFilter,
	}
	if l.op.Is(depthwise...) {
		return append(filter[:in:in], 1, ir.SameSize(filter[in], channels)*filter[out]), channels
	}
	diag.Require(filter[in] > 0 && channels%filter[in] == 0,
		"an image of %d channels does not fit a filter of %d", channels, filter[in])
	return filter, channels / filter[in]
}

func convolve(l lowering, x, filter *ir.Value) *ir.Value {
	w := tf.WindowOf(l.op)
	_, spatial, channels := w.Split(x.Shape())
	shape, groups := l.grouped(filter.Shape(), channels)
	low, high := w.Pads(spatial)
	return l.inFormat(l.Convolution(l.channelsLast(x, w.Format), l.Reshape(filter, shape...), hlo.Conv{
		ConvLayout: hlo.ChannelsLast(len(spatial)), FeatureGroups: groups,
		Window: hlo.Window{Strides: w.Strides, Dilations: w.Dilations, Low: low, High: high},
	}), w.Format)
}

// backwards returns the padding under which a window of stride 1, on gradients that are spread by the
// forward strides, takes one position for each element of the forward input.
func backwards(w tf.Window, input []int) (low, high []int) {
	low, high = w.Pads(input)
	for axis, positions := range w.Output(input) {
		low[axis], high[axis] = w.Span(axis)-1-low[axis], input[axis]+low[axis]-((positions-1)*w.Strides[axis]+1)
	}
	return low, high
}

func inputGradient(l lowering) *ir.Value {
	w, filter, gradient := tf.WindowOf(l.op), l.in(1), l.in(2)
	if gradient.Type().Count() == 0 {
		return l.Full(l.typ(), 0)
	}
	_, spatial, channels := w.Split(l.shape())
	shape, groups := l.grouped(filter.Shape(), channels)
	// Within each group, the filter's inputs and outputs change places.
	taps, outputs := dense.Count(w.Sizes), shape[len(shape)-1]/groups
	filter = l.Transpose(l.Reshape(filter, taps, channels/groups, groups, outputs), 0, 3, 2, 1)
	filter = l.Reshape(filter, slices.Concat(w.Sizes, []int{outputs, channels})...)
	filter = l.Reverse(filter, dense.Iota(len(spatial))...)
	low, high := backwards(w, spatial)
	return l.inFormat(l.Convolution(l.channelsLast(gradient, w.Format), filter, hlo.Conv{
		ConvLayout: hlo.ChannelsLast(len(spatial)), FeatureGroups: groups,
		Window: hlo.Window{BaseDilations: w.Strides, Dilations: w.Dilations, Low: low, High: high},
	}), w.Format)
}

// filterGradient slides the gradients over the input, summing over the batch as if it were the channels.
func filterGradient(l lowering) *ir.Value {
	w := tf.WindowOf(l.op)
	x, gradient := l.channelsLast(l.in(0), w.Format), l.channelsLast(l.in(2), w.Format)
	_, spatial, channels := tf.Format{}.Split(x.Shape())
	shape, groups := l.grouped(l.shape(), channels)
	positions := w.Output(spatial)
	ir.SameShape(gradient.Shape(), tf.Format{}.Join(x.Dim(0), positions, shape[len(shape)-1]))
	if gradient.Type().Count() == 0 {
		return l.Full(l.typ(), 0)
	}
	low, high := w.Pads(spatial)
	for axis, size := range spatial {
		high[axis] = (positions[axis]-1)*w.Strides[axis] + w.Span(axis) - size - low[axis]
	}
	rank, axes := len(spatial), dense.Iota(len(spatial)+1)
	return reshape(l, l.Convolution(x, gradient, hlo.Conv{
		ConvLayout: hlo.ConvLayout{
			InputBatch: rank + 1, InputSpatial: axes[1:], KernelOutput: rank + 1, KernelSpatial: axes[1:],
			OutputBatch: rank, OutputFeature: rank + 1, OutputSpatial: axes[:rank],
		},
		Window: hlo.Window{Strides: w.Dilations, Dilations: w.Strides, Low: low, High: high}, BatchGroups: groups,
	}))
}
