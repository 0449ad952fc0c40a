package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// prepared returns a copy of a module whose weights are plain float32 constants, and whose ops have
// integer kernels where others can do their work.
func (q *quantizer) prepared(m ir.Module) ir.Module {
	m = m.Clone()
	patterns := []ir.Pattern{{Name: "plain-weights", On: []*ir.Def{tfl.Dequantize, tfl.Densify}, Rewrite: plainWeights}}
	if q.activations() != nil {
		patterns = append(patterns,
			ir.Pattern{Name: "as-product", On: []*ir.Def{tfl.Neg, tfl.Square, tfl.Div}, Rewrite: asProduct},
			ir.Pattern{Name: "as-sums", On: []*ir.Def{tfl.AddN}, Rewrite: asSums},
			ir.Pattern{Name: "stated-range", On: []*ir.Def{tfl.Dequantize}, Rewrite: asFakeQuant})
	}
	if q.Mode == Int16x8 {
		patterns = append(patterns,
			ir.Pattern{Name: "as-difference", On: []*ir.Def{tfl.SquaredDifference}, Rewrite: asDifference})
	}
	q.run(m, passes.RemoveDeadSymbols, &ir.Pass{Name: "prepare-to-quantize", Patterns: patterns})
	for op := range m.Walk() {
		takesQuantized := slices.ContainsFunc(op.Operands(), func(v *ir.Value) bool { return v.Type().Quant() != nil })
		if takesQuantized && !op.Is(tfl.Dequantize) {
			diag.Throw(diag.At(op.Loc, "the model is quantized already: %s takes integers", op.Def.ShortName()).
				Fix("quantize the float model that it was made from"))
		}
	}
	return m
}

func (q *quantizer) run(m ir.Module, passes ...*ir.Pass) {
	if err := (&ir.Env{Context: q.Context}).Run(m, passes...); err != nil {
		diag.Throw(err)
	}
}

func plainWeights(r *ir.Rewriter, op *ir.Op) bool {
	stored := op.In(0).Constant()
	rounding := op.In(0).From(tfl.Quantize)
	if rounding != nil && rounding.In(0).Constant() != nil && op.In(0).Type().Quant().Axis < 0 {
		c := rounding.In(0).Constant()
		typ := c.Type().WithElem(op.In(0).Elem())
		stored = quantizedConstant(c, typ, "rounded")
	}
	if stored == nil {
		return false
	}
	if op.Is(tfl.Dequantize) {
		stored = stored.Real()
	}
	return r.Replace(op, tfl.Constant(r.Builder, stored))
}

func floats(b *ir.Builder, values []float32, shape ...int) *ir.Value {
	return tfl.Constant(b, ir.ConstantOf(dense.Of(values, shape...)))
}

func asProduct(r *ir.Rewriter, op *ir.Op) bool {
	x, factor, attrs := op.In(0), op.In(0), tfl.Mul.Attrs
	switch {
	case x.Elem() != ir.F32 || exceedsDelegateRank(op):
		return false
	case op.Is(tfl.Neg):
		factor = floats(r.Builder, []float32{-1})
	case op.Is(tfl.Div):
		if op.In(1).Constant() == nil {
			return false
		}
		inverses := dense.Numbers[float32](op.In(1).Constant().Must())
		for i, divisor := range inverses {
			if inverses[i] = 1 / divisor; !isFinite(inverses[i]) {
				return false
			}
		}
		factor, attrs = floats(r.Builder, inverses, op.In(1).Shape()...), op.Attrs
	}
	return r.Replace(op, r.MakeTyped(tfl.Mul, op.Out(0).Type(), attrs, x, factor))
}

func asSums(r *ir.Rewriter, op *ir.Op) bool {
	sum := op.In(0)
	if sum.Elem() != ir.F32 {
		return false
	}
	for _, term := range op.Operands()[1:] {
		sum = r.MakeTyped(tfl.Add, op.Out(0).Type(), tfl.Add.Attrs, sum, term)
	}
	return r.Replace(op, sum)
}

func asDifference(r *ir.Rewriter, op *ir.Op) bool {
	if op.In(0).Elem() != ir.F32 {
		return false
	}
	difference := r.MakeTyped(tfl.Sub, op.Out(0).Type(), tfl.Sub.Attrs, op.Operands()...)
	return r.Replace(op, r.MakeTyped(tfl.Mul, op.Out(0).Type(), tfl.Mul.Attrs, difference, difference))
}

// hasTrainedRanges reports whether quantization-aware training left a range of eight bits on an activation.
func hasTrainedRanges(m ir.Module) bool {
	return m.Contains(func(op *ir.Op) bool {
		if !op.Is(tfl.Quantize, tfl.FakeQuant) || !isFloat(op.In(0)) || op.In(0).Constant() != nil {
			return false
		}
		if op.Is(tfl.FakeQuant) {
			return op.Int("num_bits") == 8
		}
		return op.Out(0).Type().Quant().Storage.Width() == 8
	})
}

// asFakeQuant makes one op of the pair that quantization-aware training leaves, so that one rule serves it.
func asFakeQuant(r *ir.Rewriter, op *ir.Op) bool {
	rounding, q := op.In(0).From(tfl.Quantize), op.In(0).Type().Quant()
	if rounding == nil || rounding.In(0).Elem() != ir.F32 || q == nil || q.Axis >= 0 || q.Storage.Width() != 8 {
		return false
	}
	x, step := rounding.In(0), q.Scales[0]
	low := float64(q.Min-q.ZeroPoints[0]) * step
	high := float64(q.Max-q.ZeroPoints[0]) * step
	if floor := x.From(tfl.Maximum); floor != nil && floor.In(1).Rank() == 0 && tfbuild.Near(floor.In(1), low+step) {
		x = floor.In(0) // A narrow range, which integer kernels take as a whole one.
	}
	attrs := tfl.FakeQuant.Attrs.With("min", float32(low)).With("max", float32(high)).With("num_bits", tfl.I32(8))
	return r.Replace(op, r.MakeTyped(tfl.FakeQuant, op.Out(0).Type(), attrs, x))
}
