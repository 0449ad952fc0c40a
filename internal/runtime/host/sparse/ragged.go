package sparse

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var raggedKernels = host.Table{
	host.Bind(func(c *host.Call) {
		if ir.ElemOf(c.DType(1)).IsFloat() {
			raggedRange[float64](c)
		} else {
			raggedRange[int64](c)
		}
	}, tf.RaggedRange),
	host.Bind(fillRaggedRows, tf.RaggedFillEmptyRows),
	host.Bind(raggedGather, tf.RaggedGather),
	host.Bind(raggedToSparse, tf.RaggedTensorToSparse),
	host.Bind(raggedToDense, tf.RaggedTensorToTensor),
}

// RowSplits reads where each row of so many items starts, and where the last ends.
func RowSplits(t *tensor.Tensor, items int) []int {
	splits := dense.Ints(t)
	isVector := t.Rank() == 1 && len(splits) > 0
	valid := isVector && splits[0] == 0 && splits[len(splits)-1] == items && slices.IsSorted(splits)
	diag.Require(valid, "row splits must rise from 0 to %d, the number of items", items)
	return splits
}

// NestedSplits reads the splits of every ragged axis, outermost first.
func NestedSplits(tensors []*tensor.Tensor, values *tensor.Tensor) [][]int {
	diag.Require(len(tensors) > 0, "a ragged tensor has no row splits")
	nested, items := make([][]int, len(tensors)), host.AsRows(values, 1).Dim(0)
	for level, t := range slices.Backward(tensors) {
		nested[level] = RowSplits(t, items)
		items = t.Len() - 1
	}
	return nested
}

// RowIDs returns the row of each item.
func RowIDs(splits []int) []int {
	var ids []int
	for row, end := range splits[1:] {
		for len(ids) < end {
			ids = append(ids, row)
		}
	}
	return ids
}

// PlacesInRows returns each item's place in its row, and the length of the longest row.
func PlacesInRows(ids []int) (places []int, longest int) {
	places = make([]int, len(ids))
	for i, id := range ids {
		if i > 0 && id == ids[i-1] {
			places[i] = places[i-1] + 1
		}
		longest = max(longest, places[i]+1)
	}
	return places, longest
}

// FromRows returns the rows of a ragged matrix as a sparse one.
func FromRows(values *tensor.Tensor, splits []int) Tensor {
	ids := RowIDs(splits)
	places, longest := PlacesInRows(ids)
	s := Tensor{make([][]int, len(ids)), values, []int{len(splits) - 1, longest}}
	for i, id := range ids {
		s.Indices[i] = []int{id, places[i]}
	}
	return s
}

func raggedRange[T int64 | float64](c *host.Call) {
	shape := ir.Broadcast(ir.Broadcast(c.In(0).Shape(), c.In(1).Shape()), ir.Broadcast(c.In(2).Shape(), []int{1}))
	operand := func(i int) []T { return dense.Numbers[T](c.BroadcastTo(c.In(i), shape)) }
	limits, deltas, splits, values := operand(1), operand(2), []int{0}, []T(nil)
	for row, start := range operand(0) {
		diag.Require(deltas[row] != 0, "a range's delta cannot be 0")
		steps := float64(limits[row]-start) / float64(deltas[row])
		if c.DType(1) == tensor.Float32 {
			steps = float64(float32(limits[row]-start) / float32(deltas[row]))
		}
		count := int(min(max(math.Ceil(steps), 0), math.MaxInt32))
		splits = append(splits, c.CheckCount(len(values)+count, "values"))
		for i := range count {
			values = append(values, start+T(i)*deltas[row])
		}
	}
	c.Return(host.IntVector(c.DType(0), splits), dense.FromNumbers(c.DType(1), values, len(values)))
}

func raggedGather(c *host.Call) {
	values, indices := c.In(-2), c.In(-1)
	nested := NestedSplits(c.Port("params_nested_splits"), values)
	var all [][]int
	for axis := 1; axis < indices.Rank(); axis++ { // The inner axes of the indices become ragged ones.
		splits := dense.Iota(dense.Count(indices.Shape()[:axis]) + 1)
		for row := range splits {
			splits[row] *= indices.Dim(axis)
		}
		all = append(all, splits)
	}
	rows := host.CheckIndices(dense.Ints(indices), len(nested[0])-1, "index")
	for _, splits := range nested {
		items, picked := []int(nil), []int{0}
		for _, row := range rows {
			for item := splits[row]; item < splits[row+1]; item++ {
				items = append(items, item)
			}
			picked = append(picked, c.CheckCount(len(items), "values"))
		}
		rows, all = items, append(all, picked)
	}
	var results []*tensor.Tensor
	for _, splits := range all[len(all)-min(len(c.Outputs)-1, len(all)):] {
		results = append(results, host.IntVector(c.DType(0), splits))
	}
	c.Return(append(results, c.TakeRows(values, rows))...)
}

