package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Pieces that the rewrites of tf ops share.

// rewrites returns an optional pass that applies patterns.
func rewrites(name, doc string, patterns ...ir.Pattern) *ir.Pass {
	return &ir.Pass{Name: name, Doc: doc, Optional: true, Patterns: patterns}
}

func pattern(name string, rewrite func(*ir.Rewriter, *ir.Op) bool, on ...*ir.Def) ir.Pattern {
	return ir.Pattern{Name: name, On: on, Rewrite: rewrite}
}

// redo adds a copy of an op in which one operand is another value of the same shape.
func redo(r *ir.Rewriter, op *ir.Op, index int, operand *ir.Value) *ir.Value {
	operands := slices.Clone(op.Operands())
	operands[index] = operand
	return r.MakeTyped(op.Def, op.Out(0).Type(), op.Attrs, operands...)
}

func floats(r *ir.Rewriter, values []float32, shape ...int) *ir.Value {
	return tf.ConstantOf(r.Builder, dense.Of(values, shape...))
}

func reshape(r *ir.Rewriter, x *ir.Value, shape ...int) *ir.Value {
	return r.Make(tf.Reshape, nil, x, tf.Int32s(r.Builder, shape...))
}

func transpose(r *ir.Rewriter, x *ir.Value, permutation []int) *ir.Value {
	return tfbuild.With(r.Builder).Transpose(x, permutation...)
}

// permutationOf returns the axes of a Transpose, or nil if op is nil or they are not constant.
func permutationOf(op *ir.Op) []int {
	if op == nil {
		return nil
	}
	if axes, ok := op.In(1).Ints(); ok && op.In(0).Rank() == len(axes) {
		return tf.Permutation(axes)
	}
	return nil
}

// interleave is the inverse of tf.Pairs.
func interleave(low, high []int) []int {
	var margins []int
	for i := range low {
		margins = append(margins, low[i], high[i])
	}
	return margins
}

func paddings(r *ir.Rewriter, low, high []int) *ir.Value {
	return tf.ConstantOf(r.Builder, dense.FromNumbers(tensor.Int32, interleave(low, high), len(low), 2))
}

func allEqual(values []int, want int) bool {
	return !slices.ContainsFunc(values, func(value int) bool { return value != want })
}
