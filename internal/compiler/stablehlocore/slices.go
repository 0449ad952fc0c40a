package stablehlocore

import (
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// sliceOfFixedSize finds the size of a slice whose limits are its starts plus something. Only that size must
// then be known to compile, and the starts can change from call to call.
func sliceOfFixedSize(r *ir.Rewriter, op *ir.Op) bool {
	starts, sum := op.In(1), op.In(2).From(hlo.Add)
	if sum == nil || !areOnes(op.In(3)) || starts.Elem() != ir.I32 && starts.Elem() != ir.I64 {
		return false
	}
	side := slices.IndexFunc(sum.Operands(), func(v *ir.Value) bool { return sameExpression(v, starts, assemblyDepth) })
	if side < 0 {
		return false
	}
	sizes := sum.In(1 - side)
	// As XLA does, move a slice that would overhang back within the operand.
	room := r.Make(tf.Sub, nil, r.MakeTyped(tf.Shape, starts.Type(), nil, op.In(0)), sizes)
	starts = r.Make(tf.Maximum, nil, r.Make(tf.Minimum, nil, starts, room), tf.Scalar(r.Builder, starts.Elem(), 0))
	return r.Replace(op, r.MakeTyped(tf.Slice, op.Out(0).Type(), nil, op.In(0), starts, sizes))
}

// assemblyDepth is the ops that JAX spends to make a vector of scalars: convert, reshape, concatenate.
const assemblyDepth = 4

// sameExpression reports whether two values come from the same ones by the same ops.
func sameExpression(a, b *ir.Value, depth int) bool {
	x, y := a.Producer(), b.Producer()
	if a == b || x == nil || y == nil || depth == 0 {
		return a == b
	}
	sameKind := x.Def == y.Def && x.Is(hlo.Concatenate, hlo.Reshape, hlo.Convert, hlo.Constant)
	return sameKind && a.Type() == b.Type() && ir.Key(x.Attrs) == ir.Key(y.Attrs) &&
		slices.EqualFunc(x.Operands(), y.Operands(), func(a, b *ir.Value) bool { return sameExpression(a, b, depth-1) })
}

// areOnes sees through the ops with which JAX assembles a vector.
func areOnes(v *ir.Value) bool {
	if op := v.From(hlo.Concatenate, hlo.Reshape, hlo.Convert); op != nil {
		return !slices.ContainsFunc(op.Operands(), func(part *ir.Value) bool { return !areOnes(part) })
	}
	values, ok := v.Ints()
	return ok && !slices.ContainsFunc(values, func(n int) bool { return n != 1 })
}
