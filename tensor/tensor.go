// Package tensor holds the arrays that go into and come out of a model, and reads and writes NumPy's
// files.
package tensor

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"
)

// Tensor is a dense array in row-major order. Its type and shape never change. Any number of
// goroutines may read it, as long as none writes its elements meanwhile.
type Tensor struct {
	dtype   DType
	shape   Shape
	count   int
	data    []byte
	strings []string
}

// New returns a tensor of the given shape that shares values, without copying them. With no shape it
// is a scalar.
func New[T Element](values []T, shape ...int) (*Tensor, error) {
	t, err := header(dtypeOf[T](), shape)
	if err != nil {
		return nil, err
	}
	if len(values) != t.count {
		return nil, fmt.Errorf("shape %v needs %d values, but %d were given", t.shape, t.count, len(values))
	}
	if strings, ok := any(values).([]string); ok {
		t.strings = strings
	} else {
		t.data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), t.count*t.dtype.Size())
	}
	return t, nil
}

// Scalar returns a tensor with no dimensions that holds value.
func Scalar[T Element](value T) *Tensor {
	t, _ := New([]T{value}) // One value always fits a scalar.
	return t
}

// Zeros returns a new tensor of zeros, false or empty strings.
func Zeros(dtype DType, shape ...int) (*Tensor, error) {
	t, err := header(dtype, shape)
	if err != nil {
		return nil, err
	}
	if dtype == String {
		t.strings = make([]string, t.count)
	} else {
		t.data = aligned(t.count * dtype.Size())
	}
	return t, nil
}

// FromBytes returns a tensor whose elements are the little-endian values in data. It shares data,
// unless data is not aligned for the type.
func FromBytes(dtype DType, data []byte, shape ...int) (*Tensor, error) {
	t, err := header(dtype, shape)
	if err != nil {
		return nil, err
	}
	if dtype == String {
		return nil, fmt.Errorf("strings have no fixed size in bytes: use New")
	}
	if want := t.count * dtype.Size(); len(data) != want {
		return nil, fmt.Errorf("%v%v needs %d bytes, but %d were given", dtype, t.shape, want, len(data))
	}
	t.data = data
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(min(dtype.Size(), 8)) != 0 {
		t.data = aligned(len(data))
		copy(t.data, data)
	}
	if dtype == Bool {
		if i := slices.IndexFunc(data, func(b byte) bool { return b > 1 }); i >= 0 {
			return nil, fmt.Errorf("bool element %d is the byte %d, not 0 or 1", i, data[i])
		}
	}
	return t, nil
}

func header(dtype DType, shape Shape) (*Tensor, error) {
	if !dtype.valid() {
		return nil, fmt.Errorf("%v is not an element type", dtype)
	}
	count, err := shape.elements()
	if err != nil {
		return nil, err
	}
	return &Tensor{dtype: dtype, shape: append(Shape{}, shape...), count: count}, nil
}

func aligned(size int) []byte {
	words := make([]uint64, (size+7)/8)
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), size)
}

// Values returns the elements of t, without copying them. It fails if they are not of type T.
func Values[T Element](t *Tensor) ([]T, error) {
	if t == nil {
		return nil, fmt.Errorf("the tensor is nil")
	}
	if want := dtypeOf[T](); t.dtype != want {
		return nil, fmt.Errorf("the tensor holds %v, not %v", t.dtype, want)
	}
	if strings, ok := any(&t.strings).(*[]T); ok {
		return *strings, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.data))), t.count), nil
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns a copy of the sizes of the dimensions.
func (t *Tensor) Shape() Shape { return slices.Clone(t.shape) }

// Rank returns the number of dimensions.
func (t *Tensor) Rank() int { return len(t.shape) }

// Dim returns the size of one dimension, or 0 if the tensor has no such axis.
func (t *Tensor) Dim(axis int) int {
	if axis < 0 || axis >= len(t.shape) {
		return 0
	}
	return t.shape[axis]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.count }

// Bytes returns the little-endian bytes of the elements, without copying them. It is nil for strings.
func (t *Tensor) Bytes() []byte { return t.data }

// Reshape returns a tensor of another shape that shares the elements of t.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	reshaped, err := header(t.dtype, shape)
	if err != nil {
		return nil, err
	}
	if reshaped.count != t.count {
		return nil, fmt.Errorf("cannot reshape %v to %v: %d elements are not %d",
			t.shape, reshaped.shape, t.count, reshaped.count)
	}
	reshaped.data, reshaped.strings = t.data, t.strings
	return reshaped, nil
}

// Clone returns a tensor with its own copy of the elements.
func (t *Tensor) Clone() *Tensor {
	clone := *t
	clone.strings = slices.Clone(t.strings)
	if t.dtype != String {
		clone.data = aligned(len(t.data))
		copy(clone.data, t.data)
	}
	return &clone
}

// Equal reports whether two tensors have the same type, shape and bits.
func (t *Tensor) Equal(other *Tensor) bool {
	return other != nil && t.dtype == other.dtype && slices.Equal(t.shape, other.shape) &&
		bytes.Equal(t.data, other.data) && slices.Equal(t.strings, other.strings)
}
