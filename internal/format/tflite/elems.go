package tflite

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/internal/ir"
)

// elems holds the element types by their codes.
var elems = func() map[uint8]*ir.Type {
	byCode := map[uint8]*ir.Type{tensorTypeResource: ir.Resource(), tensorTypeVariant: ir.Variant()}
	for _, info := range dtypes.All() {
		if info.TFLite != dtypes.None {
			byCode[uint8(info.TFLite)] = ir.ElemFor(info)
		}
	}
	return byCode
}()

// unsupportedElems names the types that lathe describes, but neither runs nor writes.
var unsupportedElems = map[uint8]string{
	tensorTypeInt2:         "INT2",
	tensorTypeUint4:        "UINT4",
	tensorTypeFloat8E4m3fn: "FLOAT8_E4M3FN",
	tensorTypeFloat8E5m2:   "FLOAT8_E5M2",
}

// elemOf returns the element type with a code, and a refusal if lathe can only describe it.
func elemOf(code uint8) (*ir.Type, error) {
	elem, known := elems[code]
	if !known {
		return ir.UnknownElem, diag.Errorf("has the type %d, which is newer than lathe", code)
	}
	if name, unsupported := unsupportedElems[code]; unsupported {
		return elem, diag.Errorf("has the type %s, which lathe does not support", name)
	}
	return elem, nil
}

func elemCode(t *ir.Type) int8 {
	elem := t.Elem()
	if q := elem.Quant(); q != nil {
		elem = q.Storage
	}
	if elem.Kind() == ir.ResourceKind {
		return tensorTypeResource
	}
	for code, known := range elems {
		if known == elem && unsupportedElems[code] == "" {
			return int8(code)
		}
	}
	diag.Throwf("TFLite has no tensors of %s", elem.Describe())
	return 0
}
