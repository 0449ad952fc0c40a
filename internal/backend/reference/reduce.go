package reference

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// initial returns a reduction's results before it has seen any element.
func (c call) initial() []*tensor.Tensor {
	var totals []*tensor.Tensor
	for _, value := range c.in[len(c.in)/2:] {
		totals = append(totals, spread(value, c.shape()))
	}
	return totals
}

func reduce(c call) []*tensor.Tensor {
	shape := c.in[0].Shape()
	strides, resultStrides := make([]int, len(shape)), dense.Strides(c.shape())
	for i, axis := range hlo.OtherAxes(len(shape), c.op.Ints("dimensions")) {
		strides[axis] = resultStrides[i]
	}
	return c.accumulate(c.op.Regions()[0], c.initial(), c.in[:len(c.in)/2], func(combine func(target, source int)) {
		for source, index := range indices(shape) {
			combine(offsetOf(index, strides), source)
		}
	})
}

// outside stands for an element of a window that is padding or a hole.
const outside = -1

// slide calls visit with each position of a window on a shape, and the flat position that each tap reads.
func (m *machine) slide(w hlo.Window, shape []int, visit func(position int, taps []int)) {
	var taps, finer []int
	for flat, position := range indices(w.Positions(shape)) {
		m.checkCancelled()
		taps = append(taps[:0], 0)
		for axis, size := range shape {
			finer = finer[:0]
			for _, coarse := range taps {
				for tap := range w.Sizes[axis] {
					if index, ok := w.Source(axis, size, position[axis], tap); ok && coarse != outside {
						finer = append(finer, coarse*size+index)
					} else {
						finer = append(finer, outside)
					}
				}
			}
			taps, finer = finer, taps
		}
		visit(flat, taps)
	}
}

func reduceWindow(c call) []*tensor.Tensor {
	count, last := len(c.in)/2, c.in[0].Len()
	sources := make([]*tensor.Tensor, count) // The inputs, each followed by the initial value that pads it.
	for i, input := range c.in[:count] {
		sources[i] = dense.Zeros(input.DType(), last+1)
		dense.Copy(sources[i], 0, input, 0, last)
		dense.Copy(sources[i], last, c.in[count+i], 0, 1)
	}
	return c.accumulate(c.op.Regions()[0], c.initial(), sources, func(combine func(target, source int)) {
		c.slide(hlo.WindowOf(c.op), c.in[0].Shape(), func(position int, taps []int) {
			for _, tap := range taps {
				if tap == outside {
					tap = last
				}
				combine(position, tap)
			}
		})
	})
}

func selectAndScatter(c call) []*tensor.Tensor {
	keeps, targets := c.predicate(c.op.Regions()[0], c.in[0]), []*tensor.Tensor{spread(c.in[2], c.shape())}
	return c.accumulate(c.op.Regions()[1], targets, c.in[1:2], func(combine func(target, source int)) {
		c.slide(hlo.WindowOf(c.op), c.shape(), func(position int, taps []int) {
			chosen := outside
			for _, tap := range taps {
				if tap != outside && (chosen == outside || !keeps(chosen, tap)) {
					chosen = tap
				}
			}
			if chosen != outside {
				combine(chosen, position)
			}
		})
	})
}

func sortAlong(c call) []*tensor.Tensor {
	lines, strides := c.shape(), dense.Strides(c.shape())
	axis := ir.Axis(c.op.Int("dimension"), len(lines))
	order, before := make([]int, lines[axis]), c.predicate(c.op.Regions()[0], c.in...)
	lines[axis] = 1
	results := make([]*tensor.Tensor, len(c.in))
	for i, input := range c.in {
		results[i] = input.Clone()
	}
	for _, line := range indices(lines) {
		c.checkCancelled()
		start := offsetOf(line, strides)
		for i := range order {
			order[i] = start + i*strides[axis]
		}
		slices.SortFunc(order, func(i, j int) int {
			c.checkCancelled()
			switch {
			case before(i, j):
				return -1
			case before(j, i):
				return 1
			}
			return i - j
		})
		for i, input := range c.in {
			for k, from := range order {
				dense.Copy(results[i], start+k*strides[axis], input, from, 1)
			}
		}
	}
	return results
}
