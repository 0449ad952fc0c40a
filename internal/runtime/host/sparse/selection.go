package sparse

import (
	"math/cmplx"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var selectionKernels = host.Table{
	host.Bind(where, tf.Where),
	host.Bind(unique, tf.Unique, tf.UniqueV2, tf.UniqueWithCounts, tf.UniqueWithCountsV2),
	host.Bind(listDiff, tf.ListDiff),
	host.Bind(partition, tf.DynamicPartition),
	host.Bind(stitch, tf.DynamicStitch, tf.ParallelDynamicStitch),
}

func where(c *host.Call) {
	var found []int
	count, shape := 0, c.In(0).Shape()
	for flat, value := range dense.Complexes(c.In(0)) {
		if value != 0 {
			c.Charge(int64(8 * len(shape)))
			found, count = host.Coordinates(found, flat, shape), count+1
		}
	}
	c.Return(dense.FromNumbers(tensor.Int64, found, count, len(shape)))
}

// rowKeys returns a text for each row of t that is the same for equal rows. A row with a NaN equals none.
func rowKeys(c *host.Call, t *tensor.Tensor) []string {
	keys, width := make([]string, t.Dim(0)), dense.Count(t.Shape()[1:])
	switch elem := ir.ElemOf(t.DType()); {
	case elem == ir.String && width == 1:
		copy(keys, dense.Values[string](t))
	case elem == ir.String:
		for i, text := range dense.Values[string](t) {
			c.CheckCancelled()
			keys[i/width] += strconv.Quote(text)
		}
	case elem.IsFloat() || elem.IsComplex():
		values := dense.Complexes(t)
		for i := range values {
			values[i] += 0 // Both zeros become the positive one.
		}
		for row := range keys {
			c.CheckCancelled()
			if items := values[row*width:][:width]; slices.ContainsFunc(items, cmplx.IsNaN) {
				keys[row] = strconv.Itoa(row)
			} else {
				keys[row] = string(dense.Bytes(items))
			}
		}
	default:
		size := width * t.DType().Size()
		for row := range keys {
			c.CheckCancelled()
			keys[row] = string(t.Bytes()[row*size:][:size])
		}
	}
	return keys
}

func unique(c *host.Call) {
	axis := 0
	if len(c.Inputs) > 1 && c.In(1).Len() > 0 {
		axis = ir.Axis(c.Int(1), c.In(0).Rank())
	} else {
		c.Ranked(0, 1)
	}
	swap := dense.Iota(c.In(0).Rank())
	swap[0], swap[axis] = axis, 0
	rows, seen := dense.Transpose(c.In(0), swap), map[string]int{}
	var firsts, places, counts []int
	for row, key := range rowKeys(c, rows) {
		c.CheckCancelled()
		place, ok := seen[key]
		if !ok {
			place = len(firsts)
			seen[key], firsts, counts = place, append(firsts, row), append(counts, 0)
		}
		places = append(places, place)
		counts[place]++
	}
	results := []*tensor.Tensor{
		dense.Transpose(c.TakeRows(rows, firsts), swap),
		host.IntVector(c.DType(1), places),
		host.IntVector(c.DType(1), counts),
	}
	c.Return(results[:len(c.Outputs)]...)
}

func listDiff(c *host.Call) {
	x := c.Ranked(0, 1)
	keys, excluded := rowKeys(c, host.JoinRows(x, c.Ranked(1, 1))), map[string]bool{}
	for _, key := range keys[x.Len():] {
		c.CheckCancelled()
		excluded[key] = true
	}
	kept := slices.DeleteFunc(dense.Iota(x.Len()), func(i int) bool {
		c.CheckCancelled()
		return excluded[keys[i]]
	})
	c.Return(c.TakeRows(x, kept), host.IntVector(c.DType(1), kept))
}

// SlicesBy returns data with a row for each of indices, whose shape must start its own.
func SlicesBy(data, indices *tensor.Tensor) *tensor.Tensor {
	rows := host.AsRows(data, indices.Rank())
	fits := slices.Equal(data.Shape()[:indices.Rank()], indices.Shape())
	diag.Require(fits, "the shape %v of the data does not start with %v", data.Shape(), indices.Shape())
	return rows
}

func partition(c *host.Call) {
	rows, members := SlicesBy(c.In(0), c.In(1)), make([][]int, len(c.Outputs))
	for row, part := range host.CheckIndices(c.Ints(1), len(members), "partition") {
		members[part] = append(members[part], row)
	}
	for part, picked := range members {
		c.Outputs[part] = c.TakeRows(rows, picked)
	}
}

func stitch(c *host.Call) {
	var targets []int
	data := c.Port("data")
	for i, indices := range c.Port("indices") {
		targets, data[i] = append(targets, dense.Ints(indices)...), SlicesBy(data[i], indices)
	}
	sources := slices.Repeat([]int{-1}, c.CheckCount(slices.Max(append(targets, -1))+1, "rows"))
	for source, target := range host.CheckIndices(targets, len(sources), "index") {
		sources[target] = source
	}
	c.Return(c.TakeRows(host.JoinRows(data...), sources))
}
