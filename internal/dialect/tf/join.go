package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that join tensors or take one apart.
var (
	ConcatV2 = pure(ir.Def{
		Name:   "ConcatV2",
		Doc:    "Joins tensors along an axis.",
		Ports:  "values: N*T, axis: Tidx -> output: T",
		Static: []string{"axis"},
		Infer:  func(c *ir.Inference) { inferConcat(c, 0, -1) },
	})
	Concat = pure(ir.Def{
		Name:   "Concat",
		Doc:    "ConcatV2 with the axis first.",
		Ports:  "concat_dim: int32, values: N*T -> output: T",
		Static: []string{"concat_dim"},
		Infer:  func(c *ir.Inference) { inferConcat(c, 1, 0) },
	})
	Pack = pure(ir.Def{
		Name:  "Pack",
		Doc:   "Stacks tensors of one shape along a new axis.",
		Ports: "values: N*T -> output: T",
		Attrs: ir.Attrs{"axis": 0},
		Infer: inferPack,
	})
	Unpack = pure(ir.Def{
		Name:  "Unpack",
		Doc:   "The slices along an axis, without that axis.",
		Ports: "value: T -> output: num*T",
		Attrs: ir.Attrs{"axis": 0},
		Infer: withShape(inferUnpack),
	})
	Split = pure(ir.Def{
		Name:   "Split",
		Doc:    "Cuts an axis into equal parts.",
		Ports:  "split_dim: int32, value: T -> output: num_split*T",
		Static: []string{"split_dim"},
		Infer:  func(c *ir.Inference) { inferSplit(c, 1, 0, equalSplits) },
	})
	SplitV = pure(ir.Def{
		Name:   "SplitV",
		Doc:    "Cuts an axis into parts of given sizes. One may be -1, for what is left.",
		Ports:  "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split*T",
		Static: []string{"size_splits", "split_dim"},
		Infer:  func(c *ir.Inference) { inferSplit(c, 0, 2, statedSplits) },
	})
)

func inferConcat(c *ir.Inference, first, axisOperand int) {
	count, rank := len(c.Op.Operands())-1, -1
	for _, value := range c.Op.Operands()[first : first+count] {
		rank = max(rank, value.Rank())
	}
	if rank < 0 {
		return
	}
	shape := ir.DynamicShape(rank)
	if axis, ok := c.Int(axisOperand); ok {
		axis = ir.Axis(axis, rank)
		total := 0
		for i := range count {
			part := c.ShapeOfRank(first+i, rank)
			total, part[axis] = ir.Sum(total, part[axis]), ir.Dynamic
			shape = ir.SameShape(shape, part)
		}
		shape[axis] = total
		if ir.Product(shape[:axis]...) == 1 {
			joinElements(c, first, count)
		}
	}
	c.Set(0, shape...)
}

func inferPack(c *ir.Inference) {
	count := len(c.Op.Operands())
	shape, ranked := commonShape(c, 0, count)
	if !ranked {
		return
	}
	axis := ir.Axis(c.Op.Int("axis"), len(shape)+1)
	if ir.Product(shape[:axis]...) == 1 {
		joinElements(c, 0, count)
	}
	c.Set(0, slices.Insert(shape, axis, count)...)
}

func inferUnpack(c *ir.Inference, shape []int) {
	axis := ir.Axis(c.Op.Int("axis"), len(shape))
	ir.SameSize(shape[axis], len(c.Op.Results()))
	shape = slices.Delete(shape, axis, axis+1)
	elements, followed := vectorElements(c, 0)
	for i := range c.Op.Results() {
		c.Set(i, shape...)
		if followed {
			setElements(c, i, elements[i:i+1])
		}
	}
}

func inferSplit(c *ir.Inference, value, axisOperand int, parts func(c *ir.Inference, size int) []int) {
	shape, ranked := c.Shape(value)
	if !ranked {
		return
	}
	axis, ok := c.Int(axisOperand)
	if !ok {
		for i := range c.Op.Results() {
			c.Set(i, ir.DynamicShape(len(shape))...)
		}
		return
	}
	axis = ir.Axis(axis, len(shape))
	elements, followed := vectorElements(c, value)
	for i, size := range parts(c, shape[axis]) {
		shape[axis] = size
		c.Set(i, shape...)
		if followed = followed && size >= 0 && size <= len(elements); followed {
			setElements(c, i, elements[:size])
			elements = elements[size:]
		}
	}
}

func equalSplits(c *ir.Inference, size int) []int {
	count := len(c.Op.Results())
	return slices.Repeat([]int{quotient(size, count)}, count)
}

func statedSplits(c *ir.Inference, size int) []int {
	parts, ok := c.Ints(1)
	if !ok {
		if parts, ok = c.AsShape(1); ok && len(parts) == len(c.Op.Results()) {
			return parts
		}
		return ir.DynamicShape(len(c.Op.Results()))
	}
	rest, total := slices.Index(parts, -1), 0
	for i, part := range parts {
		diag.Require(part >= 0 || i == rest, "the sizes %v can have one -1, and no other that is negative", parts)
		total += max(part, 0)
	}
	fits := size < 0 || total == size || total < size && rest >= 0
	diag.Require(fits && len(parts) == len(c.Op.Results()),
		"cannot split size %d into %d parts of sizes %v", size, len(c.Op.Results()), parts)
	if rest >= 0 && size >= 0 {
		parts[rest] = size - total
	}
	return parts
}
