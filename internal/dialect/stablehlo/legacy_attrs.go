package stablehlo

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Modernize brings an op, as a file spells it, to the one form that the rest of lathe reads. MHLO, VHLO
// and early StableHLO write lists as tensors, and every writer gives quantized constants as their integers.
func Modernize(op *ir.Op) {
	if op.Def.Dialect() != Constant.Dialect() || op.Is(CustomCall) {
		return
	}
	for name, attr := range op.Attrs {
		constant, ok := attr.(*ir.Constant)
		switch {
		case !ok || strings.Contains(name, "."):
		case name == "value":
			isQuantized := len(op.Results()) == 1 && op.Out(0).Type().Quant() != nil
			if isQuantized && op.Out(0).Type().WithElem(op.Out(0).Type().Quant().Storage) == constant.Type() {
				op.SetAttr(name, constant.As(op.Out(0).Type()))
			}
		case constant.Type().Rank() != 1 || !constant.Small():
		case constant.Type().Elem() == ir.I1:
			op.SetAttr(name, append([]bool{}, dense.Values[bool](constant.Must())...))
		case constant.Type().Elem() == ir.I64:
			op.SetAttr(name, constant.Ints())
		}
	}
}
