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
