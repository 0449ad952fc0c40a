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
		return b.like(op, op.Def, b.cast(op.In(0), ir.F32), op.In(1))[0]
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
			filter = b.slice(b.reshapeTo(b.padAxis(b.expand(filter, axis+1), axis+1, 0, dilation-1, nil), shape...), axis, 0, w.Span(axis), 1)
		}
	}
	attrs, shape := ir.Attrs{"strides": op.Attr("strides"), "padding": w.Padding}, b.outputShape(op)
	if w.Padding != "EXPLICIT" {
		return b.op(op.Def, attrs, shape, filter, op.In(2))
	}
	low, high := b.ints(w.Join(0, w.Low, 0)...), b.ints(w.Join(0, w.High, 0)...)
	return b.op(tf.Slice, b.op(op.Def, attrs.With("padding", "VALID"), b.add(b.add(shape, low), high), filter, op.In(2)), low, shape)
}

// filterGradient convolves the image with the gradient, taking the batch for the channels.
func filterGradient(b builder, op *ir.Op) *ir.Value {
	w, x := tf.WindowOf(op), op.In(0)
	only(!w.ChannelsFirst && staticDim(x, 3) == staticDim(op.Out(0), 2))
	low, high := w.Pads([]int{staticDim(x, 1), staticDim(x, 2)})
	x = b.transpose(b.pad(x, w.Join(0, low, 0), w.Join(0, high, 0), nil), 3, 1, 2, 0)
	attrs := ir.Attrs{"padding": "VALID", "strides": ir.ListOf(w.Join(1, w.Dilations, 1)...), "dilations": ir.ListOf(w.Join(1, w.Strides, 1)...)}
	y := b.transpose(b.op(tf.Conv2D, attrs, x, b.transpose(op.In(2), 1, 2, 0, 3)), 1, 2, 0, 3)
	return b.op(tf.Slice, y, []int{0, 0, 0, 0}, staticShape(op.Out(0)))
}

func maxPoolGradient(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	only(!tf.FormatOf(op).ChannelsFirst && op.Str("padding") != "EXPLICIT")
	places := b.ops(tf.MaxPoolWithArgmax, op.Attrs.With("Targmax", ir.I32).With("include_batch_in_index", true), x)[1]
	return b.reshape(b.op(tf.UnsortedSegmentSum, op.In(2), places, b.product(b.dims(x)...).value()), b.dims(x)...)
}

// nearestByGathering resizes the numbers of the pixels, for element types that the kernel lacks.
func nearestByGathering(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	only(x.Elem() != ir.F32)
	for axis := 1; axis <= 2; axis++ {
		from, to := []int{1, 1, 1, 1}, []int{1, 1}
		from[axis], to[axis-1] = staticDim(x, axis), constantInts(op.In(1))[axis-1]
		numbers := b.constant(dense.FromNumbers(ir.F32.DType(), dense.Iota(from[axis]), from...))
		x = b.gather(x, b.reshapeTo(b.cast(b.op(op.Def, op.Attrs, numbers, to), ir.I32), -1), axis)
	}
	return x
}
