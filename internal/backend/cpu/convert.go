package cpu

import (
	"math"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func isNarrow(dtype tensor.DType) bool { return ir.ElemOf(dtype).IsInteger() && dtype.Size() < 4 }

// conversion returns the operator that converts between two of laneTypes.
func conversion(from, to tensor.DType, inRange bool) operator {
	return unary(func(b *vec.Builder, x vec.V) vec.V {
		switch {
		case from == tensor.Bool && to == tensor.Float32:
			return b.And(x, b.Float(1))
		case from == tensor.Bool:
			return b.And(x, b.Int(1))
		case from == tensor.Float32 && to == tensor.Bool:
			return b.Compare(x, vec.NotEqual, b.Float(0))
		case to == tensor.Bool:
			return b.Not(b.Binary(vec.OpIntEqual, x, b.Int(0)))
		case to == tensor.Float32:
			return b.Unary(vec.OpToFloat, x)
		case from == tensor.Float32 && inRange:
			return b.Unary(vec.OpToInt, x)
		case from == tensor.Float32:
			return saturated(b, x, to)
		case inRange || to == tensor.Int32:
			return x
		}
		return wrapped(b, x, to)
	})
}

// saturated truncates floats to the nearest integers of a type, and NaN to 0.
func saturated(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	low, high := ir.ElemOf(to).IntRange()
	x = b.AtLeast(b.Float(float64(low)), b.And(x, b.Compare(x, vec.Equal, x)))
	if isNarrow(to) {
		return b.Unary(vec.OpToInt, b.AtMost(b.Float(float64(high)), x))
	}
	return b.Select(b.Compare(x, vec.Less, b.Float(-math.MinInt32)), b.Unary(vec.OpToInt, x), b.Int(math.MaxInt32))
}

// wrapped keeps the low bits of integers, as a narrow type does.
func wrapped(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	bits := 8 * to.Size()
	if ir.ElemOf(to).IsUnsigned() {
		return b.And(x, b.Int(1<<bits-1))
	}
	return b.ShiftRight(b.ShiftLeft(x, 32-bits), 32-bits)
}
