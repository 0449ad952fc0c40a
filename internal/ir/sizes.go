package ir

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// Arithmetic on sizes that may be dynamic, for shape rules.

// DynamicShape returns a shape of which only the rank is known.
func DynamicShape(rank int) []int { return slices.Repeat([]int{Dynamic}, rank) }

// Axis returns an axis as a number from 0 to rank-1, counting from the end if it is negative. It
// throws if there is no such axis.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		diag.Throwf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// SameSize returns what is known of two sizes that must be equal. It throws if they are not.
func SameSize(a, b int) int {
	switch {
	case a >= 0 && b >= 0 && a != b:
		diag.Throwf("sizes %d and %d must be equal", a, b)
	case b >= 0 || a == Dynamic:
		return b
	}
	return a
}

// SameShape returns what is known of two shapes that must be equal. It throws if they are not.
func SameShape(a, b []int) []int {
	if Refine(Tensor(F32, a...), Tensor(F32, b...)) == nil {
		diag.Throwf("shapes %v and %v must be equal", tensor.Shape(a), tensor.Shape(b))
	}
	shape := make([]int, len(a))
	for i := range shape {
		shape[i] = SameSize(a[i], b[i])
	}
	return shape
}

// Broadcast returns the shape to which NumPy would broadcast two. It throws if it would not.
func Broadcast(a, b []int) []int {
	rank := max(len(a), len(b))
	shape := append(slices.Repeat([]int{1}, rank-len(a)), a...)
	for i, y := range b {
		switch x := &shape[rank-len(b)+i]; {
		case *x == y || y == 1:
		case *x == 1 || *x < 0 && y >= 0:
			*x = y
		case *x < 0:
			*x = Dynamic // Either could be 1.
		case y >= 0:
			diag.Throwf("shapes %v and %v do not broadcast", tensor.Shape(a), tensor.Shape(b))
		}
	}
	return shape
}

// Product multiplies sizes.
func Product(sizes ...int) int {
	product := 1
	for _, size := range sizes {
		switch {
		case size == 0 || product == 1:
			product = size
		case size == 1 || product == 0:
		case size < 0 || product < 0:
			product = Dynamic
		case product > maxSize/size:
			diag.Limit.Throwf("sizes %v are too large", tensor.Shape(slices.Clone(sizes)))
		default:
			product *= size
		}
	}
	return product
}

const maxSize = int(^uint(0) >> 2)

// Sum adds sizes.
func Sum(sizes ...int) int {
	sum := 0
	for _, size := range sizes {
		switch {
		case sum == 0:
			sum = size
		case size == 0:
		case size < 0 || sum < 0:
			sum = Dynamic
		default:
			sum += size
		}
	}
	return sum
}

// LeastCount returns the number of elements if each dynamic dimension is 1. Costs are counted by that.
func (t *Type) LeastCount() int64 { return leastCount(t.shape) }

func leastCount(shape []int) int64 {
	count := int64(1)
	for _, size := range shape {
		if size != Dynamic {
			count *= int64(size)
		}
	}
	return count
}

// LeastBytes is LeastCount in bytes. It is 0 for anything but a tensor of numbers.
func (t *Type) LeastBytes() int64 {
	if t.kind != TensorKind || !t.IsNumeric() {
		return 0
	}
	if t.Width() == 4 {
		return (t.LeastCount() + 1) / 2
	}
	return t.LeastCount() * int64((t.Width()+7)/8)
}

// ProductFlops counts the arithmetic of a sum of products, at 2 for a multiply-add. There is one for each
// element of the outputs and each term of its sum, whose sizes are given. A dynamic dimension counts as 1.
func ProductFlops(outputs []int, terms ...int) int64 {
	return 2 * leastCount(outputs) * leastCount(terms)
}
