package fakequant

import (
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// AsFakeQuant leaves a float model that states its ranges as quantization-aware training does.
var AsFakeQuant = &ir.Pass{
	Name: "uniform-as-fake-quant",
	Doc:  "Has StableHLO ops on quantized types compute in float, between FakeQuant ops with the same ranges.",
	Patterns: []ir.Pattern{
		{Name: "fake-quant", On: []*ir.Def{hlo.UniformDequantize}, Rewrite: fakeQuant},
		{Name: "in-float", Traits: ir.Pure, Rewrite: inFloat},
	},
}

func isQuantized(v *ir.Value) bool {
	return v.Type().Quant() != nil && v.Type().Quant().Expressed == ir.F32
}

func inFloat(r *ir.Rewriter, op *ir.Op) bool {
	converts := op.Is(hlo.UniformQuantize, hlo.UniformDequantize)
	isPlainHLO := op.Def.Dialect() == hlo.Constant.Dialect() && len(op.Regions()) == 0
	readsQuantized := slices.ContainsFunc(op.Operands(), isQuantized)
	if !isPlainHLO || op.Is(hlo.UniformDequantize, hlo.BitcastConvert) || !readsQuantized {
		return false
	}
	state := ir.State{
		Def:      op.Def,
		Attrs:    op.Attrs,
		Operands: slices.Clone(op.Operands()),
		Results:  ir.Types(op.Results()),
	}
	for i, v := range state.Operands {
		if isQuantized(v) {
			state.Operands[i] = r.MakeTyped(hlo.UniformDequantize, v.Type().WithElem(ir.F32), nil, v)
		}
	}
	for i, result := range op.Results() {
		if isQuantized(result) && !converts {
			state.Results[i] = result.Type().WithElem(ir.F32)
		}
	}
	results := slices.Clone(r.Create(state).Results())
	for i, result := range op.Results() {
		if results[i].Elem() != result.Elem() {
			results[i] = r.MakeTyped(hlo.UniformQuantize, result.Type(), nil, results[i])
		}
	}
	return r.Replace(op, results...)
}

func fakeQuant(r *ir.Rewriter, op *ir.Op) bool {
	stored := op.In(0)
	if !isQuantized(stored) {
		return false
	}
	if c := stored.Constant(); c != nil {
		return r.Replace(op, hlo.Builder{Builder: r.Builder}.Constant(c.Real()))
	}
	rounding, q := stored.From(hlo.UniformQuantize), stored.Type().Quant()
	if rounding == nil || rounding.In(0).Elem() != ir.F32 || q.Axis >= 0 {
		return false
	}
	switch steps := q.Max - q.Min; {
	case q.Storage.Width() == 32: // The sums of a product, which its bias then joins.
		return r.Replace(op, rounding.In(0))
	case steps == 254 || steps == 255:
		end := func(stored int64) float32 { return float32(float64(stored-q.ZeroPoints[0]) * q.Scales[0]) }
		attrs := ir.Attrs{"min": end(q.Min), "max": end(q.Max), "narrow_range": steps == 254}
		return r.Replace(op, r.Make(tf.FakeQuantWithMinMaxArgs, attrs, rounding.In(0)))
	}
	return false
}
