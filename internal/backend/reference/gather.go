package reference

import (
	"iter"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// boxStarts yields the number of each index vector, and where its box starts in an operand of this rank.
func boxStarts(d hlo.Indexing, vectors *tensor.Tensor, rank int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		axes, values := d.PositionAxes(vectors.Rank()), indexValues(vectors)
		strides := append(dense.Strides(vectors.Shape()), 0)
		positionStrides, start := dense.Pick(strides, axes), make([]int, rank)
		for n, position := range indices(dense.Pick(vectors.Shape(), axes)) {
			vector := offsetOf(position, positionStrides)
			for item, axis := range d.IndexMap {
				start[axis] = values[vector+item*strides[d.IndexVector]]
			}
			for i, axis := range d.OperandBatching {
				start[axis] = position[slices.Index(axes, d.IndicesBatching[i])]
			}
			if !yield(n, start) {
				return
			}
		}
	}
}

// boxesLast returns the permutation that makes each box of the slices contiguous.
func boxesLast(d hlo.Indexing, rank int) []int {
	return append(hlo.OtherAxes(rank, d.Window), d.Window...)
}

func gather(c call) *tensor.Tensor {
	x, d, box := c.in[0], hlo.IndexingOf(c.op), c.op.Ints("slice_sizes")
	order := boxesLast(d, len(c.shape()))
	boxes := dense.Zeros(c.dtype(), dense.Pick(c.shape(), order)...)
	diag.Require(boxes.Len() == 0 || dense.Count(box) > 0, "cannot gather elements from empty slices")
	shape, strides := x.Shape(), dense.Strides(x.Shape())
	starts, length := runs(box, strides)
	for n, start := range boxStarts(d, c.in[1], x.Rank()) {
		offset := clampedOffset(start, box, shape, strides)
		for i, run := range starts {
			dense.Copy(boxes, (n*len(starts)+i)*length, x, offset+run, length)
		}
	}
	return permuted(boxes, inverse(order))
}

// permuted is dense.Transpose without the copy where nothing moves.
func permuted(t *tensor.Tensor, permutation []int) *tensor.Tensor {
	if slices.IsSorted(permutation) {
		return t
	}
	return dense.Transpose(t, permutation)
}

func scatter(c call) []*tensor.Tensor {
	count, d := len(c.in)/2, hlo.IndexingOf(c.op)
	inputs, vectors, updates := c.in[:count], c.in[count], slices.Clone(c.in[count+1:])
	shape, strides := inputs[0].Shape(), dense.Strides(inputs[0].Shape())
	box := slices.Repeat([]int{1}, len(shape))
	for i, axis := range d.BoxAxes(len(shape)) {
		box[axis] = updates[0].Dim(d.Window[i])
	}
	for i, update := range updates {
		updates[i] = permuted(update, boxesLast(d, update.Rank()))
	}
	size := dense.Count(box)
	return c.accumulate(c.op.Regions()[0], inputs, updates, func(combine func(target, source int)) {
		for n, start := range boxStarts(d, vectors, len(shape)) {
			for i, within := range indices(box) {
				target, inside := 0, true
				for axis, size := range shape {
					at := start[axis] + within[axis]
					target, inside = target+at*strides[axis], inside && at >= 0 && at < size
				}
				if inside {
					combine(target, n*size+i)
				}
			}
		}
	})
}
