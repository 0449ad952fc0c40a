package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that rank or search along the last axis.
var (
	TopKV2 = pure(ir.Def{
		Name:   "TopKV2",
		Doc:    "The k greatest elements in order, with their indices. Of equal ones the first comes first.",
		Ports:  "input: T, k: Tk -> values: T, indices: index_type",
		Attrs:  ir.Attrs{"sorted": true, "index_type": ir.I32},
		Static: []string{"k"},
		Infer:  withShape(func(c *ir.Inference, shape []int) { inferTopK(c, shape, sizeIn(c, 1)) }),
	})
	TopK = pure(ir.Def{
		Name:  "TopK",
		Doc:   "TopKV2 with k as an attribute.",
		Ports: "input: T -> values: T, indices: int32",
		Attrs: ir.Attrs{"sorted": true},
		Infer: withShape(func(c *ir.Inference, shape []int) { inferTopK(c, shape, c.Op.Int("k")) }),
	})
	NthElement = pure(ir.Def{
		Name:  "NthElement",
		Doc:   "The element that sorting would put at position n.",
		Ports: "input: T, n: int32 -> values: T",
		Attrs: ir.Attrs{"reverse": false},
		Infer: withShape(func(c *ir.Inference, shape []int) { c.Set(0, ReducedShape(shape, []int{-1}, false)...) }),
	})
	InTopKV2 = pure(ir.Def{
		Name:  "InTopKV2",
		Doc:   "Whether fewer than k of a row's predictions, which must be finite, are above its target's.",
		Ports: "predictions: float32, targets: T, k: T -> precision: bool",
		Infer: perRow,
	})
	InTopK = pure(ir.Def{
		Name:  "InTopK",
		Doc:   "InTopKV2 with k as an attribute.",
		Ports: "predictions: float32, targets: T -> precision: bool",
		Infer: perRow,
	})
	LowerBound = sortedSearch("LowerBound", "For each value, how many elements of its sorted row are below it.")
	UpperBound = sortedSearch("UpperBound", "For each value, how many elements of its sorted row are not above it.")
)

func inferTopK(c *ir.Inference, shape []int, k int) {
	last := ir.Axis(-1, len(shape))
	diag.Require(shape[last] < 0 || k <= shape[last], "cannot take the top %d of %d elements", k, shape[last])
	shape[last] = k
	c.Set(0, shape...)
	c.Set(1, shape...)
}

func perRow(c *ir.Inference) { c.Set(0, ir.SameSize(c.ShapeOfRank(0, 2)[0], c.ShapeOfRank(1, 1)[0])) }

func sortedSearch(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "sorted_inputs: T, values: T -> output: out_type",
		Attrs: ir.Attrs{"out_type": ir.I32},
		Infer: func(c *ir.Inference) {
			values := c.ShapeOfRank(1, 2)
			c.Set(0, ir.SameSize(values[0], c.ShapeOfRank(0, 2)[0]), values[1])
		},
	})
}
