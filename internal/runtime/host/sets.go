package host

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that take the values along a tensor's last axis as a set, or as a sequence.

func init() {
	register(func(c *Call) {
		if c.DType(1) == tensor.String {
			combineSets(c, dense.Values[string])
		} else {
			combineSets(c, dense.Numbers[int64])
		}
	}, tf.DenseToDenseSetOperation, tf.DenseToSparseSetOperation, tf.SparseToSparseSetOperation)
	register(setSizes, tf.SetSize)
	register(editDistances, tf.EditDistance)
}

// rowGroups says which of the values each row has. A row is a flat position in shape.
type rowGroups struct {
	values *tensor.Tensor
	shape  []int
	items  map[int][]int
}

func leadingShape(shape []int) []int {
	diag.Require(len(shape) >= 2, "the rank must be 2 or more, but the shape is %v", shape)
	return slices.Clone(shape[:len(shape)-1])
}

// groups returns the rows of s within a shape that is no smaller than its own.
func (s sparse) groups(shape []int) rowGroups {
	g := rowGroups{s.values, shape, map[int][]int{}}
	s.shape = shape
	rows := s.positions(dense.Iota(len(shape)))
	if !slices.IsSorted(rows) {
		diag.Throw(diag.Errorf("the rows of a sparse tensor are out of order").Fix("sort it with tf.sparse.reorder"))
	}
	for item, row := range rows {
		g.items[row] = append(g.items[row], item)
	}
	return g
}

// sets reads a dense operand or, if there is none of that name, the sparse one that starts at first.
func (c *Call) sets(name string, first int) rowGroups {
	if tf.HasOperand(c.Op, name) {
		t := c.In(first)
		g := rowGroups{dense.Reshape(t, t.Len()), leadingShape(t.Shape()), map[int][]int{}}
		for row, items := range slices.Collect(slices.Chunk(dense.Iota(t.Len()), max(t.Dim(t.Rank()-1), 1))) {
			g.items[row] = items
		}
		return g
	}
	s := c.sparse(first)
	for i := 1; i < len(s.indices) && c.Op.Bool("validate_indices"); i++ {
		if slices.Compare(s.indices[i-1], s.indices[i]) >= 0 {
			diag.Throwf("the sparse index %v is repeated or out of order", s.indices[i])
		}
	}
	return s.groups(leadingShape(s.shape))
}

func combineSets[T cmp.Ordered](c *Call, read func(*tensor.Tensor) []T) {
	const inA, inB, inBoth = 1, 2, 3
	wanted := map[string][]int{"a-b": {inA}, "b-a": {inB}, "intersection": {inBoth}, "union": {inA, inB, inBoth}}
	kept, second := wanted[tf.Choice(c.Op, "set_operation", "a-b", "b-a", "intersection", "union")], 3
	if tf.HasOperand(c.Op, "set1") {
		second = 1
	}
	a, b := c.sets("set1", 0), c.sets("set2", second)
	shape, joined := ir.SameShape(a.shape, b.shape), joinRows(a.values, b.values)
	for row, items := range b.items {
		for _, item := range items {
			a.items[row] = append(a.items[row], a.values.Len()+item)
		}
	}
	values, result, picks, longest := read(joined), sparse{}, []int(nil), 0
	for _, row := range slices.Sorted(maps.Keys(a.items)) {
		c.checkCancelled()
		sides, source, count := map[T]int{}, map[T]int{}, 0
		for _, item := range a.items[row] {
			c.checkCancelled()
			side := inA
			if item >= a.values.Len() {
				side = inB
			}
			sides[values[item]] |= side
			source[values[item]] = item
		}
		for _, value := range slices.Sorted(maps.Keys(sides)) {
			if slices.Contains(kept, sides[value]) {
				result.indices, picks = append(result.indices, append(coordinates(nil, row, shape), count)), append(picks, source[value])
				count++
			}
		}
		longest = max(longest, count)
	}
	result.values, result.shape = c.takeRows(joined, picks), append(shape, longest)
	c.Return(result.tensors()...)
}

// comparables returns elements of any dtype in a form that == compares.
func comparables(t *tensor.Tensor) []any {
	switch elem := ir.ElemOf(t.DType()); {
	case elem == ir.String:
		return dense.Map(dense.Values[string](t), func(x string) any { return x })
	case elem.IsFloat() || elem.IsComplex():
		return dense.Map(dense.Complexes(t), func(x complex128) any { return x })
	}
	return dense.Map(dense.Numbers[int64](t), func(x int64) any { return x })
}

func setSizes(c *Call) {
	g := c.sets("set", 0)
	sizes, values := c.zeros(tensor.Int32, g.shape...), comparables(g.values)
	for row, items := range g.items {
		distinct := map[any]bool{}
		for _, item := range items {
			distinct[values[item]] = true
		}
		dense.Values[int32](sizes)[row] = int32(len(distinct))
	}
	c.Return(sizes)
}

func editDistances(c *Call) {
	first, second := c.sparse(0), c.sparse(3)
	shape := leadingShape(first.shape)
	diag.Require(len(first.shape) == len(second.shape), "the hypothesis has rank %d, and the truth rank %d", len(first.shape), len(second.shape))
	for axis := range shape {
		shape[axis] = max(shape[axis], second.shape[axis])
	}
	result, hypotheses, truths := c.zeros(tensor.Float32, shape...), first.groups(shape), second.groups(shape)
	guessed, actual, normalize := comparables(first.values), comparables(second.values), c.Op.Bool("normalize")
	distances := dense.Values[float32](result)
	for row := range distances {
		truth := truths.items[row]
		distances[row] = float32(levenshtein(c, dense.Pick(guessed, hypotheses.items[row]), dense.Pick(actual, truth)))
		if normalize && distances[row] > 0 {
			distances[row] /= float32(len(truth))
		}
	}
	c.Return(result)
}

func levenshtein(c *Call, a, b []any) int {
	costs := dense.Iota(len(b) + 1) // From the part of a that is read to each prefix of b.
	for i, x := range a {
		c.checkCancelled()
		diagonal := costs[0]
		costs[0] = i + 1
		for j, y := range b {
			if x != y {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(b)]
}
