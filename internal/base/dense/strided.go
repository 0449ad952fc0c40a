package dense

import (
	"slices"

	"github.com/tensorlathe/lathe/tensor"
)

// Transpose returns a new tensor whose axis i is axis permutation[i] of t.
func Transpose(t *tensor.Tensor, permutation []int) *tensor.Tensor {
	shape := t.Shape()
	return Strided(t, 0, Pick(shape, permutation), Pick(Strides(shape), permutation))
}

// Reverse returns a new tensor in which some axes of t run backwards.
func Reverse(t *tensor.Tensor, axes []int) *tensor.Tensor {
	offset, strides := 0, Strides(t.Shape())
	for _, axis := range axes {
		offset += (t.Dim(axis) - 1) * strides[axis]
		strides[axis] = -strides[axis]
	}
	return Strided(t, offset, t.Shape(), strides)
}

// Strided returns a new tensor of the given shape whose element at index i is element
// offset + Σ i[axis]·strides[axis] of t. That expresses any transpose, slice, reversal or broadcast.
func Strided(t *tensor.Tensor, offset int, shape, strides []int) *tensor.Tensor {
	result := Zeros(t.DType(), shape...)
	if result.Len() == 0 {
		return result
	}
	switch dst, src := result.Bytes(), t.Bytes(); t.DType().Size() {
	case 0:
		Gather(Values[string](result), Values[string](t), offset, shape, strides)
	case 1:
		Gather(dst, src, offset, shape, strides)
	case 2:
		Gather(View[uint16](dst), View[uint16](src), offset, shape, strides)
	case 4:
		if rows, columns, stride, ok := asTransposed(shape, strides); ok {
			TransposeWords(View[uint32](dst), rows, View[uint32](src)[offset:], stride, rows, columns)
		} else {
			Gather(View[uint32](dst), View[uint32](src), offset, shape, strides)
		}
	case 8:
		Gather(View[[2]uint32](dst), View[[2]uint32](src), offset, shape, strides)
	default:
		Gather(View[complex128](dst), View[complex128](src), offset, shape, strides)
	}
	return result
}

// asTransposed reports whether a view is the transpose of a matrix, whose rows lie stride apart.
func asTransposed(shape, strides []int) (rows, columns, stride int, ok bool) {
	// Runs of evenly spaced elements, from the last axis on.
	var sizes, steps []int
	for axis, size := range slices.Backward(shape) {
		switch last := len(sizes) - 1; {
		case size == 1:
		case last >= 0 && strides[axis] == sizes[last]*steps[last]:
			sizes[last] *= size
		default:
			sizes, steps = append(sizes, size), append(steps, strides[axis])
		}
	}
	if len(sizes) != 2 || steps[0] <= 0 || steps[1] != 1 {
		return 0, 0, 0, false
	}
	return sizes[0], sizes[1], steps[0], true
}

// transposeTile is the side of the squares that keep a transposing copy within the first-level cache.
const transposeTile = 32

// Gather is Strided on slices, for a shape that is not empty.
func Gather[T any](dst, src []T, offset int, shape, strides []int) {
	switch len(shape) {
	case 0:
		dst[0] = src[offset]
	case 1:
		if strides[0] == 1 {
			copy(dst, src[offset:offset+shape[0]])
			return
		}
		for i := range dst {
			dst[i] = src[offset+i*strides[0]]
		}
	default:
		row := len(dst) / shape[0]
		if strides[0] == 1 && strides[len(strides)-1] > 1 && row > transposeTile {
			gatherColumns(dst, src, offset, shape, strides)
			return
		}
		for i := range shape[0] {
			Gather(dst[i*row:(i+1)*row], src, offset+i*strides[0], shape[1:], strides[1:])
		}
	}
}

// gatherColumns handles an outermost axis that is contiguous in src, tile by tile.
func gatherColumns[T any](dst, src []T, offset int, shape, strides []int) {
	starts := []int{offset}
	for axis := 1; axis < len(shape); axis++ {
		finer := make([]int, 0, len(starts)*shape[axis])
		for _, start := range starts {
			for i := range shape[axis] {
				finer = append(finer, start+i*strides[axis])
			}
		}
		starts = finer
	}
	for first := 0; first < len(starts); first += transposeTile {
		tile := starts[first:min(first+transposeTile, len(starts))]
		for i := range shape[0] {
			row := dst[i*len(starts)+first:][:len(tile)]
			for j, start := range tile {
				row[j] = src[start+i]
			}
		}
	}
}

// CopyCorner copies between two numeric tensors of one rank the leading box that both have.
func CopyCorner(dst, src *tensor.Tensor) {
	if dst.Len() > 0 && src.Len() > 0 {
		copyCorner(dst, src, dst.Bytes(), src.Bytes(), 0)
	}
}

func copyCorner(dst, src *tensor.Tensor, to, from []byte, axis int) {
	sameRows := true
	for inner := axis + 1; inner < dst.Rank(); inner++ {
		sameRows = sameRows && dst.Dim(inner) == src.Dim(inner)
	}
	if sameRows {
		copy(to, from)
		return
	}
	toRow, fromRow := len(to)/dst.Dim(axis), len(from)/src.Dim(axis)
	for row := range min(dst.Dim(axis), src.Dim(axis)) {
		copyCorner(dst, src, to[row*toRow:][:toRow], from[row*fromRow:][:fromRow], axis+1)
	}
}
