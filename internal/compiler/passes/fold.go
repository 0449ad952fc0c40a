package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Constant folding. Shape inference folds as FoldConstants does.
var (
	FoldConstants = foldingPass("fold-constants", ir.SmallConstant,
		"Replaces pure ops on constants by their results, unless that makes a large constant from small ones.")
	FoldWeights = foldingPass("fold-weights", 1,
		"Folds constants where the results are no larger than the operands, so that broadcasts stay in sight.")
)

func foldingPass(name string, allowance int, doc string) *ir.Pass {
	return &ir.Pass{Name: name, Doc: doc, Patterns: []ir.Pattern{{
		Name: "fold", Traits: ir.Pure,
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			values := folded(r.Env, op, allowance)
			return values != nil && r.Replace(op, values...)
		},
	}}}
}

// widensWeights reports whether op makes int32 of many narrower integers. Devices multiply those faster
// when they can see how narrow they are.
func widensWeights(op *ir.Op) bool {
	if len(op.Operands()) != 1 || op.Out(0).Elem() != ir.I32 {
		return false
	}
	from := op.In(0).Type()
	return from.IsInteger() && from.Width() < 32 && from.Count() > fewWeights
}

// fewWeights is more than any list of axes or sizes holds.
const fewWeights = 64

// folded adds constants that equal op's results, or returns nil. Each may have as many elements as the
// operands together, or as allowance.
func folded(env *ir.Env, op *ir.Op, allowance int) []*ir.Value {
	foldable := op.Has(ir.Pure) && !op.Has(ir.ConstantLike) && len(op.Regions()) == 0 && len(op.Results()) > 0
	if env.Evaluator == nil || !foldable {
		return nil
	}
	operands, stored := make([]*ir.Constant, len(op.Operands())), 0
	for i, operand := range op.Operands() {
		operands[i] = operand.Constant()
		if typ := operand.Type(); operands[i] == nil && op.Has(ir.ShapeOnly) && typ.Static() && typ.DType() != 0 {
			operands[i] = ir.Splat(typ, dense.Zeros(typ.DType()))
		}
		if operands[i] == nil {
			return nil
		}
		if operands[i].Splat() == nil {
			stored += operand.Type().Count()
		}
	}
	tooLarge := func(t *ir.Type) bool { return t.DType() == 0 || t.Count() > max(allowance, stored) }
	if slices.ContainsFunc(ir.Types(op.Results()), tooLarge) || widensWeights(op) {
		return nil
	}
	results, ok := env.Evaluator.Evaluate(op, operands)
	if !ok || slices.ContainsFunc(results, func(c *ir.Constant) bool { return tooLarge(c.Type()) }) {
		return nil
	}
	values := make([]*ir.Value, len(results))
	for i, result := range results {
		values[i] = constantFor(op, result)
	}
	return values
}
