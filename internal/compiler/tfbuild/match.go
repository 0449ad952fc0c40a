package tfbuild

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Sole returns v's producer if it is one of defs, and if the one op that reads v is in the same block.
// Such a producer can be merged into its reader without repeating work.
func Sole(v *ir.Value, defs ...*ir.Def) *ir.Op {
	if op := v.From(defs...); op != nil && v.HasOneUse() && v.Uses()[0].Op.Block() == op.Block() {
		return op
	}
	return nil
}

// Views lists the ops that give their first operand's elements in another shape.
var Views = []*ir.Def{tf.Reshape, tf.ExpandDims, tf.Squeeze}

// Uniform returns the number that all elements of a real constant equal.
func Uniform(v *ir.Value) (value float64, ok bool) {
	c := v.Constant()
	if c == nil || !v.Type().IsFloat() && !v.Type().IsInteger() && v.Elem() != ir.I1 || v.Type().Count() == 0 {
		return 0, false
	}
	contents := c.Splat()
	if contents == nil && c.Small() {
		contents = c.Must()
	}
	if contents == nil {
		return 0, false
	}
	values := dense.Numbers[float64](contents)
	return values[0], !slices.ContainsFunc(values, func(x float64) bool { return x != values[0] })
}

// Is reports whether all elements of v are constant and equal want.
func Is(v *ir.Value, want float64) bool {
	value, ok := Uniform(v)
	return ok && value == want
}

// Near is Is for a number that a model states to float32's precision, such as 1/6.
func Near(v *ir.Value, want float64) bool {
	value, ok := Uniform(v)
	return ok && math.Abs(value-want) <= 2e-7*math.Abs(want)
}

// Within reports whether broadcasting x with other is sure to leave x's shape as it is.
func Within(other, x *ir.Value) bool {
	if other.Rank() != 0 && (other.Rank() < 0 || other.Rank() > x.Rank()) {
		return false
	}
	for i, size := range other.Type().Shape() {
		if size != 1 && (size < 0 || size != x.Dim(i-other.Rank())) {
			return false
		}
	}
	return true
}

// WithConstant splits a binary op into a value and a constant that does not widen it. The constant is
// the second operand, or either if the op commutes. It returns nils if there is none.
func WithConstant(op *ir.Op) (x, constant *ir.Value) {
	if op == nil {
		return nil, nil
	}
	if op.In(1).Constant() != nil && Within(op.In(1), op.In(0)) {
		return op.In(0), op.In(1)
	}
	if (op.Has(ir.Commutative) || op.Is(tf.Add)) && op.In(0).Constant() != nil && Within(op.In(0), op.In(1)) {
		return op.In(1), op.In(0)
	}
	return nil, nil
}

// ConstantShape returns the constant operand that makes Reshape give this type, if there is one. It may
// hold one -1, unless an empty axis hides what that stands for.
func ConstantShape(t *ir.Type) (shape []int, ok bool) {
	shape = t.Shape()
	dynamic := slices.Index(shape, ir.Dynamic)
	inferable := t.Ranked() && !slices.Contains(shape[dynamic+1:], ir.Dynamic) && !slices.Contains(shape, 0)
	return shape, t.Static() || inferable
}

// KeepsOrder reports whether transposing a tensor of this shape moves no element.
func KeepsOrder(shape, permutation []int) bool {
	isUnit := func(axis int) bool { return shape[axis] == 1 }
	return slices.IsSorted(slices.DeleteFunc(slices.Clone(permutation), isUnit))
}

// PadsAsSame reports whether SAME gives the result that padding the image x by w's Low and High gives.
func PadsAsSame(w tf.Window, x *ir.Value) bool {
	_, spatial, _ := w.Split(x.Shape())
	for axis, size := range spatial {
		low, high := tf.SamePadding(size, w.Span(axis), w.Strides[axis])
		// Padding past the last window changes nothing.
		if excess := w.High[axis] - high; low < 0 || low != w.Low[axis] || excess < 0 || excess > 0 && size < 0 {
			return false
		}
	}
	same := w
	w.Padding, same.Padding = "EXPLICIT", "SAME"
	dynamicWindow := slices.ContainsFunc(w.Sizes, func(size int) bool { return size < 0 })
	return slices.Equal(w.Output(spatial), same.Output(spatial)) && !dynamicWindow
}
