package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// wrapping holds the operators whose results may not fit a narrow type.
var wrapping = map[*ir.Def]operator{
	stablehlo.Add: instruction(vec.OpIntAdd), stablehlo.Sub: instruction(vec.OpIntSub),
	stablehlo.Mul: instruction(vec.OpIntMul), stablehlo.ShiftLeft: instruction(vec.OpShiftLeftBy),
	stablehlo.Neg: unary(negateInts), stablehlo.Abs: unary(absInts), stablehlo.Not: unary((*vec.Builder).Not),
}

var fitting = map[*ir.Def]operator{
	stablehlo.Max: instruction(vec.OpIntMax), stablehlo.Min: instruction(vec.OpIntMin),
	stablehlo.And: bitAnd, stablehlo.Or: bitOr, stablehlo.Xor: bitXor, stablehlo.Sign: unary(signOfInts),
}

// ofUint32 holds the operators in which an int32 cannot stand in for a uint32.
var ofUint32 = map[*ir.Def]operator{
	stablehlo.Max: binary(func(b *vec.Builder, x, y vec.V) vec.V { return b.Select(b.Above(x, y), x, y) }),
	stablehlo.Min: binary(func(b *vec.Builder, x, y vec.V) vec.V { return b.Select(b.Above(x, y), y, x) }),
}

func negateInts(b *vec.Builder, x vec.V) vec.V { return b.IntSub(b.Int(0), x) }

func absInts(b *vec.Builder, x vec.V) vec.V { return b.Binary(vec.OpIntMax, x, negateInts(b, x)) }

func signOfInts(b *vec.Builder, x vec.V) vec.V {
	return b.Binary(vec.OpIntMin, b.Binary(vec.OpIntMax, x, b.Int(-1)), b.Int(1))
}

// integerOperator is operatorFor on integers that fit a lane.
func integerOperator(e *plan.Expr) operator {
	emit := wrapping[e.Op]
	switch {
	case e.Type == tensor.Uint32 && ofUint32[e.Op] != nil:
		return ofUint32[e.Op]
	case e.Op == stablehlo.ShiftRightLogical:
		emit = rightShift(vec.OpShiftRightLogicalBy, e.Type)
	case e.Op == stablehlo.ShiftRightArithmetic:
		emit = rightShift(vec.OpShiftRightBy, e.Type)
	case divides(e):
		emit = division(e)
	case emit == nil:
		return fitting[e.Op]
	}
	return func(b *vec.Builder, x operands, lanes int) vec.V { return wrapped(b, emit(b, x, lanes), e.Type) }
}

func rightShift(op vec.Op, dtype tensor.DType) operator {
	return binary(func(b *vec.Builder, x, count vec.V) vec.V {
		return b.Binary(op, extended(b, x, 8*dtype.Size(), op == vec.OpShiftRightBy), count)
	})
}

func divides(e *plan.Expr) bool { return e.Op == stablehlo.Div || e.Op == stablehlo.Rem }

// constantDivisor returns the size and the sign of a division's literal. The size is 0 if it has none.
func constantDivisor(e *plan.Expr) (size uint64, negative bool) {
	if e.Args[1].Kind != plan.Literal {
		return 0, false
	}
	divisor := wideBits(e.Args[1].Value)
	if isSigned(e.Type) && int64(divisor) < 0 {
		return -divisor, true
	}
	return divisor, false
}

// division emits a quotient or a remainder.
func division(e *plan.Expr) operator {
	return func(b *vec.Builder, x operands, lanes int) vec.V {
		q := quotient(b, e, x[0], x[1], lanes)
		if e.Op == stablehlo.Div {
			return q
		}
		return b.IntSub(x[0], b.IntMul(q, x[1]))
	}
}

func quotient(b *vec.Builder, e *plan.Expr, x, y vec.V, lanes int) vec.V {
	divisor, flips := constantDivisor(e)
	if divisor == 0 {
		q, hard := b.Quotient(x, y)
		if e.Type == tensor.Uint32 {
			hard = b.Or(hard, b.Negative(b.Or(x, y)))
		}
		b.Flag(hard, lanes)
		return q
	}
	if !isSigned(e.Type) {
		return b.DivideBy(x, uint32(divisor))
	}
	negative := b.Negative(x)
	size := b.DivideBy(b.NegateWhere(negative, x), uint32(divisor))
	if flips {
		negative = b.Not(negative)
	}
	return b.NegateWhere(negative, size)
}

// ordering holds how a comparison follows from x > y.
var ordering = map[stablehlo.Direction]struct{ swaps, negates bool }{
	stablehlo.NE: {negates: true}, stablehlo.LE: {negates: true},
	stablehlo.LT: {swaps: true}, stablehlo.GE: {swaps: true, negates: true},
}

// related emits any comparison of integers, given two.
func related[T any](b *vec.Builder, direction stablehlo.Direction, x, y T, equal, greater func(x, y T) vec.V) vec.V {
	compare := greater
	if direction == stablehlo.EQ || direction == stablehlo.NE {
		compare = equal
	}
	if ordering[direction].swaps {
		x, y = y, x
	}
	if ordering[direction].negates {
		return b.Not(compare(x, y))
	}
	return compare(x, y)
}

func integerRelation(direction stablehlo.Direction, dtype tensor.DType) operator {
	return binary(func(b *vec.Builder, x, y vec.V) vec.V {
		if dtype == tensor.Uint32 {
			return related(b, direction, x, y, b.IntEqual, b.Above)
		}
		return related(b, direction, x, y, b.IntEqual, b.IntGreater)
	})
}
