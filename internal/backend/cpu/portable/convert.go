package portable

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// rounder returns the function that rounds to a 16-bit float type, or nil for any other type.
func rounder(dtype tensor.DType) func(float64) float32 {
	half := dtypes.HalfOf(dtype)
	if half == nil {
		return nil
	}
	return func(x float64) float32 { return half.Decode(half.Encode(x)) }
}

// narrower returns the instruction that rounds or wraps a register to a dtype, if it needs one.
func narrower(dtype tensor.DType, r register) instruction {
	elem := ir.ElemOf(dtype)
	unused := 64 - elem.Width()
	switch round := rounder(dtype); {
	case round != nil:
		return unary(r, r, func(x float32) float32 { return round(float64(x)) })
	case !elem.IsInteger() || unused == 0:
		return nil
	case elem.IsUnsigned():
		return unary(r, r, func(x int64) int64 { return int64(uint64(x<<unused) >> unused) })
	}
	return unary(r, r, func(x int64) int64 { return x << unused >> unused })
}

func converter(to, from tensor.DType, dst, src register) instruction {
	if from == tensor.Uint64 {
		return convert[int64, uint64](to, from, dst, src)
	}
	return byLane(from, convert[float32, float32], convert[float64, float64], convert[int64, int64])(to, from, dst, src)
}

// convert reads lanes of type L as numbers of type N.
func convert[L lane, N lane | uint64](to, from tensor.DType, dst, src register) instruction {
	switch round := rounder(to); {
	case round != nil:
		return unary(dst, src, func(x L) float32 { return round(float64(N(x))) })
	case to == tensor.Float32:
		return unary(dst, src, func(x L) float32 { return float32(N(x)) })
	case to == tensor.Float64:
		return unary(dst, src, func(x L) float64 { return float64(N(x)) })
	case to == tensor.Bool:
		return unary(dst, src, func(x L) int64 { return truth(x != 0) })
	case !ir.ElemOf(from).IsFloat():
		return unary(dst, src, func(x L) int64 { return int64(x) })
	}
	low, high := ir.ElemOf(to).IntRange()
	return unary(dst, src, func(x L) int64 { return saturate(float64(x), low, high) })
}

func saturate(x float64, low int64, high uint64) int64 {
	switch {
	case math.IsNaN(x):
		return 0
	case x <= float64(low):
		return low
	case x >= float64(high):
		return int64(high)
	case x > 0:
		return int64(uint64(x))
	}
	return int64(x)
}
