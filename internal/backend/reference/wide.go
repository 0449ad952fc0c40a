package reference

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// wide is a type in which ops compute. Booleans are unsigned integers of one bit.
type wide interface {
	int64 | uint64 | float64 | complex128
}

func kindOf(dtype tensor.DType) ir.Kind { return ir.ElemOf(dtype).Kind() }

// widen returns a copy of the elements of t.
func widen[T wide](t *tensor.Tensor) []T {
	var values []T
	switch values := any(&values).(type) {
	case *[]int64:
		*values = dense.Numbers[int64](t)
	case *[]uint64:
		*values = dense.Numbers[uint64](t)
	case *[]float64:
		*values = dense.Numbers[float64](t)
	case *[]complex128:
		*values = dense.Complexes(t)
	}
	return values
}

// narrow rounds floats and wraps integers into a tensor.
func narrow[T wide](dtype tensor.DType, values []T, shape []int) *tensor.Tensor {
	switch values := any(values).(type) {
	case []int64:
		return dense.FromNumbers(dtype, values, shape...)
	case []uint64:
		return dense.FromNumbers(dtype, values, shape...)
	case []float64:
		return dense.FromNumbers(dtype, values, shape...)
	}
	return dense.FromComplexes(dtype, any(values).([]complex128), shape...)
}

// rounding returns what rounds a widened value to single precision, or nil for any other dtype.
func rounding[T wide](dtype tensor.DType) func(T) T {
	var round any
	switch dtype {
	case tensor.Float32:
		round = func(x float64) float64 { return float64(float32(x)) }
	case tensor.Complex64:
		round = func(z complex128) complex128 { return complex128(complex64(z)) }
	}
	typed, _ := round.(func(T) T)
	return typed
}

// byKind picks the instance of a generic function that suits a dtype.
func byKind[F any](dtype tensor.DType, signed, unsigned, float, complexes F) F {
	switch kindOf(dtype) {
	case ir.SignedKind:
		return signed
	case ir.FloatKind:
		return float
	case ir.ComplexKind:
		return complexes
	}
	return unsigned
}
