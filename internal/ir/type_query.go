package ir

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// Kind returns the kind of t itself; t.Elem().Kind() is that of a tensor's elements.
func (t *Type) Kind() Kind { return t.kind }

// Elem returns a tensor's element type. Any other type is its own.
func (t *Type) Elem() *Type {
	if t.kind == TensorKind {
		return t.elem
	}
	return t
}

// Width returns the bits in an element.
func (t *Type) Width() int { return t.Elem().width }

// IsFloat reports whether the elements are real floats.
func (t *Type) IsFloat() bool { return t.Elem().kind == FloatKind }

// IsInteger reports whether the elements are signed or unsigned integers.
func (t *Type) IsInteger() bool { return t.Elem().kind == SignedKind || t.IsUnsigned() }

// IsUnsigned reports whether the elements are unsigned integers.
func (t *Type) IsUnsigned() bool { return t.Elem().kind == UnsignedKind }

// IsComplex reports whether the elements are complex.
func (t *Type) IsComplex() bool { return t.Elem().kind == ComplexKind }

// IsNumeric reports whether the elements are numbers or booleans, which a device can hold.
func (t *Type) IsNumeric() bool { return t.Elem().kind >= BoolKind && t.Elem().kind <= QuantKind }

// IsPlain reports whether the elements are exactly those of a tensor's dtype, and not quantized or narrow.
func (t *Type) IsPlain() bool { return ElemOf(t.DType()) == t.Elem() }

// Real returns the type of a complex element's parts, or else the element type.
func (t *Type) Real() *Type {
	if t.IsComplex() {
		return t.Elem().elem
	}
	return t.Elem()
}

// IntRange returns the least and the greatest value of integer elements.
func (t *Type) IntRange() (low int64, high uint64) {
	width := min(t.Width(), 64)
	if t.Elem().kind == SignedKind {
		return -1 << (width - 1), 1<<(width-1) - 1
	}
	return 0, math.MaxUint64 >> (64 - width)
}

// Quant returns the parameters of quantized elements, or nil.
func (t *Type) Quant() *Quant { return t.Elem().quant }

// Members returns a tuple's members, a function's inputs, or the contents of a resource or variant.
func (t *Type) Members() []*Type { return t.members }

// Results returns a function's results.
func (t *Type) Results() []*Type { return t.results }

// Ranked reports whether t is a tensor type of known rank.
func (t *Type) Ranked() bool { return t.ranked }

// Rank returns the number of dimensions, or -1 if it is not known.
func (t *Type) Rank() int {
	if !t.ranked {
		return -1
	}
	return len(t.shape)
}

// Shape returns the sizes, with Dynamic for those that are not known. It is nil if the rank is not.
func (t *Type) Shape() []int { return t.shape }

// Bounds returns the upper bounds of the dimensions, or nil.
func (t *Type) Bounds() []int { return t.bounds }

// Static reports whether t is a tensor type whose sizes are all known.
func (t *Type) Static() bool { return t.ranked && !slices.Contains(t.shape, Dynamic) }

// Count returns the number of elements, or Dynamic.
func (t *Type) Count() int {
	if !t.Static() {
		return Dynamic
	}
	return dense.Count(t.shape)
}

// WithElem returns a tensor type of the same shape with other elements.
func (t *Type) WithElem(elem *Type) *Type {
	switch {
	case t.kind == TensorKind && t.elem == elem:
		return t
	case !t.ranked:
		return Unranked(elem)
	}
	return Bounded(elem, t.shape, t.bounds)
}

// WithShape returns a tensor type with the same elements and another shape.
func (t *Type) WithShape(shape ...int) *Type { return Tensor(t.Elem(), shape...) }

var elemOfDType = withDTypes([]*Type{
	tensor.Bool: I1, tensor.Int8: I8, tensor.Int16: I16, tensor.Int32: I32, tensor.Int64: I64,
	tensor.Uint8: U8, tensor.Uint16: U16, tensor.Uint32: U32, tensor.Uint64: U64,
	tensor.Float16: F16, tensor.BFloat16: BF16, tensor.Float32: F32, tensor.Float64: F64,
	tensor.Complex64: C64, tensor.Complex128: C128, tensor.String: String,
})

