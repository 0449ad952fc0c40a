package cpu

import (
	"math"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// value is an expression's vectors. Only integers of 64 bits have a high half.
type value = vec.Wide

// emitter is an operator on values of any type.
type emitter func(b *vec.Builder, x [3]value, lanes int) value

// emitterFor returns nil if there is no vector code for an expression's op on its types.
func emitterFor(e *plan.Expr) emitter {
	if isWide(e.Type) || isWide(e.Args[len(e.Args)-1].Type) {
		return wideEmitter(e)
	}
	return inOneLane(operatorFor(e))
}

func inOneLane(emit operator) emitter {
	if emit == nil {
		return nil
	}
	return func(b *vec.Builder, x [3]value, lanes int) value {
		return value{Low: emit(b, operands{x[0].Low, x[1].Low, x[2].Low}, lanes)}
	}
}

// wideOperator takes one or two integers of 64 bits.
type wideOperator func(b *vec.Builder, x, y value) value

func bitwise(op vec.Op) wideOperator {
	return func(b *vec.Builder, x, y value) value { return b.Bitwise(op, x, y) }
}

var wideOperators = map[*ir.Def]wideOperator{
	stablehlo.Add: (*vec.Builder).AddWide, stablehlo.Sub: (*vec.Builder).SubWide, stablehlo.Mul: (*vec.Builder).MulWide,
	stablehlo.And: bitwise(vec.OpAnd), stablehlo.Or: bitwise(vec.OpOr), stablehlo.Xor: bitwise(vec.OpXor),
	stablehlo.Not: func(b *vec.Builder, x, _ value) value {
		return b.Bitwise(vec.OpXor, x, b.WideBits(math.MaxUint64))
	},
	stablehlo.Neg: func(b *vec.Builder, x, _ value) value { return b.SubWide(b.WideBits(0), x) },
	stablehlo.Abs: func(b *vec.Builder, x, _ value) value { return b.NegateWideWhere(b.Negative(x.High), x) },
	stablehlo.Sign: func(b *vec.Builder, x, _ value) value {
		return b.SignExtend(b.Or(b.Negative(x.High), b.And(isNotZero(b, x), b.Int(1))))
	},
	stablehlo.ShiftLeft: func(b *vec.Builder, x, y value) value { return b.ShiftWideLeft(x, shiftCount(b, y)) },
	stablehlo.ShiftRightLogical: func(b *vec.Builder, x, y value) value {
		return b.ShiftWideRight(x, shiftCount(b, y))
	},
	stablehlo.ShiftRightArithmetic: func(b *vec.Builder, x, y value) value {
		negative := b.Negative(x.High)
		signs := value{Low: negative, High: negative}
		return b.Bitwise(vec.OpXor, b.ShiftWideRight(b.Bitwise(vec.OpXor, x, signs), shiftCount(b, y)), signs)
	},
}

func isNotZero(b *vec.Builder, x value) vec.V {
	return b.Not(b.IntEqual(b.Or(x.Low, x.High), b.Int(0)))
}

// shiftCount takes any count that is out of range for 64, which shifts every bit out.
func shiftCount(b *vec.Builder, count value) vec.V {
	inRange := b.IntEqual(b.Or(count.High, b.ShiftRightLogical(count.Low, 6)), b.Int(0))
	return b.Select(inRange, count.Low, b.Int(64))
}

func wideEmitter(e *plan.Expr) emitter {
	from := e.Args[len(e.Args)-1].Type
	emit := wideOperators[e.Op]
	switch e.Op {
	case stablehlo.Select:
		return func(b *vec.Builder, x [3]value, _ int) value { return b.SelectWide(x[0].Low, x[1], x[2]) }
	case stablehlo.Div, stablehlo.Rem:
		return wideDivision(e)
	case stablehlo.Convert:
		emit = func(b *vec.Builder, x, _ value) value { return convertWide(b, x, from, e.Type) }
	case stablehlo.Max:
		emit = func(b *vec.Builder, x, y value) value { return b.SelectWide(b.GreaterWide(x, y, isSigned(from)), x, y) }
	case stablehlo.Min:
		emit = func(b *vec.Builder, x, y value) value { return b.SelectWide(b.GreaterWide(x, y, isSigned(from)), y, x) }
	case stablehlo.Compare:
		emit = func(b *vec.Builder, x, y value) value {
			greater := func(x, y value) vec.V { return b.GreaterWide(x, y, isSigned(from)) }
			return value{Low: related(b, e.Direction, x, y, b.EqualWide, greater)}
		}
	}
	if emit == nil {
		return nil
	}
	return func(b *vec.Builder, x [3]value, _ int) value { return emit(b, x[0], x[1]) }
}

func wideDivision(e *plan.Expr) emitter {
	return func(b *vec.Builder, x [3]value, lanes int) value {
		q := wideQuotient(b, e, x[0], x[1], lanes)
		if e.Op == stablehlo.Div {
			return q
		}
		return b.SubWide(x[0], b.MulWide(q, x[1]))
	}
}

func wideQuotient(b *vec.Builder, e *plan.Expr, x, y value, lanes int) value {
	divisor, flips := constantDivisor(e)
	if divisor == 0 {
		q, hard := b.Quotient(x.Low, y.Low)
		small := b.And(fitsInt32(b, x, e.Type), fitsInt32(b, y, e.Type))
		b.Flag(b.Or(hard, b.Not(small)), lanes)
		return b.SignExtend(q)
	}
	if !isSigned(e.Type) {
		return b.DivideWideBy(x, divisor)
	}
	negative := b.Negative(x.High)
	size := b.DivideWideBy(b.NegateWideWhere(negative, x), divisor)
	if flips {
		negative = b.Not(negative)
	}
	return b.NegateWideWhere(negative, size)
}

func fitsInt32(b *vec.Builder, x value, dtype tensor.DType) vec.V {
	if isSigned(dtype) {
		return b.IntEqual(x.High, b.Negative(x.Low))
	}
	return b.IntEqual(b.Or(x.High, b.Negative(x.Low)), b.Int(0))
}

// convertWide converts from or to integers of 64 bits.
func convertWide(b *vec.Builder, x value, from, to tensor.DType) value {
	switch {
	case isWide(from) && isWide(to):
		return x
	case from == tensor.Bool:
		return b.ZeroExtend(b.And(x.Low, b.Int(1)))
	case isFloat(from):
		return b.FloatToWide(x.Low, isSigned(to))
	case from == tensor.Uint32:
		return b.ZeroExtend(x.Low)
	case isWide(to):
		return b.SignExtend(x.Low)
	case to == tensor.Bool:
		return value{Low: isNotZero(b, x)}
	case isFloat(to):
		return value{Low: wideToFloats(b, x, from, to)}
	}
	return value{Low: wrapped(b, x.Low, to)}
}

func wideToFloats(b *vec.Builder, x value, from, to tensor.DType) vec.V {
	negative := b.Int(0)
	if isSigned(from) {
		negative = b.Negative(x.High)
	}
	leading, power := b.Significand(b.NegateWideWhere(negative, x))
	return negatedFloats(b, negative, b.Mul(unsignedToFloats(b, leading, to), power))
}
