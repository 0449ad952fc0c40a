// Package cost estimates what ops cost, from their definitions. A dynamic dimension counts as 1.
package cost

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Cost is the work of one run of some ops.
type Cost struct {
	// Flops counts arithmetic, at 2 for a multiply-add. Products is the part of it in convolutions and matrix products.
	Flops, Products int64
	// Bytes counts what is read and written, and Weights the part of it that is constants.
	Bytes, Weights int64
}

// Plus returns the cost of both.
func (c Cost) Plus(other Cost) Cost {
	return Cost{
		Flops:    c.Flops + other.Flops,
		Products: c.Products + other.Products,
		Bytes:    c.Bytes + other.Bytes,
		Weights:  c.Weights + other.Weights,
	}
}

// Of returns an op's cost. That of a loop or a branch is that of one run of each region.
func Of(op *ir.Op) (c Cost) {
	if !Works(op) {
		return c
	}
	for _, v := range slices.Concat(op.Operands(), op.Results()) {
		if c.Bytes += v.Type().LeastBytes(); v.Constant() != nil {
			c.Weights += v.Type().LeastBytes()
		}
	}
	switch {
	case op.Def.Moves != nil:
		c.Bytes = op.Def.Moves(op)
	case op.Has(ir.ShapeOnly):
		c.Bytes = 0
	}
	switch {
	case op.Def.Flops != nil:
		if c.Flops = op.Def.Flops(op); tfl.IsProduct(op) || tfl.BuiltinOf(op) == nil {
			c.Products = c.Flops
		}
	case op.Has(ir.Elementwise):
		c.Flops = op.Out(0).Type().LeastCount()
	}
	for _, region := range op.Regions() {
		c = c.Plus(OfBlock(region))
	}
	return c
}

// OfBlock returns the cost of all of a block's ops.
func OfBlock(block *ir.Block) (c Cost) {
	for op := range block.Ops() {
		c = c.Plus(Of(op))
	}
	return c
}

// Works reports whether an op is a step of a run, and not a constant or the end of a block.
func Works(op *ir.Op) bool {
	return !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator) && !op.Is(tfl.NoValue)
}

// Steps returns the ops of a block that work.
func Steps(block *ir.Block) []*ir.Op {
	return slices.DeleteFunc(slices.Collect(block.Ops()), func(op *ir.Op) bool { return !Works(op) })
}

// Fixed reports whether every run of a block does the same work.
func Fixed(block *ir.Block) bool {
	hasRegions := func(op *ir.Op) bool { return len(op.Regions()) > 0 }
	return FirstDynamic(block) == nil && !slices.ContainsFunc(Steps(block), hasRegions)
}

// FirstDynamic returns the first tensor of numbers in a block whose size is not known, or nil.
func FirstDynamic(block *ir.Block) *ir.Value {
	values := block.Args()
	for op := range block.Ops() {
		values = append(values, op.Results()...)
	}
	isDynamic := func(v *ir.Value) bool { return v.Type().IsNumeric() && !v.Type().Static() }
	if i := slices.IndexFunc(values, isDynamic); i >= 0 {
		return values[i]
	}
	return nil
}
