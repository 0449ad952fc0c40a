package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Pieces that the definitions of many families share.

// pure registers an op that only computes its results.
func pure(def ir.Def) *ir.Def {
	def.Traits |= ir.Pure
	return define(def)
}

// pureHost registers a pure op that StableHLO cannot express.
func pureHost(def ir.Def) *ir.Def {
	def.Traits |= ir.Host
	return pure(def)
}

// HasOperand reports whether an op's definition has an operand port of this name.
func HasOperand(op *ir.Op, name string) bool { return operandIndex(op, name) >= 0 }

// operandIndex returns the position of a named operand that no run precedes, or -1.
func operandIndex(op *ir.Op, name string) int {
	return slices.IndexFunc(op.Def.Inputs(), func(port ir.Port) bool { return port.Name == name })
}

// withShape makes a rule from one that needs the rank of the first operand.
func withShape(rule func(c *ir.Inference, shape []int)) func(*ir.Inference) {
	return func(c *ir.Inference) {
		if shape, ranked := c.Shape(0); ranked {
			rule(c, shape)
		}
	}
}

// likeOperand is the rule of ops whose results all have the shape of one operand.
func likeOperand(operand int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		for i := range c.Op.Results() {
			c.SetLike(i, operand)
		}
	}
}

// shapedBy is the rule of ops whose result has the shape that an operand spells.
func shapedBy(operand int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		if shape, ranked := sizesIn(c, operand); ranked {
			c.Set(0, shape...)
		}
	}
}

// sizesIn reads an operand that holds sizes, and reports whether their number is known.
func sizesIn(c *ir.Inference, operand int) (sizes []int, ok bool) {
	elements, ok := c.Partial(operand)
	if v := c.Op.In(operand); !ok && v.Constant() != nil {
		diag.Throwf("operand %d of %s must hold a few integers, but is %s",
			operand, c.Op.Def.ShortName(), v.Type().Describe())
	}
	for _, element := range elements {
		diag.Require(!element.Known || element.Value >= 0,
			"%s is given the negative size %d", c.Op.Def.ShortName(), element.Value)
		sizes = append(sizes, element.Size())
	}
	return sizes, ok
}

// sizesOfLength reads an operand that must hold count sizes.
func sizesOfLength(c *ir.Inference, operand, count int) []int {
	sizes, ok := sizesIn(c, operand)
	if !ok {
		return ir.DynamicShape(count)
	}
	diag.Require(len(sizes) == count,
		"operand %d of %s must hold %d integers, but holds %d", operand, c.Op.Def.ShortName(), count, len(sizes))
	return sizes
}

// sizeIn reads an operand that holds one size.
func sizeIn(c *ir.Inference, operand int) int { return sizesOfLength(c, operand, 1)[0] }

// requireRank throws unless a shape has at least this rank.
func requireRank(c *ir.Inference, shape []int, least int) {
	diag.Require(len(shape) >= least,
		"%s needs rank %d or more, but is given rank %d", c.Op.Def.ShortName(), least, len(shape))
}

// quotient divides a size that must be a multiple of divisor.
func quotient(size, divisor int) int {
	switch {
	case divisor == 1:
		return size
	case size < 0 || divisor < 0:
		return ir.Dynamic
	}
	diag.Require(divisor > 0 && size%divisor == 0, "size %d is not a multiple of %d", size, divisor)
	return size / divisor
}

// Axes returns axes as numbers from 0 to rank-1, in order and each once.
func Axes(axes []int, rank int) []int {
	normal := make([]int, len(axes))
	for i, axis := range axes {
		normal[i] = ir.Axis(axis, rank)
	}
	slices.Sort(normal)
	return slices.Compact(normal)
}

// Choice returns a string attribute that must be one of cases.
func Choice(op *ir.Op, name string, cases ...string) string {
	value := op.Str(name)
	if !slices.Contains(cases, value) {
		diag.Throwf("attribute %q of %s is %q, which is not one of %q",
			name, op.Def.ShortName(), value, slices.Clone(cases))
	}
	return value
}
