package eager

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Tensor is a handle to a value on a device, or to the error that kept it from being computed.
type Tensor struct {
	device *Device
	err    error

	// One of these is set, according to the device.
	value      host.Value
	components []*Tensor
	node       *ir.Value

	opaque *ir.Type // The type of a value that is no tensor: a resource's handle, or a list.
}

func failed(err error) *Tensor { return &Tensor{err: err} }

var errNoTensor error = diag.InvalidInput.Errorf("the tensor is nil, or was made by no device")

// Err returns the error of the op that failed to give this tensor, or one that it depends on.
func (t *Tensor) Err() error {
	if t == nil || t.device == nil && t.err == nil {
		return errNoTensor
	}
	return t.err
}

// Device returns the device that holds the tensor, or nil if it holds an error.
func (t *Tensor) Device() *Device {
	if t.Err() != nil {
		return nil
	}
	return t.device
}

// Value returns the elements, which must not be changed. A tensor that is being traced has none yet, and
// those of a parallel one are in its components.
func (t *Tensor) Value() (*tensor.Tensor, error) {
	switch err := t.Err(); {
	case err != nil:
		return nil, err
	case t.node != nil:
		return nil, diag.InvalidInput.Errorf("a tensor has no value while its function is traced").
			Fix("decide with Cond or While, or return the tensor")
	case t.components != nil:
		return nil, diag.InvalidInput.Errorf("a tensor on %v has a value for each member", t.device).
			Fix("Unpack it first")
	case t.opaque != nil:
		return nil, diag.InvalidInput.Errorf("%s has no elements to read", t.opaque.Describe())
	}
	return t.value.(*tensor.Tensor), nil
}

// Values returns the elements of a tensor, which must be of type T and must not be changed.
func Values[T tensor.Element](t *Tensor) ([]T, error) {
	value, err := t.Value()
	if err != nil {
		return nil, err
	}
	values, err := tensor.Values[T](value)
	return values, diag.InvalidInput.Wrap(err)
}

// typ returns the type of a tensor that holds no error.
func (t *Tensor) typ() *ir.Type {
	switch {
	case t.node != nil:
		return t.node.Type()
	case t.opaque != nil:
		return t.opaque
	case t.components == nil:
		return ir.TypeOf(t.value.(*tensor.Tensor))
	}
	joined := t.components[0].typ()
	for _, component := range t.components[1:] {
		joined = ir.Join(joined, component.typ())
	}
	return joined
}

// DType returns the type of the elements. It is 0 for an error, a resource's handle or a list.
func (t *Tensor) DType() tensor.DType {
	if t.Err() != nil {
		return 0
	}
	if value, ok := t.value.(*tensor.Tensor); ok {
		return value.DType()
	}
	return t.typ().DType()
}

// Shape returns the sizes. One is -1 if a trace cannot tell it, or if the components of a parallel tensor differ in
// it. The shape is nil if that holds even of the rank, and for an error.
func (t *Tensor) Shape() tensor.Shape {
	if t.Err() != nil {
		return nil
	}
	if value, ok := t.value.(*tensor.Tensor); ok {
		return value.Shape()
	}
	return slices.Clone(t.typ().Shape())
}

// MemorySize returns the bytes that the elements take on their device, or on all the members of a parallel one.
func (t *Tensor) MemorySize() (size int) {
	if t.Err() != nil {
		return 0
	}
	for _, component := range t.components {
		size += component.MemorySize()
	}
	if value, ok := t.value.(*tensor.Tensor); ok {
		texts, _ := tensor.Values[string](value)
		for _, text := range texts {
			size += len(text)
		}
		size += len(value.Bytes())
	}
	return size
}

// CopyTo returns the same value on another device. Values never change, so the two may share memory.
func (t *Tensor) CopyTo(d *Device) *Tensor {
	if t.Device() == d && d != nil {
		return t
	}
	value, err := t.Value()
	if err != nil {
		return failed(err)
	}
	return d.From(value)
}

// Like returns a scalar with t's dtype, on its device. A float is rounded, but an integer must hold the number.
func (t *Tensor) Like(number float64) *Tensor {
	return t.beside(func() *tensor.Tensor {
		scalar := dense.FromNumbers(t.DType(), []float64{number})
		diag.Require(t.typ().IsFloat() || t.typ().IsComplex() || dense.Numbers[float64](scalar)[0] == number,
			"%v does not fit in %v", number, t.DType())
		return scalar
	})
}

// Int returns an int32 scalar on t's device, such as an axis.
func (t *Tensor) Int(number int) *Tensor { return t.int32s([]int{number}) }

// Ints returns an int32 vector on t's device, such as a shape or a list of axes.
func (t *Tensor) Ints(numbers ...int) *Tensor { return t.int32s(numbers, len(numbers)) }

func (t *Tensor) int32s(numbers []int, shape ...int) *Tensor {
	return t.beside(func() *tensor.Tensor {
		diag.Require(!slices.ContainsFunc(numbers, func(n int) bool { return n != int(int32(n)) }),
			"%v does not fit in int32", numbers)
		return dense.FromNumbers(tensor.Int32, numbers, shape...)
	})
}

func (t *Tensor) beside(build func() *tensor.Tensor) (result *Tensor) {
	err := t.Err()
	if err == nil {
		err = diag.InvalidInput.Try(diag.Location{}, func() { result = t.device.From(build()) })
	}
	if err != nil {
		return failed(err)
	}
	return result
}

// String describes the tensor, with its first elements if it has any.
func (t *Tensor) String() string {
	switch value, err := t.Value(); {
	case err == nil:
		return value.String()
	case t.Err() != nil:
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%s on %v", t.typ().Describe(), t.device)
}
