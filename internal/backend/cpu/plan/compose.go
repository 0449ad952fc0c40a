package plan

import "github.com/tensorlathe/lathe/internal/base/dense"

// indexMap gives the indices of one nest's outer loops as a function of another's: at the second's
// indices i, index a of the first is origin[a] + Σ i[d]·steps[d][a].
type indexMap struct {
	origin []int
	steps  [][]int
}

// carry returns a view of the first nest as the second sees it.
func (m indexMap) carry(v View) View {
	dot := func(index []int) (sum int) {
		for axis, i := range index {
			sum += i * v.Strides[axis]
		}
		return sum
	}
	carried := View{v.Buffer, v.Offset + dot(m.origin), zeros(len(m.steps))}
	for d, step := range m.steps {
		carried.Strides[d] = dot(step)
	}
	return carried
}

// digits writes a position in a row-major array as an index. Only the first digit can be out of range.
func digits(position int, sizes []int) []int {
	index := zeros(len(sizes))
	for axis := len(sizes) - 1; axis >= 0; axis-- {
		if index[axis] = position; axis > 0 {
			index[axis], position = position%sizes[axis], position/sizes[axis]
		}
	}
	return index
}

// align splits n's loops so that, if it can be done, none of them runs a view over the end of an axis
// of a row-major array of these sizes. The view is n.Views()[view].
func (n *Nest) align(view int, sizes []int) {
	strides := dense.Strides(sizes)
	for d := 0; d < len(n.Dims); d++ {
		stride := abs(n.view(view).Strides[d])
		for axis := len(sizes) - 2; axis >= 0 && stride > 0; axis-- {
			trips := strides[axis] / stride
			evenlyCrossed := trips > 1 && strides[axis]%stride == 0
			if evenlyCrossed && n.Dims[d] > trips && n.Dims[d]%trips == 0 {
				n.split(d, trips)
				d--
				break
			}
		}
	}
}

// indexMapOf follows a view, over loops of sizes dims, through a row-major array. It reports false if
// the view runs over the end of an axis, where strides cannot follow it.
func indexMapOf(v View, dims, sizes []int) (indexMap, bool) {
	steps := dense.Map(v.Strides, func(stride int) []int { return digits(stride, sizes) })
	m := indexMap{origin: digits(v.Offset, sizes), steps: steps}
	for axis, size := range sizes {
		along := View{Offset: m.origin[axis], Strides: make([]int, 0, 16)}
		for _, step := range m.steps {
			along.Strides = append(along.Strides, step[axis])
		}
		if low, high := along.Extent(dims); low < 0 || high >= size {
			return indexMap{}, false
		}
	}
	return m, true
}
