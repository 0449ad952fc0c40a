package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Arithmetic that TFLite has only for floats, or not at all.

func init() {
	onIntegers := func(f func(b builder, x, y *ir.Value) *ir.Value, defs ...*ir.Def) {
		alternative(one(func(b builder, op *ir.Op) *ir.Value {
			only(op.In(0).Type().IsInteger())
			return f(b, op.In(0), op.In(-1))
		}), defs...)
	}
	onIntegers(func(_ builder, x, _ *ir.Value) *ir.Value { return x }, tf.Round, tf.Floor, tf.Ceil)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.Mul(x, x) }, tf.Square)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value { return b.Op(tf.Square, b.Sub(x, y)) }, tf.SquaredDifference)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.Max(x, b.Neg(x)) }, tf.Abs)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.Max(x, 0) }, tf.Relu)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.Clamp(x, 0, 6) }, tf.Relu6)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value {
		return b.Min(b.Max(x, -signBits(x)), 1)
	}, tf.Sign)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.Sub(-1, x) }, tf.Invert)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value { return b.Div(x, y) }, tf.TruncateDiv)
	onIntegers(bitwiseAnd, tf.BitwiseAnd)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value {
		return b.Op(tf.BitwiseXor, b.Op(tf.BitwiseXor, x, y), b.Op(tf.BitwiseAnd, x, y))
	}, tf.BitwiseOr)
	onIntegers(leftShift, tf.LeftShift)

	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(0).Elem() == ir.F32)
		return b.Mul(b.Op(tf.Tanh, b.Mul(op.In(0), 0.5)), b.Add(b.Exp(op.In(0)), 1)) // Nothing cancels near zero.
	}), tf.Expm1)
	alternative(one(truncatedQuotient), tf.TruncateDiv)
	alternative(one(truncatedRemainder), tf.TruncateMod)
	alternative(one(broadcastFirst), tf.Atan2)
	alternative(one(firstEqual), tf.ArgMax, tf.ArgMin)
	alternative(one(runningProduct), tf.Cumprod)
	alternative(one(batchMatMulV2), tf.BatchMatMul, tf.BatchMatMulV3)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(1).Type().Count() == 0)
		return op.In(0)
	}), tf.Sum, tf.Mean, tf.Prod, tf.Max, tf.Min, tf.Any, tf.All)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(1).Type().Count() == 0 && op.Out(0).Type().Static())
		return b.Op(tf.Fill, op.Out(0).Shape(), b.Scalar(op.Out(0).Elem(), 0))
	}), tf.MatMul, tf.BatchMatMulV2)
	alternative(one(summedProducts), tf.MatMul, tf.BatchMatMulV2)
	alternative(one(fakeQuantWithArgs), tf.FakeQuantWithMinMaxVars)
}

func signBits(x *ir.Value) int {
	if x.Type().IsUnsigned() {
		return 0
	}
	return 1
}

// bitwiseAnd rests on (x+y)/2 = (x&y) + (x^y)/2, rounded down. Halving first avoids overflow.
func bitwiseAnd(b builder, x, y *ir.Value) *ir.Value {
	half := func(v *ir.Value) *ir.Value { return b.Op(tf.RightShift, v, 1) }
	halfX, halfY := half(x), half(y)
	bothOdd := b.Mul(b.Sub(x, b.Add(halfX, halfX)), b.Sub(y, b.Add(halfY, halfY)))
	return b.Sub(b.Add(b.Add(halfX, halfY), bothOdd), half(b.Op(tf.BitwiseXor, x, y)))
}

func leftShift(b builder, x, y *ir.Value) *ir.Value {
	powers := make([]uint64, x.Type().Width())
	for i := range powers {
		powers[i] = 1 << i
	}
	table := b.Tensor(dense.FromNumbers(x.Type().DType(), powers, len(powers)))
	return b.Mul(x, b.Gather(table, b.int32(b.Clamp(y, 0, len(powers)-1)), 0))
}

func truncatedQuotient(b builder, op *ir.Op) *ir.Value {
	quotient := b.Div(op.In(0), op.In(1))
	return b.Select(b.Less(quotient, 0), b.Op(tf.Ceil, quotient), b.Floor(quotient))
}

