package stablehlocore

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// reinterpretsBools reports whether a bitcast involves booleans, which take a byte for their one bit.
func reinterpretsBools(op *ir.Op) bool {
	return op.Is(hlo.BitcastConvert) && (op.In(0).Elem() == ir.I1 || op.Out(0).Elem() == ir.I1)
}

// bitcast reinterprets elements that do not fill their storage. It works on unsigned words, with the
// lowest piece of a wider element first.
func bitcast(e expansion) *ir.Value {
	x, to := e.in(0), e.op.Out(0).Type()
	from := x.Type()
	divides := max(from.Width(), to.Width())%min(from.Width(), to.Width()) == 0
	diag.Require(!from.IsComplex() && !to.IsComplex() && divides,
		"cannot reinterpret %s as %s", from.Elem().Describe(), to.Elem().Describe())
	wordOf := func(t *ir.Type) *ir.Type { return ir.Unsigned(max(t.Width(), 8)) }
	if from.Elem() == ir.I1 {
		x = e.Convert(x, ir.U8)
	}
	words := e.low(e.Bitcast(e.stored(x), wordOf(from)), from.Width())
	offsets := func(pieces *ir.Value, width int) *ir.Value {
		return e.Mul(e.Iota(pieces.Type(), pieces.Rank()-1), e.Like(pieces, float64(width)))
	}
	switch {
	case from.Width() > to.Width():
		words = e.BroadcastInDim(words, to.Shape(), dense.Iota(from.Rank())...)
		shifted := e.Binary(hlo.ShiftRightLogical, words, offsets(words, to.Width()))
		words = e.Convert(e.low(shifted, to.Width()), wordOf(to))
	case from.Width() < to.Width():
		words = e.Convert(words, wordOf(to))
		words = e.Reduce(hlo.Or, e.Binary(hlo.ShiftLeft, words, offsets(words, from.Width())), to.Rank())
	}
	if to.Elem() == ir.I1 {
		return e.Convert(words, ir.I1)
	}
	stored := e.Bitcast(words, storedType(to).Elem())
	if to.Width() < 8 && !stored.Type().IsUnsigned() {
		stored = e.signExtended(stored, to.Width())
	}
	return e.Stored(stored, to.Elem())
}
