package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Simplify holds the small rewrites that leave less to do, whatever the target.
var Simplify = &ir.Pass{
	Name: "simplify", Aliases: []string{"canonicalize"}, Optional: true,
	Doc: "Removes tf ops that change nothing, and merges chains of reshapes and of transposes.",
	Patterns: []ir.Pattern{
		pattern("same-type", dropIfSameType, tf.Cast, tf.Bitcast, tf.EnsureShape),
		pattern("same-shape", dropIfSameShape,
			tf.BroadcastTo, tf.Tile, tf.Slice, tf.Pad, tf.PadV2, tf.MirrorPad, tf.Split, tf.SplitV),
		pattern("whole-slice", wholeSlice, tf.StridedSlice),
		pattern("neutral-operand", neutralOperand,
			tf.Add, tf.AddV2, tf.BiasAdd, tf.Sub, tf.Mul, tf.RealDiv, tf.Pow, tf.LogicalAnd, tf.LogicalOr),
		pattern("square", square, tf.Pow, tf.Square),
		pattern("clamp-as-relu", clampAsRelu, tf.Maximum, tf.Minimum, tf.ClipByValue),
		pattern("drop-empty-parts", dropEmptyParts, tf.ConcatV2),
		pattern("one-part", singlePackAsReshape, tf.Pack, tf.Unpack),
		pattern("merge-views", mergeViews, tfbuild.Views...),
		mergeTransposes,
		pattern("transpose-as-reshape", transposeAsReshape, tf.Transpose),
		pattern("transpose-into-matmul", transposeIntoMatMul, tf.MatMul, tf.BatchMatMul, tf.BatchMatMulV2),
		{Name: "implicit-broadcast", Traits: ir.Elementwise, Rewrite: implicitBroadcast},
	},
}

func dropIfSameType(r *ir.Rewriter, op *ir.Op) bool {
	return op.In(0).Type() == op.Out(0).Type() && r.Replace(op, op.In(0))
}

// dropIfSameShape serves ops that cannot move elements without changing the shape.
func dropIfSameShape(r *ir.Rewriter, op *ir.Op) bool {
	x := op.In(0)
	if op.Is(tf.Split) {
		x = op.In(1)
	}
	same := x.Type().Static() && x.Type() == op.Out(0).Type() && len(op.Results()) == 1
	unpadded := tf.HasOperand(op, "paddings") && tfbuild.Is(op.In(1), 0)
	return (same || unpadded || op.Is(tf.Tile) && tfbuild.Is(op.In(1), 1)) && r.Replace(op, x)
}

// wholeSlice turns x[:, None] and its like into a reshape.
func wholeSlice(r *ir.Rewriter, op *ir.Op) bool {
	x := op.In(0)
	sizes, constantShape := tfbuild.ConstantShape(op.Out(0).Type())
	if x.Rank() < 0 || !constantShape {
		return false
	}
	shape := ir.NewFacts().Shape(x) // Symbols tell a dynamic dimension that is kept from one that is cut.
	slicing, ok := tf.SlicingOf(op, shape)
	for axis, taken := range slicing.Axes {
		ok = ok && taken.Start == 0 && taken.Count == shape[axis] && taken.Stride == 1
	}
	return ok && r.Replace(op, reshape(r, x, sizes...))
}

var neutralElements = map[*ir.Def]float64{tf.Mul: 1, tf.RealDiv: 1, tf.Pow: 1, tf.LogicalAnd: 1}

func neutralOperand(r *ir.Rewriter, op *ir.Op) bool {
	x, constant := tfbuild.WithConstant(op)
	if op.Is(tf.BiasAdd) {
		x, constant = op.In(0), op.In(1)
	}
	return x != nil && tfbuild.Is(constant, neutralElements[op.Def]) && r.Replace(op, x)
}

func square(r *ir.Rewriter, op *ir.Op) bool {
	if op.Is(tf.Pow) {
		x, power := tfbuild.WithConstant(op)
		return x != nil && tfbuild.Is(power, 2) && r.Replace(op, r.Make(tf.Square, nil, x))
	}
	difference := tfbuild.Sole(op.In(0), tf.Sub)
	if difference == nil || op.Out(0).Elem() != ir.F32 {
		return false
	}
	r.Absorb(difference)
	return r.Replace(op, r.Make(tf.SquaredDifference, nil, difference.Operands()...))
}

func clampAsRelu(r *ir.Rewriter, op *ir.Op) bool {
	x, bound := tfbuild.WithConstant(op)
	if x == nil || x.Elem() != ir.F32 {
		return false
	}
	inner := tfbuild.Sole(x, tf.Relu, tf.Minimum)
	switch {
	case op.Is(tf.ClipByValue):
		zeroToSix := tfbuild.Is(bound, 0) && tfbuild.Is(op.In(2), 6) && tfbuild.Within(op.In(2), x)
		return zeroToSix && r.Replace(op, r.Make(tf.Relu6, nil, x))
	case op.Is(tf.Minimum):
		reluUpToSix := tfbuild.Is(bound, 6) && inner != nil && inner.Is(tf.Relu)
		return reluUpToSix && r.Replace(op, r.Make(tf.Relu6, nil, inner.In(0)))
	case !tfbuild.Is(bound, 0):
		return false
	}
	if inner != nil && inner.Is(tf.Minimum) {
		if unbounded, upper := tfbuild.WithConstant(inner); unbounded != nil && tfbuild.Is(upper, 6) {
			return r.Replace(op, r.Make(tf.Relu6, nil, unbounded))
		}
	}
	return r.Replace(op, r.Make(tf.Relu, nil, x))
}

