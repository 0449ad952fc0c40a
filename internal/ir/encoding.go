package ir

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// Encoding says how float32 weights follow from smaller ones: as (stored - zero)·scale, each step rounded.
type Encoding struct {
	Stored *Constant
	// Zeros and Scales may be nil. They have an item for each block, in row-major order.
	Zeros, Scales *Constant
	Block         []int // Its size along each axis. The last block along an axis may be cut short.
}

// Decoded returns the float32 constant that an encoding stands for. Passes see plain floats, and a device can
// still keep the stored form.
func Decoded(e Encoding) *Constant {
	if e.Block == nil {
		e.Block = dense.Map(e.Stored.typ.shape, func(size int) int { return max(size, 1) })
	}
	inputs := []*Constant{e.Stored}
	for _, parameter := range []*Constant{e.Zeros, e.Scales} {
		if parameter != nil {
			inputs = append(inputs, parameter)
		}
	}
	name := fmt.Sprint("decoded", e.Block, e.Zeros != nil, e.Scales != nil)
	decoded := Recipe(e.Stored.typ.WithElem(F32), name, e.decode, inputs...)
	decoded.encoding = &e
	return decoded
}

// Encoding returns how Decoded made the constant, or nil.
func (c *Constant) Encoding() *Encoding { return c.encoding }

// Root returns the constant that c rearranges, at any remove, or else c.
func (c *Constant) Root() *Constant {
	for c.source != nil {
		c = c.source
	}
	return c
}

// Bits returns the width of the narrowest type that the elements have had, which may be less than a byte.
func (c *Constant) Bits() int {
	bits := 8 * c.typ.DType().Size()
	for ; c != nil; c = c.source {
		elem := c.typ.Elem()
		if q := elem.Quant(); q != nil {
			elem = q.Storage
		}
		if elem.IsInteger() {
			bits = min(bits, elem.Width())
		}
	}
	return bits
}

// Grid returns the number of blocks along each axis.
func (e Encoding) Grid() []int {
	grid := make([]int, len(e.Block))
	for axis, size := range e.Stored.typ.shape {
		grid[axis] = dense.CeilDiv(size, e.Block[axis])
	}
	return grid
}

func (e Encoding) decode(in []*tensor.Tensor) *tensor.Tensor {
	values := dense.Numbers[float32](in[0])
	if in[0].DType() == tensor.Float32 {
		values = append([]float32(nil), values...)
	}
	if e.Zeros != nil {
		zeros := dense.Numbers[float32](in[1])
		e.eachRun(values, func(run []float32, block int) {
			for i := range run {
				run[i] -= zeros[block]
			}
		})
	}
	if e.Scales != nil {
		scales := dense.Numbers[float32](in[len(in)-1])
		e.eachRun(values, func(run []float32, block int) {
			for i := range run {
				run[i] *= scales[block]
			}
		})
	}
	return dense.Of(values, e.Stored.typ.shape...)
}

// eachRun visits the parts of rows, along the last axis, that lie in one block.
func (e Encoding) eachRun(values []float32, visit func(run []float32, block int)) {
	shape, grid := e.Stored.typ.shape, e.Grid()
	last := len(shape) - 1
	for start := 0; start < len(values); start += shape[last] {
		block, stride, row := 0, grid[last], start/shape[last]
		for axis := last - 1; axis >= 0; axis-- {
			block += row % shape[axis] / e.Block[axis] * stride
			row, stride = row/shape[axis], stride*grid[axis]
		}
		for first := 0; first < shape[last]; first, block = first+e.Block[last], block+1 {
			visit(values[start+first:start+min(first+e.Block[last], shape[last])], block)
		}
	}
}
