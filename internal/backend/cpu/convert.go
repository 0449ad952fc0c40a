package cpu

import (
	"math"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

// isFloat reports whether a lane holds a type as a float32.
func isFloat(dtype tensor.DType) bool { return dtype == tensor.Float32 || isHalf(dtype) }

func isWide(dtype tensor.DType) bool { return dtype == tensor.Int64 || dtype == tensor.Uint64 }

func isSigned(dtype tensor.DType) bool { return !ir.ElemOf(dtype).IsUnsigned() }

// conversion returns the operator that converts between two types that fit a lane.
func conversion(from, to tensor.DType, inRange bool) operator {
	return unary(func(b *vec.Builder, x vec.V) vec.V {
		switch {
		case from == tensor.Bool && isFloat(to):
			return b.And(x, b.Float(1))
		case from == tensor.Bool:
			return b.And(x, b.Int(1))
		case isFloat(from) && to == tensor.Bool:
			return b.Compare(x, vec.NotEqual, b.Float(0))
		case to == tensor.Bool:
			return b.Not(b.IntEqual(x, b.Int(0)))
		case isFloat(from) && isFloat(to):
			return rounded(b, x, to)
		case isFloat(to):
			return integersToFloats(b, x, from, to)
		case isFloat(from) && inRange && to != tensor.Uint32:
			return b.Unary(vec.OpToInt, x)
		case isFloat(from):
			return saturated(b, x, to)
		case inRange:
			return x
		}
		return wrapped(b, x, to)
	})
}

// rounded returns the nearest floats of a type.
func rounded(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	switch to {
	case tensor.Float16:
		return b.Unary(vec.OpRoundToHalf, x)
	case tensor.BFloat16:
		return b.RoundToBFloat16(x)
	}
	return x
}

func integersToFloats(b *vec.Builder, x vec.V, from, to tensor.DType) vec.V {
	switch {
	case from == tensor.Uint32:
		return unsignedToFloats(b, x, to)
	case from == tensor.Int32 && to == tensor.BFloat16:
		negative := b.Negative(x)
		return negatedFloats(b, negative, unsignedToFloats(b, b.NegateWhere(negative, x), to))
	}
	return rounded(b, b.Unary(vec.OpToFloat, x), to)
}

func unsignedToFloats(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	if isHalf(to) {
		x = b.RoundToOdd(x)
	}
	return rounded(b, b.UnsignedToFloat(x), to)
}

func negatedFloats(b *vec.Builder, where, x vec.V) vec.V { return b.Xor(x, b.ShiftLeft(where, 31)) }

// saturated truncates floats to the nearest integers of a type, and NaN to 0.
func saturated(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	low, high := ir.ElemOf(to).IntRange()
	x = b.AtLeast(b.Float(float64(low)), b.And(x, b.Compare(x, vec.Equal, x)))
	switch to {
	case tensor.Int32:
		return b.Select(b.Compare(x, vec.Less, b.Float(0x1p31)), b.Unary(vec.OpToInt, x), b.Int(math.MaxInt32))
	case tensor.Uint32:
		return b.Or(b.FloatToUnsigned(x), b.Compare(b.Float(0x1p32), vec.LessEqual, x))
	}
	return b.Unary(vec.OpToInt, b.AtMost(b.Float(float64(high)), x))
}

// wrapped keeps the low bits of integers, as a narrow type does.
func wrapped(b *vec.Builder, x vec.V, to tensor.DType) vec.V {
	return extended(b, x, 8*to.Size(), isSigned(to))
}

// extended fills lanes from their low bits.
func extended(b *vec.Builder, x vec.V, bits int, signed bool) vec.V {
	switch {
	case bits == 32:
		return x
	case signed:
		return b.ShiftRight(b.ShiftLeft(x, 32-bits), 32-bits)
	}
	return b.And(x, b.Int(1<<bits-1))
}

// formatOf returns how a load widens the elements of a type.
func formatOf(dtype tensor.DType) vec.Format {
	switch dtype {
	case tensor.Int8, tensor.Int16, tensor.BFloat16:
		return vec.Signed
	case tensor.Float16:
		return vec.Half
	}
	return vec.Unsigned
}

// fromMemory returns the values that loaded lanes stand for.
func fromMemory(b *vec.Builder, x vec.V, dtype tensor.DType) vec.V {
	switch dtype {
	case tensor.Bool:
		return b.IntGreater(x, b.Int(0))
	case tensor.BFloat16:
		return b.ShiftLeft(x, 16)
	}
	return x
}

// toMemory returns the lanes whose low bytes are stored for some values.
func toMemory(b *vec.Builder, x vec.V, dtype tensor.DType) vec.V {
	switch dtype {
	case tensor.Bool:
		return b.And(x, b.Int(1))
	case tensor.BFloat16:
		return b.ShiftRight(x, 16)
	case tensor.Float16:
		return b.Unary(vec.OpToHalf, x)
	}
	return x
}
