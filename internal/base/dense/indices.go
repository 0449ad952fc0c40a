package dense

import (
	"iter"
	"slices"
)

// Indices yields each index of a shape in row-major order. It reuses the slice that it yields.
func Indices(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if slices.Contains(shape, 0) {
			return
		}
		for index := make([]int, len(shape)); yield(index) && Advance(index, shape); {
		}
	}
}

// Advance moves an index to the next in row-major order. After the last it reports false, and the
// index is all zeros again.
func Advance(index, shape []int) bool {
	for axis := len(index) - 1; axis >= 0; axis-- {
		if index[axis]++; index[axis] < shape[axis] {
			return true
		}
		index[axis] = 0
	}
	return false
}

// Locate returns Σ index[axis]·strides[axis] for the index that comes at a position in the row-major
// order of a shape.
func Locate(position int, shape, strides []int) (offset int) {
	for axis := len(shape) - 1; axis > 0; axis-- {
		offset += position % shape[axis] * strides[axis]
		position /= shape[axis]
	}
	if len(shape) > 0 {
		offset += position * strides[0]
	}
	return offset
}

// Inverse returns the permutation that undoes another.
func Inverse(permutation []int) []int {
	inverse := make([]int, len(permutation))
	for i, axis := range permutation {
		inverse[axis] = i
	}
	return inverse
}

// CeilDiv divides, rounding up, for a ≥ 0 and b > 0.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// GCD returns the greatest common divisor.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
