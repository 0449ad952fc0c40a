package lists

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/sparse"
	"github.com/tensorlathe/lathe/tensor"
)

// Ragged tensors as single values, which is how tf.map_fn hands their rows to a loop and collects them.

var raggedVariantKernels = host.Table{
	host.Bind(packRagged, tf.RaggedTensorToVariant),
	host.Bind(unpackRagged, tf.RaggedTensorFromVariant),
	host.BindVariant(func(c *host.Call) {
		rows := host.As[variants](c.Inputs[0], "a vector of ragged tensors")
		l := listOf(c.Pool, statedShape(c, 1), len(rows))
		copy(l.items, rows)
		c.Outputs[0] = l
	}, tf.TensorListFromTensor),
	host.BindVariant(func(c *host.Call) {
		var shape []int
		if rows, ok := c.Inputs[0].(variants); ok {
			shape = []int{len(rows)}
		}
		c.Return(host.IntVector(c.DType(0), shape))
	}, tf.Shape),
}

// variants is a vector of values that are not tensors.
type variants []host.Value

// ragged has splits for each ragged axis, outermost first. With none, it is just its values.
type ragged struct {
	splits [][]int
	values *tensor.Tensor
}

func (r ragged) rows() int {
	if len(r.splits) > 0 {
		return len(r.splits[0]) - 1
	}
	return host.AsRows(r.values, 1).Dim(0)
}

func (r ragged) row(index int) ragged {
	shape := r.values.Shape()
	width := dense.Count(shape[1:])
	if len(r.splits) == 0 {
		return ragged{values: host.ViewOf(r.values, index*width, shape[1:])}
	}
	var row ragged
	start, end := r.splits[0][index], r.splits[0][index+1]
	for _, splits := range r.splits[1:] {
		rebased := dense.Map(splits[start:end+1], func(split int) int { return split - splits[start] })
		row.splits = append(row.splits, rebased)
		start, end = splits[start], splits[end]
	}
	shape[0] = end - start
	row.values = host.ViewOf(r.values, start*width, shape)
	return row
}

func packRagged(c *host.Call) {
	whole := ragged{values: c.In(-1)}
	if splits := c.Port("rt_nested_splits"); len(splits) > 0 {
		whole.splits = sparse.NestedSplits(splits, whole.values)
	}
	if !c.Op.Bool("batched_input") {
		c.Outputs[0] = whole
		return
	}
	rows := make(variants, checkItems(c, whole.rows()))
	for i := range rows {
		rows[i] = whole.row(i)
	}
	c.Outputs[0] = rows
}

func unpackRagged(c *host.Call) {
	rank := len(c.Outputs) - 1
	read := func(value host.Value, rank int) ragged {
		r, stated := host.As[ragged](value, "a ragged tensor"), c.Op.Int("input_ragged_rank")
		fits := len(r.splits) == rank && (stated < 0 || stated == rank)
		diag.Require(fits, "a tensor of ragged rank %d does not fit the ranks that the op states", len(r.splits))
		held, wanted := r.values.DType(), c.DType(len(c.Outputs)-1)
		diag.Require(held == wanted, "the ragged tensor holds %v, but %v is asked for", held, wanted)
		return r
	}
	var whole ragged
	if rows, ok := c.Inputs[0].(variants); ok {
		parts := dense.Map(rows, func(row host.Value) ragged { return read(row, max(rank-1, 0)) })
		for _, part := range parts {
			c.Charge(limit.Held(part.values))
		}
		whole = stackRagged(parts, rank, c.DType(rank))
	} else {
		whole = read(c.Inputs[0], rank)
	}
	for level, splits := range whole.splits {
		c.Outputs[level] = host.IntVector(c.DType(level), splits)
	}
	c.Outputs[rank] = whole.values
}

// stackRagged makes rows into a tensor of a ragged rank.
func stackRagged(rows []ragged, rank int, dtype tensor.DType) ragged {
	whole, parts := ragged{make([][]int, rank), dense.Zeros(dtype, 0)}, []*tensor.Tensor(nil)
	for level := range whole.splits {
		whole.splits[level] = []int{0}
	}
	for _, row := range rows {
		if rank == 0 {
			parts = append(parts, dense.Reshape(row.values, append([]int{1}, row.values.Shape()...)...))
			continue
		}
		for level, splits := range append([][]int{{0, row.rows()}}, row.splits...) {
			before := whole.splits[level][len(whole.splits[level])-1]
			for _, split := range splits[1:] {
				whole.splits[level] = append(whole.splits[level], before+split)
			}
		}
		parts = append(parts, row.values)
	}
	if len(parts) > 0 {
		whole.values = host.JoinRows(parts...)
	}
	return whole
}
