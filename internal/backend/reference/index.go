package reference

import (
	"iter"
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// indices yields each flat position of a shape with its index, in row-major order. The index is reused.
func indices(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for flat := range dense.Count(shape) {
			if !yield(flat, index) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}

func offsetOf(index, strides []int) int {
	offset := 0
	for axis, i := range index {
		offset += i * strides[axis]
	}
	return offset
}

// runs lists a strided box in row-major order as contiguous runs of one length.
func runs(shape, strides []int) (starts []int, length int) {
	if dense.Count(shape) == 0 {
		return nil, 0
	}
	outer := len(shape)
	for length = 1; outer > 0 && (strides[outer-1] == length || shape[outer-1] == 1); outer-- {
		length *= shape[outer-1]
	}
	for _, index := range indices(shape[:outer]) {
		starts = append(starts, offsetOf(index, strides))
	}
	return starts, length
}

// place is the inverse of dense.Strided: it writes all of src into a strided box of dst.
func place(dst *tensor.Tensor, offset int, strides []int, src *tensor.Tensor) {
	starts, length := runs(src.Shape(), strides)
	for i, start := range starts {
		dense.Copy(dst, offset+start, src, i*length, length)
	}
}

// indexValues returns run-time indices, with huge ones brought to where sums of them cannot overflow.
func indexValues(t *tensor.Tensor) []int {
	const huge = math.MaxInt / 4
	values := make([]int, t.Len())
	for i, value := range dense.Numbers[int64](t) {
		if value < 0 && t.DType() == tensor.Uint64 {
			value = huge
		}
		values[i] = int(min(max(value, -huge), huge))
	}
	return values
}

// inverse returns the permutation that undoes another.
func inverse(permutation []int) []int {
	undone := make([]int, len(permutation))
	for i, axis := range permutation {
		undone[axis] = i
	}
	return undone
}

// element returns one element as a scalar.
func element(t *tensor.Tensor, flat int) *tensor.Tensor { return dense.Strided(t, flat, nil, nil) }
