package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Decoding returns an op's result if the op is a step in decoding large weights: widening them to float32,
// taking away zero points, or scaling them. Otherwise it returns nil. known gives nil for what is not constant.
func Decoding(op *ir.Op, known func(*ir.Value) *ir.Constant) *ir.Constant {
	if !op.Is(Convert, Sub, Mul) || op.Out(0).Elem() != ir.F32 || op.Out(0).Type().Count() <= ir.SmallConstant {
		return nil
	}
	weights := known(op.In(0))
	if op.Is(Convert) {
		isSmall := slices.Contains([]*ir.Type{ir.F16, ir.BF16, ir.I8, ir.U8}, op.In(0).Elem())
		if !isSmall || weights == nil || weights.Splat() != nil {
			return nil
		}
		return ir.Decoded(ir.Encoding{Stored: weights})
	}
	other := op.In(1)
	if op.Is(Mul) && !isUnscaled(weights) {
		weights, other = known(other), op.In(0)
	}
	if !isUnscaled(weights) {
		return nil
	}
	e := *weights.Root().Encoding()
	parameter, block := perBlock(other, known)
	if parameter == nil {
		return nil
	}
	sameBlocks := slices.Equal(e.Stored.Type().Shape(), other.Shape()) && slices.Equal(e.Block, block)
	e.Stored, e.Block = e.Stored.Reshape(other.Shape()...), block
	switch {
	case e.Zeros == nil:
	case op.Is(Sub):
		return nil
	case e.Zeros.Splat() != nil:
		e.Zeros = ir.Splat(parameter.Type(), e.Zeros.Splat())
	case !sameBlocks:
		return nil
	}
	if op.Is(Sub) {
		e.Zeros = parameter
	} else {
		e.Scales = parameter
	}
	return ir.Decoded(e)
}

// isUnscaled reports whether c is an encoding without scales, or a reshape of one.
func isUnscaled(c *ir.Constant) bool {
	for c != nil && c.Encoding() == nil {
		source, permutation := c.Source()
		if permutation != nil {
			return false
		}
		c = source
	}
	return c != nil && c.Encoding().Scales == nil
}

// perBlock returns the constant that a value repeats, and the block over which it repeats each item.
func perBlock(v *ir.Value, known func(*ir.Value) *ir.Constant) (parameter *ir.Constant, block []int) {
	block = slices.Clone(v.Shape())
	if c := known(v); c != nil && c.Splat() != nil {
		return ir.ConstantOf(c.Splat()), block
	}
	broadcast := v.From(BroadcastInDim)
	if broadcast == nil || !slices.IsSorted(broadcast.Ints("broadcast_dimensions")) {
		return nil, nil
	}
	for i, axis := range broadcast.Ints("broadcast_dimensions") {
		block[axis] /= broadcast.In(0).Dim(i)
	}
	return known(broadcast.In(0)), block
}
