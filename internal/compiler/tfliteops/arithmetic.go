package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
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
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.mul(x, x) }, tf.Square)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value { return b.op(tf.Square, b.sub(x, y)) }, tf.SquaredDifference)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.op(tf.Maximum, x, b.op(tf.Neg, x)) }, tf.Abs)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.op(tf.Maximum, x, 0) }, tf.Relu)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.clamp(x, 0, 6) }, tf.Relu6)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value {
		return b.op(tf.Minimum, b.op(tf.Maximum, x, -signBits(x)), 1)
	}, tf.Sign)
	onIntegers(func(b builder, x, _ *ir.Value) *ir.Value { return b.sub(-1, x) }, tf.Invert)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value { return b.div(x, y) }, tf.TruncateDiv)
	onIntegers(bitwiseAnd, tf.BitwiseAnd)
	onIntegers(func(b builder, x, y *ir.Value) *ir.Value {
		return b.op(tf.BitwiseXor, b.op(tf.BitwiseXor, x, y), b.op(tf.BitwiseAnd, x, y))
	}, tf.BitwiseOr)
	onIntegers(leftShift, tf.LeftShift)

	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(0).Elem() == ir.F32)
		return b.mul(b.op(tf.Tanh, b.mul(op.In(0), 0.5)), b.add(b.op(tf.Exp, op.In(0)), 1)) // Nothing cancels near zero.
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
		return b.op(tf.Fill, op.Out(0).Shape(), b.scalar(op.Out(0).Elem(), 0))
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
	half := func(v *ir.Value) *ir.Value { return b.op(tf.RightShift, v, 1) }
	halfX, halfY := half(x), half(y)
	bothOdd := b.mul(b.sub(x, b.add(halfX, halfX)), b.sub(y, b.add(halfY, halfY)))
	return b.sub(b.add(b.add(halfX, halfY), bothOdd), half(b.op(tf.BitwiseXor, x, y)))
}

func leftShift(b builder, x, y *ir.Value) *ir.Value {
	powers := make([]uint64, x.Type().Width())
	for i := range powers {
		powers[i] = 1 << i
	}
	table := b.constant(dense.FromNumbers(x.Type().DType(), powers, len(powers)))
	return b.mul(x, b.gather(table, b.int32(b.clamp(y, 0, len(powers)-1)), 0))
}

func truncatedQuotient(b builder, op *ir.Op) *ir.Value {
	quotient := b.div(op.In(0), op.In(1))
	return b.choose(b.op(tf.Less, quotient, 0), b.op(tf.Ceil, quotient), b.op(tf.Floor, quotient))
}

func truncatedRemainder(b builder, op *ir.Op) *ir.Value {
	x, y := op.In(0), op.In(1)
	if x.Elem() == ir.I32 {
		return b.sub(x, b.mul(b.div(x, y), y))
	}
	remainder := b.op(tf.FloorMod, b.op(tf.Abs, x), b.op(tf.Abs, y))
	return b.choose(b.op(tf.Less, x, 0), b.op(tf.Neg, remainder), remainder)
}

// broadcastAll returns an op's operands in the shape of its result, and that shape.
func (b builder) broadcastAll(op *ir.Op) (operands []*ir.Value, shape *ir.Value) {
	result := op.Out(0).Type()
	if shape = b.ints(result.Shape()...); !result.Static() {
		shape = b.op(tf.Shape, op.In(0))
		for _, other := range op.Operands()[1:] {
			shape = b.op(tf.BroadcastArgs, shape, b.op(tf.Shape, other))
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
	extreme := b.op(map[*ir.Def]*ir.Def{tf.ArgMax: tf.Max, tf.ArgMin: tf.Min}[op.Def], ir.Attrs{"keep_dims": true}, op.Operands())
	return b.like(op, tf.ArgMax, b.op(tf.Equal, x, extreme), op.In(1))[0]
}

// runningProduct doubles the reach of each element at every step.
func runningProduct(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	axis := ir.Axis(constantInts(op.In(1))[0], rankOf(x))
	length, unit := staticDim(x, axis), b.scalar(x.Elem(), 1)
	shifted := func(x *ir.Value, by int) *ir.Value {
		if op.Bool("reverse") {
			return b.padAxis(b.slice(x, axis, by, length, 1), axis, 0, by, unit)
		}
		return b.padAxis(b.slice(x, axis, 0, length-by, 1), axis, by, 0, unit)
	}
	if op.Bool("exclusive") && length > 0 {
		x = shifted(x, 1)
	}
	for reach := 1; reach < length; reach *= 2 {
		x = b.mul(x, shifted(x, reach))
	}
	return x
}

func batchMatMulV2(b builder, op *ir.Op) *ir.Value {
	elem := op.Out(0).Elem()
	return b.like(op, tf.BatchMatMulV2, b.cast(op.In(0), elem), b.cast(op.In(1), elem))[0]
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
	return b.reduce(tf.Sum, b.mul(b.expand(x, -2), b.expand(y, -3)), false, -1)
}

func (b builder) swapLast(x *ir.Value) *ir.Value {
	permutation := dense.Iota(rankOf(x))
	slices.Reverse(permutation[x.Rank()-2:])
	return b.transpose(x, permutation...)
}

func fakeQuantWithArgs(b builder, op *ir.Op) *ir.Value {
	only(op.In(1).Constant() != nil && op.In(2).Constant() != nil)
	low, high := dense.Numbers[float32](op.In(1).Constant().Must())[0], dense.Numbers[float32](op.In(2).Constant().Must())[0]
	only(low < high)
	return b.op(tf.FakeQuantWithMinMaxArgs, op.Attrs.With("min", low).With("max", high), op.In(0))
}
