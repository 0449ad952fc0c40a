package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that move blocks of pixels into the channels or the batch, and back.
var (
	SpaceToDepth = pure(ir.Def{
		Name:  "SpaceToDepth",
		Doc:   "Moves each square of block_size into the channels.",
		Ports: "input: T -> output: T",
		Attrs: ir.Attrs{"data_format": "NHWC"},
		Infer: movingDepth(quotient, times),
	})
	DepthToSpace = pure(ir.Def{
		Name:  "DepthToSpace",
		Doc:   "The inverse of SpaceToDepth.",
		Ports: "input: T -> output: T",
		Attrs: ir.Attrs{"data_format": "NHWC"},
		Infer: movingDepth(times, quotient),
	})
	SpaceToBatchND = pure(ir.Def{
		Name:   "SpaceToBatchND",
		Doc:    "Pads with zeros, and gives each position within a block its own batch items.",
		Ports:  "input: T, block_shape: Tblock_shape, paddings: Tpaddings -> output: T",
		Static: []string{"block_shape", "paddings"},
		Infer:  withShape(inferSpaceToBatch),
	})
	BatchToSpaceND = pure(ir.Def{
		Name:   "BatchToSpaceND",
		Doc:    "The inverse of SpaceToBatchND, with crops for paddings.",
		Ports:  "input: T, block_shape: Tblock_shape, crops: Tcrops -> output: T",
		Static: []string{"block_shape", "crops"},
		Infer:  withShape(inferBatchToSpace),
	})
	SpaceToBatch = pure(ir.Def{
		Name:   "SpaceToBatch",
		Doc:    "SpaceToBatchND on squares of block_size.",
		Ports:  "input: T, paddings: Tpaddings -> output: T",
		Static: []string{"paddings"},
		Infer:  withShape(inferSpaceToBatch),
	})
	BatchToSpace = pure(ir.Def{
		Name:   "BatchToSpace",
		Doc:    "BatchToSpaceND on squares of block_size.",
		Ports:  "input: T, crops: Tidx -> output: T",
		Static: []string{"crops"},
		Infer:  withShape(inferBatchToSpace),
	})
)

func times(size, factor int) int { return ir.Product(size, factor) }

func movingDepth(space, depth func(size, by int) int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		block, format := c.Op.Int("block_size"), FormatOf(c.Op)
		diag.Require(block > 0, "block_size must be positive, but is %d", block)
		batch, spatial, channels := format.Split(c.ShapeOfRank(0, 4))
		sizes := []int{space(spatial[0], block), space(spatial[1], block)}
		c.Set(0, format.Join(batch, sizes, depth(channels, block*block))...)
	}
}

func blockAndMargins(c *ir.Inference, shape []int) (block, low, high []int, ok bool) {
	if HasOperand(c.Op, "block_shape") {
		block, ok = sizesIn(c, 1)
	} else {
		block, ok = []int{c.Op.Int("block_size"), c.Op.Int("block_size")}, true
	}
	if !ok {
		c.Set(0, ir.DynamicShape(len(shape))...)
		return nil, nil, nil, false
	}
	requireRank(c, shape, 1+len(block))
	diag.Require(!slices.Contains(block, 0), "a block of %v is empty", block)
	low, high = Pairs(sizesOfLength(c, len(c.Op.Operands())-1, 2*len(block)))
	return block, low, high, true
}

func inferSpaceToBatch(c *ir.Inference, shape []int) {
	block, low, high, ok := blockAndMargins(c, shape)
	if !ok {
		return
	}
	for i, size := range block {
		shape[0], shape[i+1] = times(shape[0], size), quotient(ir.Sum(low[i], shape[i+1], high[i]), size)
	}
	c.Set(0, shape...)
}

func inferBatchToSpace(c *ir.Inference, shape []int) {
	block, low, high, ok := blockAndMargins(c, shape)
	if !ok {
		return
	}
	for i, size := range block {
		shape[0], shape[i+1] = quotient(shape[0], size), difference(times(shape[i+1], size), ir.Sum(low[i], high[i]))
	}
	c.Set(0, shape...)
}

// difference returns what is left of a size when a part is cut from it.
func difference(size, cut int) int {
	switch {
	case cut == 0:
		return size
	case size < 0 || cut < 0:
		return ir.Dynamic
	}
	diag.Require(cut <= size, "cannot cut %d elements from an axis of size %d", cut, size)
	return size - cut
}
