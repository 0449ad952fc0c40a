package ir

import (
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/tensor"
)

var elemOfDType = func() []*Type {
	elems := make([]*Type, len(dtypes.Tensor))
	for dtype := 1; dtype < len(elems); dtype++ {
		elems[dtype] = ElemFor(dtypes.Tensor[dtype])
		elems[dtype].dtype = tensor.DType(dtype)
	}
	return elems
}()

// ElemFor returns the element type that a row of the table of dtypes describes.
func ElemFor(info dtypes.Info) *Type {
	switch info.Kind {
	case dtypes.Bool:
		return I1
	case dtypes.Signed:
		return Signed(info.Bits)
	case dtypes.Unsigned:
		return Unsigned(info.Bits)
	case dtypes.Float:
		return Float(info.MLIR, info.Bits)
	case dtypes.Complex:
		partBits := info.Bits / 2
		return Complex(Float("f"+strconv.Itoa(partBits), partBits))
	}
	return String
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

// MantissaBits returns how many bits the elements store after the point, or 0 if they are not plain floats.
func (t *Type) MantissaBits() int { return dtypes.Tensor[t.Elem().dtype].Mantissa }

// GreatestFinite returns the greatest finite value of the elements, or 0 if they are not plain floats.
func (t *Type) GreatestFinite() float64 { return dtypes.Tensor[t.Elem().dtype].GreatestFinite() }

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
