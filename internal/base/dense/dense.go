// Package dense is the compiler's and the kernels' access to tensors. Its functions throw (see
// diag.Throw) where those of package tensor return errors.
package dense

import (
	"unsafe"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// Of returns a tensor that shares values.
func Of[T tensor.Element](values []T, shape ...int) *tensor.Tensor {
	return diag.Must(tensor.New(values, shape...))
}

// Vector returns a tensor of rank 1 that shares values.
func Vector[T tensor.Element](values ...T) *tensor.Tensor { return Of(values, len(values)) }

// Zeros returns a new tensor.
func Zeros(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return diag.Must(tensor.Zeros(dtype, shape...))
}

// Reshape returns t with another shape, sharing its elements.
func Reshape(t *tensor.Tensor, shape ...int) *tensor.Tensor { return diag.Must(t.Reshape(shape...)) }

// Values returns the elements of t, which must be of type T.
func Values[T tensor.Element](t *tensor.Tensor) []T { return diag.Must(tensor.Values[T](t)) }

// View reinterprets aligned bytes as values of a type that holds no pointers.
func View[T any](data []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(zero)))
}

// Bytes is the inverse of View.
func Bytes[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// Count returns the number of elements in a shape whose sizes are all known.
func Count(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}

// Strides returns the distance, in elements, between neighbours along each axis of a row-major array.
func Strides(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis] = step
		step *= shape[axis]
	}
	return strides
}

// Pick returns values[i] for each i of indices.
func Pick[T any](values []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = values[index]
	}
	return picked
}

// Map returns what f makes of each item.
func Map[From, To any](items []From, f func(From) To) []To {
	results := make([]To, len(items))
	apply(results, items, f)
	return results
}

// Iota returns 0, 1, ..., n-1.
func Iota(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

// Copy copies count elements of any type from src, starting at from, to dst, starting at to.
func Copy(dst *tensor.Tensor, to int, src *tensor.Tensor, from, count int) {
	if src.DType() == tensor.String {
		copy(Values[string](dst)[to:to+count], Values[string](src)[from:from+count])
		return
	}
	size := src.DType().Size()
	copy(dst.Bytes()[to*size:(to+count)*size], src.Bytes()[from*size:(from+count)*size])
}

// HasLayout compares a tensor's dtype and shape, without copying its shape.
func HasLayout(t *tensor.Tensor, dtype tensor.DType, shape []int) bool {
	same := t.DType() == dtype && t.Rank() == len(shape)
	for axis := 0; same && axis < len(shape); axis++ {
		same = t.Dim(axis) == shape[axis]
	}
	return same
}
