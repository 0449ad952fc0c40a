package dense

import "github.com/tensorlathe/lathe/tensor"

// Complexes returns a copy of the elements of a tensor of any type but string.
func Complexes(t *tensor.Tensor) []complex128 {
	values := make([]complex128, t.Len())
	switch t.DType() {
	case tensor.Complex128:
		copy(values, Values[complex128](t))
	case tensor.Complex64:
		apply(values, Values[complex64](t), func(z complex64) complex128 { return complex128(z) })
	default:
		apply(values, Numbers[float64](t), func(x float64) complex128 { return complex(x, 0) })
	}
	return values
}

// FromComplexes returns a new tensor of any type but string. A real type takes the real parts.
func FromComplexes(dtype tensor.DType, values []complex128, shape ...int) *tensor.Tensor {
	switch dtype {
	case tensor.Complex128:
		return Of(values, shape...).Clone()
	case tensor.Complex64:
		narrow := make([]complex64, len(values))
		apply(narrow, values, func(z complex128) complex64 { return complex64(z) })
		return Of(narrow, shape...)
	}
	parts := make([]float64, len(values))
	apply(parts, values, func(z complex128) float64 { return real(z) })
	return FromNumbers(dtype, parts, shape...)
}