func raggedToSparse(c *host.Call) {
	values := c.In(-1)
	nested := NestedSplits(c.Port("rt_nested_splits"), values)
	shape, prefixes := []int{len(nested[0]) - 1}, make([][]int, len(nested[0])-1)
	for row := range prefixes {
		prefixes[row] = []int{row}
	}
	for _, splits := range nested {
		ids := RowIDs(splits)
		places, longest := PlacesInRows(ids)
		prefixes, shape = dense.Pick(prefixes, ids), append(shape, longest)
		for i, prefix := range prefixes {
			prefixes[i] = append(slices.Clip(prefix), places[i])
		}
	}
	inner := values.Shape()[1:]
	s := Tensor{make([][]int, values.Len()), dense.Reshape(values, values.Len()), append(shape, inner...)}
	for i := range s.Indices {
		s.Indices[i] = host.Coordinates(slices.Clip(prefixes[i/dense.Count(inner)]), i%dense.Count(inner), inner)
	}
	c.Return(s.Tensors()...)
}

func raggedToDense(c *host.Call) {
	values := host.AsRows(c.In(1), 1)
	partitions, kinds := c.Port("row_partition_tensors"), ir.ListAttr[string](c.Op, "row_partition_types")
	diag.Require(len(kinds) == len(partitions) && len(kinds) > 0, "there must be a type for each row partition")
	rows := partitions[0].Len() - 1
	if kinds[0] == "FIRST_DIM_SIZE" {
		rows, partitions, kinds = c.Int(3), partitions[1:], kinds[1:]
	}
	shape := append(ir.DynamicShape(len(kinds)+1), values.Shape()[1:]...)
	if c.In(0).Rank() > 0 {
		shape = ir.SameShape(shape, c.Ints(0))
	}
	// slots has the flat place of each item of a level in the result, or -1 if the shape cuts it off.
	slots, ids := []int{0}, make([]int, c.CheckCount(rows, "rows"))
	for level := 0; ; level++ {
		places, longest := PlacesInRows(ids)
		if shape[level] < 0 {
			shape[level] = longest
		}
		c.CheckCount(ir.Product(shape[:level+1]...), "elements")
		slots = dense.Pick(slots, host.CheckIndices(ids, len(slots), "row"))
		for i, slot := range slots {
			if slots[i] = slot*shape[level] + places[i]; slot < 0 || places[i] >= shape[level] {
				slots[i] = -1
			}
		}
		if level == len(kinds) {
			break
		}
		ids = partitionIDs(c, kinds[level], partitions[level])
	}
	if len(slots) != values.Dim(0) {
		diag.Throwf("the row partitions have %d items, but there are %d values", len(slots), values.Dim(0))
	}
	sources := slices.Repeat([]int{len(slots)}, dense.Count(shape[:len(kinds)+1]))
	for item, slot := range slots {
		if slot >= 0 {
			sources[slot] = item
		}
	}
	padding := c.BroadcastTo(c.In(2), slices.Replace(values.Shape(), 0, 1, 1))
	c.Return(dense.Reshape(c.TakeRows(host.JoinRows(values, padding), sources), shape...))
}

func partitionIDs(c *host.Call, kind string, partition *tensor.Tensor) []int {
	numbers := dense.Ints(partition)
	if kind == "ROW_SPLITS" {
		return RowIDs(RowSplits(partition, c.CheckCount(slices.Max(append(numbers, 0)), "values")))
	}
	areRowIDs := kind == "VALUE_ROWIDS" && slices.IsSorted(numbers)
	diag.Require(areRowIDs, "a row partition must be ROW_SPLITS, or VALUE_ROWIDS in order")
	return numbers
}

func fillRaggedRows(c *host.Call) {
	ids := c.Ranked(0, 1)
	results := New(dense.Reshape(ids, ids.Len(), 1), c.In(1), dense.Reshape(c.Single(2), 1)).filled(c, c.Single(3))
	results[0] = dense.Reshape(results[0], results[0].Len())
	c.Return(results...)
}
