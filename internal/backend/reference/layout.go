package reference

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

func constant(c call) *tensor.Tensor { return c.op.Out(0).Constant().Must() }

func indexTensor(c call) *tensor.Tensor {
	shape, axis := c.shape(), c.op.Int("iota_dimension")
	strides := make([]int, len(shape))
	strides[axis] = 1
	return dense.Strided(dense.FromNumbers(c.dtype(), dense.Iota(shape[axis]), shape[axis]), 0, shape, strides)
}

func reshape(c call) *tensor.Tensor { return dense.Reshape(c.in[0], c.shape()...) }

func transpose(c call) *tensor.Tensor { return dense.Transpose(c.in[0], c.op.Ints("permutation")) }

func broadcast(c call) *tensor.Tensor {
	x, strides := c.in[0], make([]int, len(c.shape()))
	from := dense.Strides(x.Shape())
	for i, axis := range c.op.Ints("broadcast_dimensions") {
		if x.Dim(i) != 1 {
			strides[axis] = from[i]
		}
	}
	return dense.Strided(x, 0, c.shape(), strides)
}

func reverse(c call) *tensor.Tensor { return dense.Reverse(c.in[0], c.op.Ints("dimensions")) }

func concatenate(c call) *tensor.Tensor {
	result, strides := dense.Zeros(c.dtype(), c.shape()...), dense.Strides(c.shape())
	axis, start := c.op.Int("dimension"), 0
	for _, part := range c.in {
		place(result, start*strides[axis], strides, part)
		start += part.Dim(axis)
	}
	return result
}

func pad(c call) *tensor.Tensor {
	x, shape := c.in[0], c.shape()
	low, _, interior := hlo.PaddingOf(c.op)
	// Element i of an axis lands at low + i*step. Those from first on that land inside are kept.
	first, kept, landing := make([]int, len(shape)), make([]int, len(shape)), make([]int, len(shape))
	steps := dense.Strides(shape)
	for axis, size := range shape {
		step := interior[axis] + 1
		first[axis] = (max(-low[axis], 0) + step - 1) / step
		landing[axis] = low[axis] + first[axis]*step
		kept[axis] = max(min(x.Dim(axis)-first[axis], (size-landing[axis]+step-1)/step), 0)
		steps[axis] *= step
	}
	result, strides := spread(c.in[1], shape), dense.Strides(x.Shape())
	part := dense.Strided(x, offsetOf(first, strides), kept, strides)
	place(result, offsetOf(landing, dense.Strides(shape)), steps, part)
	return result
}

func slice(c call) *tensor.Tensor {
	starts, _, steps := hlo.SliceOf(c.op)
	strides := dense.Strides(c.in[0].Shape())
	for axis, stride := range strides {
		steps[axis] *= stride
	}
	return dense.Strided(c.in[0], offsetOf(starts, strides), c.shape(), steps)
}

// clampedOffset returns where a box starts once it is moved to lie within a shape.
func clampedOffset(start, box, shape, strides []int) int {
	offset := 0
	for axis, size := range shape {
		offset += min(max(start[axis], 0), size-box[axis]) * strides[axis]
	}
	return offset
}

func startOf(scalars []*tensor.Tensor) []int {
	start := make([]int, len(scalars))
	for axis, scalar := range scalars {
		start[axis] = indexValues(scalar)[0]
	}
	return start
}

func dynamicSlice(c call) *tensor.Tensor {
	shape := c.in[0].Shape()
	strides := dense.Strides(shape)
	return dense.Strided(c.in[0], clampedOffset(startOf(c.in[1:]), c.shape(), shape, strides), c.shape(), strides)
}

func dynamicUpdateSlice(c call) *tensor.Tensor {
	result, update, strides := c.in[0].Clone(), c.in[1], dense.Strides(c.shape())
	place(result, clampedOffset(startOf(c.in[2:]), update.Shape(), c.shape(), strides), strides, update)
	return result
}
