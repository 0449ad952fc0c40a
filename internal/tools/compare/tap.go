package compare

import (
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Tap returns a copy of a module in which a signature also gives these values of its function's own block,
// under the names that TapName makes of their positions. Quantized ones come as the numbers they stand for.
func Tap(m ir.Module, s saved.Signature, values []*ir.Value) ir.Module {
	mapping := ir.Mapping{}
	tapped := ir.Module{Op: m.Op.Clone(mapping)}
	s.Func, s.Outputs = tapped.Symbols().Func(ir.Symbol(s.Func.Name())), slices.Clone(s.Outputs)
	end := s.Func.Body().Last()
	results := end.Operands()
	for i, v := range mapping.All(values) {
		if v.Type().Quant() != nil {
			v = ir.Before(end).MakeTyped(tfl.Dequantize, v.Type().WithElem(ir.F32), nil, v)
		}
		results, s.Outputs = append(results, v), append(s.Outputs, TapName(i))
	}
	end.SetOperands(results)
	saved.Export(s)
	return tapped
}

// TapName returns the name of the output that Tap adds for the value at a position.
func TapName(position int) string { return "\x00" + strconv.Itoa(position) }

// SignatureOf returns the signature that a module is known to have.
func SignatureOf(m ir.Module, key string) saved.Signature {
	signatures := saved.Signatures(m)
	return signatures[slices.IndexFunc(signatures, func(s saved.Signature) bool { return s.Key == key })]
}
