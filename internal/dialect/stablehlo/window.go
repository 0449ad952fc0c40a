package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Window specifies how a window slides. It has an item for each spatial axis of a convolution, and for each
// axis of other ops. The input is first spread by BaseDilations and then padded. To a Builder, a nil
// list means no stride, padding or dilation; WindowOf fills every list.
type Window struct {
	Sizes         []int // A convolution takes them from its kernel.
	Strides       []int
	Low, High     []int // Padding, which cuts where it is negative.
	BaseDilations []int // A convolution's lhs_dilation.
	Dilations     []int // A convolution's rhs_dilation.
}

// WindowOf returns the window of a reduce_window or a select_and_scatter.
func WindowOf(op *ir.Op) Window {
	return readWindow(op, perAxis(op, "window_dimensions", op.In(0).Rank(), 1), "base_dilations", "window_dilations")
}

func readWindow(op *ir.Op, sizes []int, baseDilations, dilations string) Window {
	rank := len(sizes)
	w := Window{
		Sizes: sizes, Strides: perAxis(op, "window_strides", rank, 1), Low: make([]int, rank), High: make([]int, rank),
		BaseDilations: perAxis(op, baseDilations, rank, 1), Dilations: perAxis(op, dilations, rank, 1),
	}
	padding := perAxis(op, "padding", 2*rank, 0)
	for i := range rank {
		w.Low[i], w.High[i] = padding[2*i], padding[2*i+1]
		diag.Require(min(w.Strides[i], w.BaseDilations[i], w.Dilations[i]) > 0,
			"strides and dilations must be positive")
	}
	return w
}

// attrs returns the attributes that all ops with a window share.
func (w Window) attrs(rank int) ir.Attrs {
	low, high := orAll(w.Low, rank, 0), orAll(w.High, rank, 0)
	padding := make([]int, 0, 2*rank)
	for i := range rank {
		padding = append(padding, low[i], high[i])
	}
	return ir.Attrs{
		"window_strides": orAll(w.Strides, rank, 1),
		"padding":        ir.ConstantOf(dense.FromNumbers(tensor.Int64, padding, rank, 2)),
	}
}

// Positions returns how many places the window takes along each axis of an input.
func (w Window) Positions(input []int) []int {
	positions := slices.Clone(input)
	for i, size := range input {
		padded, span := w.Low[i]+dilated(size, w.BaseDilations[i])+w.High[i], dilated(w.Sizes[i], w.Dilations[i])
		switch {
		case size < 0 || w.Sizes[i] < 0:
			positions[i] = ir.Dynamic
		case padded <= 0 || span > padded:
			positions[i] = 0
		default:
			positions[i] = (padded-span)/w.Strides[i] + 1
		}
	}
	return positions
}

// Source returns the input index that one tap of the window reads at one position along an axis of this
// size. It reports false for padding and for the holes of a base dilation.
func (w Window) Source(axis, size, position, tap int) (index int, ok bool) {
	spread := position*w.Strides[axis] + tap*w.Dilations[axis] - w.Low[axis]
	index = spread / w.BaseDilations[axis]
	return index, spread >= 0 && spread%w.BaseDilations[axis] == 0 && index < size
}

// dilated returns the extent of size elements that lie step apart.
func dilated(size, step int) int { return max((size-1)*step+1, 0) }

// Gaps returns the interior padding that spreads elements by these strides or dilations.
func Gaps(steps []int) []int { return dense.Map(steps, func(step int) int { return step - 1 }) }
