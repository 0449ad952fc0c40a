package host

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func init() {
	register(func(c *Call) { c.Return(c.sparse(0).sorted().tensors()[:2]...) }, tf.SparseReorder)
	register(func(c *Call) { c.Return(c.sparse(0).slice(c.ints(3), c.ints(4)).tensors()...) }, tf.SparseSlice)
	register(reshapeSparse, tf.SparseReshape)
	register(func(c *Call) { c.Return(c.sparse(0).filled(c, c.single(3))...) }, tf.SparseFillEmptyRows)
	register(concatenateSparse, tf.SparseConcat)
	register(splitSparse, tf.SparseSplit)
}

// sparse is a sparse tensor whose coordinates lie within its shape.
type sparse struct {
	indices [][]int
	values  *tensor.Tensor
	shape   []int
}

// sparse reads the three operands from first on.
func (c *Call) sparse(first int) sparse { return newSparse(c.In(first), c.In(first+1), c.In(first+2)) }

func newSparse(indices, values, shape *tensor.Tensor) sparse {
	fits := values.Rank() == 1 && shape.Rank() == 1 && slices.Equal(indices.Shape(), []int{values.Len(), shape.Len()})
	diag.Require(fits, "indices, values and a shape of shapes %v, %v and %v are no sparse tensor", indices.Shape(), values.Shape(), shape.Shape())
	s, flat := sparse{make([][]int, values.Len()), values, dense.Ints(shape)}, dense.Ints(indices)
	diag.Require(slices.Min(append(s.shape, 0)) == 0, "the sparse shape %v has a negative size", s.shape)
	for i := range s.indices {
		s.indices[i] = slices.Clip(flat[i*len(s.shape):][:len(s.shape)])
		for axis, index := range s.indices[i] {
			if index < 0 || index >= s.shape[axis] {
				diag.Throwf("the sparse index %v lies outside the shape %v", s.indices[i], s.shape)
			}
		}
	}
	return s
}

func (s sparse) tensors() []*tensor.Tensor {
	return []*tensor.Tensor{dense.FromNumbers(tensor.Int64, slices.Concat(s.indices...), len(s.indices), len(s.shape)), s.values, intVector(tensor.Int64, s.shape)}
}

// positions returns the flat position of each value, counting only some axes.
func (s sparse) positions(axes []int) []int {
	ir.Product(dense.Pick(s.shape, axes)...) // It throws if positions could overflow.
	positions := make([]int, len(s.indices))
	for i, index := range s.indices {
		for _, axis := range axes {
			positions[i] = positions[i]*s.shape[axis] + index[axis]
		}
	}
	return positions
}

func (s sparse) pick(items []int) sparse {
	return sparse{dense.Pick(s.indices, items), pickRows(s.values, items), s.shape}
}

// order returns the items sorted, stably, by their first coordinates.
func (s sparse) order(axes int) []int {
	order := dense.Iota(len(s.indices))
	slices.SortStableFunc(order, func(i, j int) int { return slices.Compare(s.indices[i][:axes], s.indices[j][:axes]) })
	return order
}

func (s sparse) sorted() sparse { return s.pick(s.order(len(s.shape))) }

func (s sparse) slice(start, size []int) sparse {
	diag.Require(len(start) == len(s.shape) && len(size) == len(s.shape), "the box at %v of size %v does not fit the shape %v", start, size, s.shape)
	part, kept := sparse{shape: make([]int, len(s.shape))}, []int(nil)
	for axis, whole := range s.shape {
		part.shape[axis] = max(min(size[axis], whole-start[axis]), 0)
	}
	for i, index := range s.indices {
		moved, inside := slices.Clone(index), true
		for axis := range moved {
			moved[axis] -= start[axis]
			inside = inside && moved[axis] >= 0 && moved[axis] < part.shape[axis]
		}
		if inside {
			part.indices, kept = append(part.indices, moved), append(kept, i)
		}
	}
	part.values = pickRows(s.values, kept)
	return part
}

func reshapeSparse(c *Call) {
	s, shape := newSparse(c.In(0), c.zeros(tensor.Bool, c.In(0).Dim(0)), c.In(1)), dense.Ints(c.ranked(2, 1))
	if rest := slices.Index(shape, -1); rest >= 0 {
		shape[rest] = 1
		shape[rest] = ir.Product(s.shape...) / max(ir.Product(shape...), 1)
	}
	diag.Require(slices.Min(append(shape, 0)) == 0 && ir.Product(shape...) == ir.Product(s.shape...), "cannot reshape %v to %v", s.shape, c.ints(2))
	for i, position := range s.positions(dense.Iota(len(s.shape))) {
		s.indices[i] = coordinates(nil, position, shape)
	}
	s.shape = shape
	parts := s.tensors()
	c.Return(parts[0], parts[2])
}

// filled gives empty rows a value. It returns the indices, the values, which rows were empty, and where each old value is.
func (s sparse) filled(c *Call, value *tensor.Tensor) []*tensor.Tensor {
	diag.Require(len(s.shape) > 0, "a scalar has no rows to fill")
	given, empty := len(s.indices), slices.Repeat([]bool{true}, c.checkCount(s.shape[0], "rows"))
	for _, index := range s.indices {
		empty[index[0]] = false
	}
	for row, isEmpty := range empty {
		if isEmpty {
			s.indices = append(s.indices, append([]int{row}, make([]int, len(s.shape)-1)...))
		}
	}
	s.values = joinRows(s.values, c.broadcastTo(value, []int{len(s.indices) - given}))
	order, places := s.order(1), make([]int, len(s.indices))
	for place, item := range order {
		places[item] = place
	}
	return append(s.pick(order).tensors()[:2], dense.Vector(empty...), intVector(tensor.Int64, places[:given]))
}

func concatenateSparse(c *Call) {
	values, shapes := c.Port("values"), c.Port("shapes")
	joined := sparse{values: joinRows(values...), shape: dense.Ints(shapes[0])}
	axis, total := ir.Axis(c.Op.Int("concat_dim"), len(joined.shape)), 0
	for i, indices := range c.Port("indices") {
		part := newSparse(indices, values[i], shapes[i])
		joined.shape[axis] = ir.Dynamic
		ir.SameShape(joined.shape, part.shape)
		for _, index := range part.indices {
			index[axis] += total
		}
		joined.indices, total = append(joined.indices, part.indices...), total+part.shape[axis]
	}
	joined.shape[axis] = total
	c.Return(joined.sorted().tensors()...)
}

func splitSparse(c *Call) {
	s, parts := c.sparse(1), len(c.Outputs)/3
	axis, start, size := ir.Axis(c.Int(0), len(s.shape)), make([]int, len(s.shape)), slices.Clone(s.shape)
	diag.Require(parts <= s.shape[axis], "cannot split size %d into %d parts", s.shape[axis], parts)
	for i := range parts {
		size[axis] = (s.shape[axis] + parts - 1 - i) / parts
		for j, t := range s.slice(start, size).tensors() {
			c.Outputs[j*parts+i] = t
		}
		start[axis] += size[axis]
	}
}