func dropEmptyParts(r *ir.Rewriter, op *ir.Op) bool {
	parts := op.Port("values")
	axis, ok := op.In(-1).Ints()
	if !ok {
		return false
	}
	kept := slices.DeleteFunc(slices.Clone(parts), func(part *ir.Value) bool {
		return part.Rank() > 0 && part.Dim(axis[0]) == 0
	})
	if len(kept) == 1 {
		return r.Replace(op, kept[0])
	}
	dropsSome := len(kept) > 0 && len(kept) < len(parts)
	return dropsSome && r.Replace(op, r.MakeTyped(op.Def, op.Out(0).Type(), nil, append(kept, op.In(-1))...))
}

// singlePackAsReshape turns packing or unpacking one tensor into a reshape, which may then merge with others.
func singlePackAsReshape(r *ir.Rewriter, op *ir.Op) bool {
	if len(op.Operands()) != 1 || len(op.Results()) != 1 {
		return false
	}
	sizes, ok := tfbuild.ConstantShape(op.Out(0).Type())
	return ok && r.Replace(op, reshape(r, op.In(0), sizes...))
}

// mergeViews is mergeAnyViews where that loses no error: a shape that is computed may not fit its tensor.
func mergeViews(r *ir.Rewriter, op *ir.Op) bool {
	if mayMisfit(op.In(0).From(tf.Reshape)) {
		return false
	}
	if !mayMisfit(op) {
		return mergeAnyViews(r, op)
	}
	inner := op.In(0).From(tfbuild.Views...)
	return inner != nil && r.Replace(op, redo(r, op, 0, inner.In(0)))
}

// mergeAnyViews reads past other reshapes, and states the shape as a constant where one can.
func mergeAnyViews(r *ir.Rewriter, op *ir.Op) bool {
	x := op.In(0)
	inner := x.From(tfbuild.Views...)
	if inner != nil {
		x = inner.In(0)
	}
	sizes, constantShape := tfbuild.ConstantShape(op.Out(0).Type())
	switch {
	case constantShape && x.Type() == op.Out(0).Type():
		return r.Replace(op, x)
	case constantShape && (inner != nil || op.Is(tf.Reshape) && op.In(1).Constant() == nil):
		return r.Replace(op, r.MakeTyped(tf.Reshape, op.Out(0).Type(), nil, x, tf.Int32s(r.Builder, sizes...)))
	}
	return inner != nil && op.Is(tf.Reshape) && r.Replace(op, redo(r, op, 0, x))
}

var mergeTransposes = pattern("merge-transposes", func(r *ir.Rewriter, op *ir.Op) bool {
	outer, inner := permutationOf(op), permutationOf(op.In(0).From(tf.Transpose))
	switch {
	case outer == nil:
		return false
	case slices.IsSorted(outer):
		return r.Replace(op, op.In(0))
	}
	return inner != nil && r.Replace(op, transpose(r, op.In(0).Producer().In(0), dense.Pick(inner, outer)))
}, tf.Transpose)

func transposeAsReshape(r *ir.Rewriter, op *ir.Op) bool {
	permutation := permutationOf(op)
	sizes, constantShape := tfbuild.ConstantShape(op.Out(0).Type())
	movesNothing := permutation != nil && constantShape && tfbuild.KeepsOrder(op.In(0).Shape(), permutation)
	return movesNothing && r.Replace(op, reshape(r, op.In(0), sizes...))
}

func transposeIntoMatMul(r *ir.Rewriter, op *ir.Op) bool {
	flags := []string{"adj_x", "adj_y"}
	if op.Is(tf.MatMul) {
		flags = []string{"transpose_a", "transpose_b"}
	}
	for i, flag := range flags {
		inner := tfbuild.Sole(op.In(i), tf.Transpose)
		permutation := permutationOf(inner)
		last := len(permutation) - 1
		swapsLastTwo := last >= 1 && permutation[last] == last-1 &&
			slices.Equal(permutation[:last-1], dense.Iota(last-1))
		if !swapsLastTwo || op.In(i).Type().IsComplex() {
			continue
		}
		return r.Update(op, func() {
			op.SetIn(i, inner.In(0))
			op.SetAttr(flag, !op.Bool(flag))
		})
	}
	return false
}

// implicitBroadcast drops a BroadcastTo or a Fill that another operand of its reader implies.
func implicitBroadcast(r *ir.Rewriter, op *ir.Op) bool {
	result := op.Out(0).Type()
	// Only these take operands of any shapes that broadcast.
	if !tf.HasOperand(op, "y") && !op.Is(tf.SelectV2) || op.Def.Dialect() != "tf" || !result.Static() {
		return false
	}
	for i, operand := range op.Operands() {
		widening := operand.From(tf.BroadcastTo, tf.Fill)
		if widening == nil {
			continue
		}
		small := widening.In(0)
		if widening.Is(tf.Fill) {
			small = widening.In(1)
		}
		full := slices.IndexFunc(op.Operands(), func(other *ir.Value) bool {
			return other != operand && other.Type().Static() && slices.Equal(other.Shape(), result.Shape())
		})
		if full >= 0 && small.Type().Static() {
			return r.Update(op, func() { op.SetIn(i, small) })
		}
	}
	return false
}
