package sparse

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that take the values along a tensor's last axis as a set, or as a sequence.

var setKernels = host.Table{
	host.Bind(func(c *host.Call) {
		if c.DType(1) == tensor.String {
			combineSets(c, dense.Values[string])
		} else {
			combineSets(c, dense.Numbers[int64])
		}
	}, tf.DenseToDenseSetOperation, tf.DenseToSparseSetOperation, tf.SparseToSparseSetOperation),
	host.Bind(setSizes, tf.SetSize),
	host.Bind(editDistances, tf.EditDistance),
}

// rowGroups records which of the values each row has. A row is a flat position in shape.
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
func (s Tensor) groups(shape []int) rowGroups {
	g := rowGroups{s.Values, shape, map[int][]int{}}
	s.Shape = shape
	rows := s.positions(dense.Iota(len(shape)))
	if !slices.IsSorted(rows) {
		diag.Throw(diag.Errorf("the rows of a sparse tensor are out of order").Fix("sort it with tf.sparse.reorder"))
	}
	for item, row := range rows {
		g.items[row] = append(g.items[row], item)
	}
	return g
}

// setsOperand reads a dense operand or, if there is none of that name, the sparse one that starts at first.
func setsOperand(c *host.Call, name string, first int) rowGroups {
	if tf.HasOperand(c.Op, name) {
		t := c.In(first)
		g := rowGroups{dense.Reshape(t, t.Len()), leadingShape(t.Shape()), map[int][]int{}}
		for row, items := range slices.Collect(slices.Chunk(dense.Iota(t.Len()), max(t.Dim(t.Rank()-1), 1))) {
			g.items[row] = items
		}
		return g
	}
	s := sparseOperand(c, first)
	for i := 1; i < len(s.Indices) && c.Op.Bool("validate_indices"); i++ {
		if slices.Compare(s.Indices[i-1], s.Indices[i]) >= 0 {
			diag.Throwf("the sparse index %v is repeated or out of order", s.Indices[i])
		}
	}
	return s.groups(leadingShape(s.Shape))
}

func combineSets[T cmp.Ordered](c *host.Call, read func(*tensor.Tensor) []T) {
	const inA, inB, inBoth = 1, 2, 3
	wanted := map[string][]int{"a-b": {inA}, "b-a": {inB}, "intersection": {inBoth}, "union": {inA, inB, inBoth}}
	kept, second := wanted[tf.Choice(c.Op, "set_operation", "a-b", "b-a", "intersection", "union")], 3
	if tf.HasOperand(c.Op, "set1") {
		second = 1
	}
	a, b := setsOperand(c, "set1", 0), setsOperand(c, "set2", second)
	shape, joined := ir.SameShape(a.shape, b.shape), host.JoinRows(a.values, b.values)
	for row, items := range b.items {
		for _, item := range items {
			a.items[row] = append(a.items[row], a.values.Len()+item)
		}
	}
	values, result, picks, longest := read(joined), Tensor{}, []int(nil), 0
	for _, row := range slices.Sorted(maps.Keys(a.items)) {
		c.CheckCancelled()
		sides, source, count := map[T]int{}, map[T]int{}, 0
		for _, item := range a.items[row] {
			c.CheckCancelled()
			side := inA
			if item >= a.values.Len() {
				side = inB
			}
			sides[values[item]] |= side
			source[values[item]] = item
		}
		for _, value := range slices.Sorted(maps.Keys(sides)) {
			if slices.Contains(kept, sides[value]) {
				index := append(host.Coordinates(nil, row, shape), count)
				result.Indices = append(result.Indices, index)
				picks = append(picks, source[value])
				count++
			}
		}
		longest = max(longest, count)
	}
	result.Values, result.Shape = c.TakeRows(joined, picks), append(shape, longest)
	c.Return(result.Tensors()...)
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

func setSizes(c *host.Call) {
	g := setsOperand(c, "set", 0)
	sizes, values := c.Zeros(tensor.Int32, g.shape...), comparables(g.values)
	for row, items := range g.items {
		distinct := map[any]bool{}
		for _, item := range items {
			distinct[values[item]] = true
		}
		dense.Values[int32](sizes)[row] = int32(len(distinct))
	}
	c.Return(sizes)
}

func editDistances(c *host.Call) {
	first, second := sparseOperand(c, 0), sparseOperand(c, 3)
	shape := leadingShape(first.Shape)
	if len(first.Shape) != len(second.Shape) {
		diag.Throwf("the hypothesis has rank %d, and the truth rank %d", len(first.Shape), len(second.Shape))
	}
	for axis := range shape {
		shape[axis] = max(shape[axis], second.Shape[axis])
	}
	result, hypotheses, truths := c.Zeros(tensor.Float32, shape...), first.groups(shape), second.groups(shape)
	guessed, actual, normalize := comparables(first.Values), comparables(second.Values), c.Op.Bool("normalize")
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

func levenshtein(c *host.Call, a, b []any) int {
	costs := dense.Iota(len(b) + 1) // From the part of a that is read to each prefix of b.
	for i, x := range a {
		c.CheckCancelled()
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
