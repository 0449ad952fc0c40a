package tensor

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
)

// DType is the type of a tensor's elements. The zero value is not a valid type.
type DType uint8

// The element types.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
	String
)

// info returns the facts of a valid type. The rows of the table are in the order of the constants.
func (d DType) info() *dtypes.Info { return &dtypes.Tensor[d] }

func (d DType) valid() bool { return d != 0 && int(d) < len(dtypes.Tensor) }

// String returns the name that NumPy and TensorFlow use, such as "float32".
func (d DType) String() string {
	if !d.valid() {
		return fmt.Sprintf("DType(%d)", d)
	}
	return d.info().Name
}

// Size returns the bytes in one element, or 0 for String, whose elements vary.
func (d DType) Size() int {
	if !d.valid() {
		return 0
	}
	return d.info().Size()
}

// Element is a Go type that a tensor can hold. Go has no 16-bit floats: Float16 and BFloat16 tensors
// are made with [FromBytes] and read with [Tensor.Bytes].
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128 | string
}

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	}
	return String
}
