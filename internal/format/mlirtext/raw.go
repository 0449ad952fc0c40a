package mlirtext

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// MLIR's bytecode stores numbers as its text does in hexadecimal, so both formats read them here.

// RawConstant returns the constant whose little-endian bytes are given: those of one element, or of all.
func RawConstant(typ *ir.Type, data []byte) (*ir.Constant, error) {
	if !typ.Static() || typ.DType().Size() == 0 {
		return nil, diag.Unsupported.Errorf("lathe cannot hold a constant of the type %v", typ)
	}
	shape := typ.Shape()
	switch stored := storedAs(typ); {
	case stored == ir.I1:
		data = unpackBits(data, typ.Count())
	case stored.Width() < 8:
		wide := make([]byte, len(data))
		for i, bits := range data {
			wide[i] = byte(extend(uint64(bits), stored))
		}
		data = wide
	}
	if typ.Count() == 0 {
		data = nil
	} else if len(data) == typ.DType().Size() {
		shape = nil
	}
	contents, err := tensor.FromBytes(typ.DType(), data, shape...)
	if err != nil {
		return nil, err
	}
	return constantOf(contents, typ), nil
}

// unpackBits gives booleans a byte each. Writers pack them eight to a byte, or not at all.
func unpackBits(data []byte, count int) []byte {
	packed := len(data) == (count+7)/8
	if !packed {
		count = len(data)
	}
	unpacked := make([]byte, count)
	for i := range unpacked {
		if packed {
			unpacked[i] = data[i/8] >> (i % 8) & 1
		} else {
			unpacked[i] = data[i] & 1
		}
	}
	return unpacked
}

// RawNumber returns the attribute whose bits are given, for a type of integers or floats of up to 64 bits.
func RawNumber(typ *ir.Type, bits uint64) any {
	format, isWideFloat := floatFormats[typ]
	switch {
	case typ == ir.I1:
		return bits != 0
	case typ == ir.I64:
		return int(bits)
	case typ == ir.F32:
		return float32(format.value(bits))
	case typ == ir.F64:
		return format.value(bits)
	case isWideFloat:
		return ir.Number{Type: typ, Float: format.value(bits)}
	case typ.IsFloat():
		return ir.Verbatim(scalarText(bits, typ) + " : " + typ.String())
	}
	return ir.Number{Type: typ, Int: int64(extend(bits, typ))}
}

// BitsOf is the inverse of RawNumber.
func BitsOf(attr any) (typ *ir.Type, bits uint64, ok bool) {
	switch attr := attr.(type) {
	case int:
		return ir.I64, uint64(attr), true
	case float32:
		return ir.F32, floatFormats[ir.F32].bits(float64(attr)), true
	case float64:
		return ir.F64, floatFormats[ir.F64].bits(attr), true
	case ir.Number:
		if attr.Type.IsFloat() {
			return attr.Type, floatFormats[attr.Type].bits(attr.Float), true
		}
		return attr.Type, uint64(attr.Int), true
	}
	return nil, 0, false
}