func truncatedRemainder(b builder, op *ir.Op) *ir.Value {
	x, y := op.In(0), op.In(1)
	if x.Elem() == ir.I32 {
		return b.Sub(x, b.Mul(b.Div(x, y), y))
	}
	remainder := b.Op(tf.FloorMod, b.Abs(x), b.Abs(y))
	return b.Select(b.Less(x, 0), b.Neg(remainder), remainder)
}

// broadcastAll returns an op's operands in the shape of its result, and that shape.
func (b builder) broadcastAll(op *ir.Op) (operands []*ir.Value, shape *ir.Value) {
	result := op.Out(0).Type()
	if shape = b.Int32s(result.Shape()...); !result.Static() {
		shape = b.Op(tf.Shape, op.In(0))
		for _, other := range op.Operands()[1:] {
			shape = b.Op(tf.BroadcastArgs, shape, b.Op(tf.Shape, other))
		}
	}
	for _, x := range op.Operands() {
		if typ := result.WithElem(x.Elem()); !typ.Static() || x.Type() != typ {
			x = b.MakeTyped(tf.BroadcastTo, typ, nil, x, shape)
		}
		operands = append(operands, x)
	}
	return operands, shape
}

func broadcastFirst(b builder, op *ir.Op) *ir.Value {
	only(op.In(0).Type() != op.In(1).Type())
	operands, _ := b.broadcastAll(op)
	return b.like(op, op.Def, operands...)[0]
}

// firstEqual finds the extreme of a type that the kernel lacks, and then where it first occurs.
func firstEqual(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	only(x.Elem() == ir.I64)
	reduction := map[*ir.Def]*ir.Def{tf.ArgMax: tf.Max, tf.ArgMin: tf.Min}[op.Def]
	extreme := b.Op(reduction, ir.Attrs{"keep_dims": true}, op.Operands())
	return b.like(op, tf.ArgMax, b.Equal(x, extreme), op.In(1))[0]
}

// runningProduct doubles the reach of each element at every step.
func runningProduct(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	axis := ir.Axis(constantInts(op.In(1))[0], tfbuild.Rank(x))
	length, unit := staticDim(x, axis), b.Scalar(x.Elem(), 1)
	shifted := func(x *ir.Value, by int) *ir.Value {
		if op.Bool("reverse") {
			return b.PadAxis(b.Slice(x, axis, by, length, 1), axis, 0, by, unit)
		}
		return b.PadAxis(b.Slice(x, axis, 0, length-by, 1), axis, by, 0, unit)
	}
	if op.Bool("exclusive") && length > 0 {
		x = shifted(x, 1)
	}
	for reach := 1; reach < length; reach *= 2 {
		x = b.Mul(x, shifted(x, reach))
	}
	return x
}

func batchMatMulV2(b builder, op *ir.Op) *ir.Value {
	elem := op.Out(0).Elem()
	return b.like(op, tf.BatchMatMulV2, b.Cast(op.In(0), elem), b.Cast(op.In(1), elem))[0]
}

// summedProducts multiplies integer matrices, which no kernel does.
func summedProducts(b builder, op *ir.Op) *ir.Value {
	only(op.In(0).Type().IsInteger() || op.In(1).Type().Count() == 0)
	x, y := op.In(0), op.In(1)
	transposeX, transposeY := tf.Transposed(op)
	if transposeX {
		x = b.swapLast(x)
	}
	if !transposeY {
		y = b.swapLast(y)
	}
	return b.Reduce(tf.Sum, b.Mul(b.ExpandDims(x, -2), b.ExpandDims(y, -3)), false, -1)
}

func (b builder) swapLast(x *ir.Value) *ir.Value {
	permutation := dense.Iota(tfbuild.Rank(x))
	slices.Reverse(permutation[x.Rank()-2:])
	return b.Transpose(x, permutation...)
}

func fakeQuantWithArgs(b builder, op *ir.Op) *ir.Value {
	only(op.In(1).Constant() != nil && op.In(2).Constant() != nil)
	low := dense.Numbers[float32](op.In(1).Constant().Must())[0]
	high := dense.Numbers[float32](op.In(2).Constant().Must())[0]
	only(low < high)
	return b.Op(tf.FakeQuantWithMinMaxArgs, op.Attrs.With("min", low).With("max", high), op.In(0))
}
