package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that select elements, so that the size of a result depends on the data.
var (
	Where = pureHost(ir.Def{
		Name:  "Where",
		Doc:   "The coordinates of the elements that are not zero, a row for each.",
		Ports: "input: T -> index: int64",
		Infer: func(c *ir.Inference) { c.Set(0, ir.Dynamic, c.Op.In(0).Rank()) },
	})
	Unique = unique("Unique", "", "",
		"The distinct elements in order of first use, and the place of each element among them.")
	UniqueV2           = unique("UniqueV2", ", axis: Taxis", "", "Unique of the slices along an axis.")
	UniqueWithCounts   = unique("UniqueWithCounts", "", ", count: out_idx", "Unique, with how often each occurs.")
	UniqueWithCountsV2 = unique("UniqueWithCountsV2", ", axis: Taxis", ", count: out_idx",
		"UniqueV2, with how often each occurs.")
	ListDiff = pureHost(ir.Def{
		Name:  "ListDiff",
		Doc:   "The elements of x that y lacks, with their indices.",
		Ports: "x: T, y: T -> out: T, idx: out_idx",
		Attrs: ir.Attrs{"out_idx": ir.I32},
		Infer: ofRanks(1, 1),
	})
	DynamicPartition = pureHost(ir.Def{
		Name:  "DynamicPartition",
		Doc:   "Deals slices to the results that partitions name.",
		Ports: "data: T, partitions: int32 -> outputs: num_partitions*T",
		Infer: func(c *ir.Inference) {
			if shape, ok := slicesShape(c, 1, 0); ok {
				for i := range c.Op.Results() {
					c.Set(i, shape...)
				}
			}
		},
	})
	DynamicStitch         = stitch("DynamicStitch")
	ParallelDynamicStitch = stitch("ParallelDynamicStitch")
)

// ofRanks is the rule of ops that fix only the ranks of their results.
func ofRanks(ranks ...int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		for i, rank := range ranks {
			c.Set(i, ir.DynamicShape(rank)...)
		}
	}
}

func unique(name, operands, results, doc string) *ir.Def {
	return pureHost(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "x: T" + operands + " -> y: T, idx: out_idx" + results,
		Attrs: ir.Attrs{"out_idx": ir.I32},
		Infer: func(c *ir.Inference) {
			if operands == "" {
				c.Set(0, ir.Dynamic)
				c.Set(1, c.ShapeOfRank(0, 1)...)
			} else if rank := c.Op.In(0).Rank(); rank >= 0 {
				ofRanks(rank, 1)(c)
			}
			if results != "" {
				c.Set(2, ir.Dynamic)
			}
		},
	})
}

// slicesShape returns the shape of any number of the slices that one operand's indices pick from another.
func slicesShape(c *ir.Inference, indices, data int) ([]int, bool) {
	shape, ranked := c.Shape(data)
	rank := c.Op.In(indices).Rank()
	if !ranked || rank < 0 {
		return nil, false
	}
	requireRank(c, shape, rank)
	return slices.Insert(shape[rank:], 0, ir.Dynamic), true
}

func stitch(name string) *ir.Def {
	return pureHost(ir.Def{
		Name:  name,
		Doc:   "Puts each slice of data in the row that its index names; the last one wins.",
		Ports: "indices: N*int32, data: N*T -> merged: T",
		Infer: func(c *ir.Inference) {
			count := len(c.Op.Operands()) / 2
			shape, ok := slicesShape(c, 0, count)
			if !ok {
				return
			}
			rows := 0
			for i := range count {
				indices, known := c.Ints(i)
				if !known {
					rows = ir.Dynamic
					break
				}
				rows = max(rows, slices.Max(append(indices, -1))+1)
			}
			shape[0] = rows
			c.Set(0, shape...)
		},
	})
}
