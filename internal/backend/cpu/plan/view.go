package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

// View finds elements of a buffer: at loop indices i it is element Offset + Σ i[d]·Strides[d].
type View struct {
	Buffer  *Buffer
	Offset  int
	Strides []int
}

func (v View) equal(other View) bool {
	return v.Buffer == other.Buffer && v.Offset == other.Offset && slices.Equal(v.Strides, other.Strides)
}

func (v View) withStrides(strides ...[]int) View {
	return View{v.Buffer, v.Offset, slices.Concat(strides...)}
}

func (v View) stridesOf(axes ...[]int) []int { return dense.Pick(v.Strides, slices.Concat(axes...)) }

// Extent returns the least and the greatest element that loops of these sizes reach.
func (v View) Extent(dims []int) (low, high int) {
	low, high = v.Offset, v.Offset
	for d, size := range dims {
		reach := (size - 1) * v.Strides[d]
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

func (v View) checkBounds(dims []int) {
	reach := math.Abs(float64(v.Offset))
	for d, size := range dims {
		reach += math.Abs(float64(size) * float64(v.Strides[d]))
		if size < 1 || reach > 1<<53 {
			diag.Throw(diag.Faultf("a step has loops of sizes %v and strides %v", dims, v.Strides))
		}
	}
	low, high := v.Extent(dims)
	if v.Buffer.Storage != Counting && (low < 0 || high >= v.Buffer.Count) {
		diag.Throw(diag.Faultf("a step reaches elements %d to %d of %d", low, high, v.Buffer.Count))
	}
}

// outermostFirst returns the dimensions in the order in which the view lays them out.
func (v View) outermostFirst(dims int) []int {
	order := dense.Iota(dims)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(abs(v.Strides[b]), abs(v.Strides[a])) })
	return order
}

// covers reports whether loops of these sizes visit every element of the buffer once, going forwards.
func (v View) covers(dims []int) bool {
	order := v.outermostFirst(len(dims))
	return array{dense.Pick(dims, order), v.withStrides(dense.Pick(v.Strides, order))}.isWhole()
}

func abs(x int) int { return max(x, -x) }

func zeros(n int) []int { return make([]int, n) }

// array is where a value of the function lies.
type array struct {
	shape []int
	View
}

func wholeOf(buffer *Buffer, shape []int) array {
	return array{shape, View{Buffer: buffer, Strides: dense.Strides(shape)}}
}

func (a array) count() int { return dense.Count(a.shape) }

// isPacked reports whether the elements follow one another in row-major order.
func (a array) isPacked() bool {
	for axis, stride := range dense.Strides(a.shape) {
		if a.shape[axis] > 1 && a.Strides[axis] != stride {
			return a.count() == 0
		}
	}
	return true
}

func (a array) isWhole() bool { return a.Offset == 0 && a.count() == a.Buffer.Count && a.isPacked() }

func (a array) transposed(permutation []int) array {
	return array{dense.Pick(a.shape, permutation), a.withStrides(dense.Pick(a.Strides, permutation))}
}

// along returns size elements of one axis, from start on, step apart.
func (a array) along(axis, start, size, step int) array {
	part := array{slices.Clone(a.shape), a.withStrides(a.Strides)}
	part.Offset += start * a.Strides[axis]
	part.shape[axis] = size
	part.Strides[axis] *= step
	return part
}

// broadcast repeats the array to a shape, in which its axis i is axes[i].
func (a array) broadcast(shape, axes []int) array {
	strides := zeros(len(shape))
	for i, axis := range axes {
		if a.shape[i] != 1 {
			strides[axis] = a.Strides[i]
		}
	}
	return array{shape, a.withStrides(strides)}
}

// reshaped reports false if strides cannot express the new shape.
func (a array) reshaped(shape []int) (array, bool) {
	strides := zeros(len(shape))
	axis, left, stride := len(a.shape), 1, 0 // The elements left of the evenly spaced run being handed out.
	for d := len(shape) - 1; d >= 0 && a.count() > 0; d-- {
		for left%shape[d] != 0 {
			axis--
			switch {
			case a.shape[axis] == 1:
			case left == 1:
				left, stride = a.shape[axis], a.Strides[axis]
			case a.Strides[axis] == left*stride:
				left *= a.shape[axis]
			default:
				return array{}, false
			}
		}
		strides[d] = stride
		left, stride = left/shape[d], stride*shape[d]
	}
	return array{shape, a.withStrides(strides)}, true
}
