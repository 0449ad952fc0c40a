package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The convolutions, pools and resizes that TFLite lacks.

func init() {
	alternative(one(plainTransposeConv), tf.Conv2DBackpropInput)
	alternative(one(filterGradient), tf.Conv2DBackpropFilter)
	alternative(one(maxPoolGradient), tf.MaxPoolGrad)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(0).Elem() != ir.F32)
		return b.like(op, op.Def, b.Cast(op.In(0), ir.F32), op.In(1))[0]
	}), tf.ResizeBilinear)
	alternative(one(nearestByGathering), tf.ResizeNearestNeighbor)
}

// plainTransposeConv spreads a dilated filter out with zeros, and cuts explicit padding off the result.
func plainTransposeConv(b builder, op *ir.Op) *ir.Value {
	w, filter := tf.WindowOf(op), op.In(1)
	only(!w.ChannelsFirst && (w.Padding == "EXPLICIT" || slices.Max(w.Dilations) > 1))
	for axis, dilation := range w.Dilations {
		if shape := staticShape(filter); dilation > 1 {
			shape[axis] *= dilation
			spaced := b.PadAxis(b.ExpandDims(filter, axis+1), axis+1, 0, dilation-1, nil)
			filter = b.Slice(b.ReshapeTo(spaced, shape...), axis, 0, w.Span(axis), 1)
		}
	}
	attrs, shape := ir.Attrs{"strides": op.Attr("strides"), "padding": w.Padding}, b.outputShape(op)
	if w.Padding != "EXPLICIT" {
		return b.Op(op.Def, attrs, shape, filter, op.In(2))
	}
	low, high := b.Int32s(w.Join(0, w.Low, 0)...), b.Int32s(w.Join(0, w.High, 0)...)
	paddedShape := b.Add(b.Add(shape, low), high)
	paddedResult := b.Op(op.Def, attrs.With("padding", "VALID"), paddedShape, filter, op.In(2))
	return b.Op(tf.Slice, paddedResult, low, shape)
}

// filterGradient convolves the image with the gradient, taking the batch for the channels.
func filterGradient(b builder, op *ir.Op) *ir.Value {
	w, x := tf.WindowOf(op), op.In(0)
	only(!w.ChannelsFirst && staticDim(x, 3) == staticDim(op.Out(0), 2))
	low, high := w.Pads([]int{staticDim(x, 1), staticDim(x, 2)})
	x = b.Transpose(b.Pad(x, w.Join(0, low, 0), w.Join(0, high, 0), nil), 3, 1, 2, 0)
	attrs := ir.Attrs{
		"padding":   "VALID",
		"strides":   ir.ListOf(w.Join(1, w.Dilations, 1)...),
		"dilations": ir.ListOf(w.Join(1, w.Strides, 1)...),
	}
	y := b.Transpose(b.Op(tf.Conv2D, attrs, x, b.Transpose(op.In(2), 1, 2, 0, 3)), 1, 2, 0, 3)
	return b.Op(tf.Slice, y, []int{0, 0, 0, 0}, staticShape(op.Out(0)))
}

func maxPoolGradient(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	only(!tf.FormatOf(op).ChannelsFirst && op.Str("padding") != "EXPLICIT")
	attrs := op.Attrs.With("Targmax", ir.I32).With("include_batch_in_index", true)
	places := b.Results(tf.MaxPoolWithArgmax, attrs, x)[1]
	return b.Reshape(b.Op(tf.UnsortedSegmentSum, op.In(2), places, b.Product(b.Dims(x)...).Value()), b.Dims(x)...)
}

// nearestByGathering resizes the numbers of the pixels, for element types that the kernel lacks.
func nearestByGathering(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	only(x.Elem() != ir.F32)
	for axis := 1; axis <= 2; axis++ {
		from, to := []int{1, 1, 1, 1}, []int{1, 1}
		from[axis], to[axis-1] = staticDim(x, axis), constantInts(op.In(1))[axis-1]
		numbers := b.Tensor(dense.FromNumbers(ir.F32.DType(), dense.Iota(from[axis]), from...))
		x = b.Gather(x, b.ReshapeTo(b.Cast(b.Op(op.Def, op.Attrs, numbers, to), ir.I32), -1), axis)
	}
	return x
}
