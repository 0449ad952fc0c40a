package dense

import (
	"encoding/binary"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/tensor"
)

// Number is a Go type for real numbers.
type Number interface {
	int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Ints returns a copy of the elements of t as ints.
func Ints(t *tensor.Tensor) []int { return Numbers[int](t) }

// Numbers returns a copy of the elements of a real or bool tensor, converted as Go converts them.
func Numbers[T Number](t *tensor.Tensor) []T {
	values, data := make([]T, t.Len()), t.Bytes()
	if half := dtypes.HalfOf(t.DType()); half != nil {
		apply(values, View[uint16](data), func(bits uint16) T { return T(half.Decode(bits)) })
		return values
	}
	switch t.DType() {
	case tensor.Int8:
		convert(values, View[int8](data))
	case tensor.Int16:
		convert(values, View[int16](data))
	case tensor.Int32:
		convert(values, View[int32](data))
	case tensor.Int64:
		convert(values, View[int64](data))
	case tensor.Bool, tensor.Uint8:
		convert(values, data)
	case tensor.Uint16:
		convert(values, View[uint16](data))
	case tensor.Uint32:
		convert(values, View[uint32](data))
	case tensor.Uint64:
		convert(values, View[uint64](data))
	case tensor.Float32:
		convert(values, View[float32](data))
	case tensor.Float64:
		convert(values, View[float64](data))
	default:
		diag.Throwf("expected real numbers, found %v", t.DType())
	}
	return values
}

// FromNumbers returns a new tensor of any type but string, converting values as Go converts them.
func FromNumbers[T Number](dtype tensor.DType, values []T, shape ...int) *tensor.Tensor {
	t := Zeros(dtype, shape...)
	diag.Require(t.Len() == len(values), "shape %v needs %d values, but %d were given", t.Shape(), t.Len(), len(values))
	data := t.Bytes()
	if half := dtypes.HalfOf(dtype); half != nil {
		apply(View[uint16](data), values, func(x T) uint16 { return half.Encode(float64(x)) })
		return t
	}
	switch dtype {
	case tensor.Bool:
		apply(View[bool](data), values, func(x T) bool { return x != 0 })
	case tensor.Int8:
		convert(View[int8](data), values)
	case tensor.Int16:
		convert(View[int16](data), values)
	case tensor.Int32:
		convert(View[int32](data), values)
	case tensor.Int64:
		convert(View[int64](data), values)
	case tensor.Uint8:
		convert(data, values)
	case tensor.Uint16:
		convert(View[uint16](data), values)
	case tensor.Uint32:
		convert(View[uint32](data), values)
	case tensor.Uint64:
		convert(View[uint64](data), values)
	case tensor.Float32:
		convert(View[float32](data), values)
	case tensor.Float64:
		convert(View[float64](data), values)
	case tensor.Complex64:
		apply(View[complex64](data), values, func(x T) complex64 { return complex(float32(x), 0) })
	case tensor.Complex128:
		apply(View[complex128](data), values, func(x T) complex128 { return complex(float64(x), 0) })
	default:
		diag.Throwf("expected a type of numbers, found %v", dtype)
	}
	return t
}

func convert[To, From Number](dst []To, src []From) {
	for i, x := range src {
		dst[i] = To(x)
	}
}

func apply[To, From any](dst []To, src []From, f func(From) To) {
	for i, x := range src {
		dst[i] = f(x)
	}
}

// RowSums cuts integers into this many equal runs, and adds up each.
func RowSums(t *tensor.Tensor, rows int) []int32 {
	if t.DType() == tensor.Int8 {
		return rowSums(Values[int8](t), rows, sumOfBytes)
	}
	return rowSums(Numbers[int32](t), rows, sumOf)
}

func rowSums[T int8 | int32](values []T, rows int, sum func([]T) int32) []int32 {
	sums := make([]int32, rows)
	for row := range sums {
		sums[row] = sum(values[row*(len(values)/rows):][:len(values)/rows])
	}
	return sums
}

func sumOf[T int8 | int32](values []T) (sum int32) {
	for _, value := range values {
		sum += int32(value)
	}
	return sum
}

// sumOfBytes adds eight at a time, made unsigned, in four lanes of 16 bits.
func sumOfBytes(values []int8) (sum int32) {
	const signs, evens, lanes, mostBytes = 0x8080808080808080, 0x00ff00ff00ff00ff, 0x0001000100010001, 256
	for len(values) >= 8 {
		count := min(len(values)&^7, mostBytes)
		var sums uint64
		for block := Bytes(values[:count]); len(block) >= 8; block = block[8:] {
			word := binary.LittleEndian.Uint64(block) ^ signs
			sums += word&evens + word>>8&evens
		}
		sum += int32(sums*lanes>>48) - 128*int32(count)
		values = values[count:]
	}
	return sum + sumOf(values)
}