func withDTypes(elems []*Type) []*Type {
	for dtype, elem := range elems {
		if elem != nil {
			elem.dtype = tensor.DType(dtype)
		}
	}
	return elems
}

// ElemOf returns the element type for a tensor's dtype, or nil if that is not valid.
func ElemOf(dtype tensor.DType) *Type {
	if uint(dtype) >= uint(len(elemOfDType)) {
		return nil
	}
	return elemOfDType[dtype]
}

// TypeOf returns the static type of a tensor.
func TypeOf(t *tensor.Tensor) *Type { return Tensor(ElemOf(t.DType()), t.Shape()...) }

// DType returns the dtype that stores the elements, or 0 if none does. Integers narrower than a byte
// take a byte each, floats of up to 8 bits are stored as their bits, and quantized elements as their
// integers.
func (t *Type) DType() tensor.DType {
	elem := t.Elem()
	switch {
	case elem.dtype != 0:
		return elem.dtype
	case elem.kind == QuantKind:
		return elem.quant.Storage.DType()
	case elem.kind == SignedKind && elem.width < 8:
		return tensor.Int8
	case (elem.kind == UnsignedKind || elem.kind == FloatKind) && elem.width <= 8:
		return tensor.Uint8
	}
	return 0
}

// Refine returns the type that says all that a and b say, or nil if no value has both types.
func Refine(a, b *Type) *Type {
	switch {
	case a == b || b == UnknownElem:
		return a
	case a == UnknownElem:
		return b
	case a.kind != b.kind:
		return nil
	case a.kind == ResourceKind || a.kind == VariantKind:
		return refineHandle(a, b)
	case a.kind != TensorKind:
		return nil
	}
	elem := Refine(a.elem, b.elem)
	switch {
	case elem == nil || a.ranked && b.ranked && len(a.shape) != len(b.shape):
		return nil
	case !b.ranked || slices.Equal(a.shape, b.shape) && a.ranked:
		return a.WithElem(elem)
	case !a.ranked:
		return b.WithElem(elem)
	}
	shape := slices.Clone(a.shape)
	for i, size := range b.shape {
		if size >= 0 && shape[i] >= 0 && size != shape[i] {
			return nil
		}
		shape[i] = max(shape[i], size)
	}
	return Tensor(elem, shape...)
}

func refineHandle(a, b *Type) *Type {
	switch {
	case len(a.members) == 0:
		return b
	case len(a.members) != 1 || len(b.members) != 1:
		return a
	}
	if contents := Refine(a.members[0], b.members[0]); contents != nil {
		return a.withContents(contents)
	}
	return nil
}

func (t *Type) withContents(contents ...*Type) *Type {
	if t.kind == ResourceKind {
		return Resource(contents...)
	}
	return Variant(contents...)
}

// Join returns the most exact type that covers the values of both a and b, or nil if there is none.
func Join(a, b *Type) *Type {
	switch {
	case a == b:
		return a
	case a.kind != b.kind:
		return nil
	case a.kind == ResourceKind || a.kind == VariantKind:
		if len(a.members) == 1 && len(b.members) == 1 {
			if contents := Join(a.members[0], b.members[0]); contents != nil {
				return a.withContents(contents)
			}
		}
		return a.withContents()
	case a.kind != TensorKind:
		return nil
	}
	elem := Join(a.elem, b.elem)
	if elem == nil {
		return nil
	}
	if !a.ranked || a.Rank() != b.Rank() {
		return Unranked(elem)
	}
	shape := slices.Clone(a.shape)
	for i, size := range b.shape {
		if size != shape[i] {
			shape[i] = Dynamic
		}
	}
	return Tensor(elem, shape...)
}

// Accepts reports whether a tensor is a value of type t.
func (t *Type) Accepts(value *tensor.Tensor) bool {
	if t.kind != TensorKind || value.DType() != t.DType() || t.ranked && value.Rank() != len(t.shape) {
		return false
	}
	for axis, size := range t.shape {
		if size >= 0 && size != value.Dim(axis) {
			return false
		}
	}
	return true
}
