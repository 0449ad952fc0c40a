package passes

import (
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// DropChecks removes what an exported file cannot express.
var DropChecks = &ir.Pass{
	Name: "drop-checks",
	Doc:  "Removes assertions, guards and other ops whose only effect is to fail the call.",
	Run:  reportChecks,
	Patterns: []ir.Pattern{
		{Name: "drop-check", Traits: ir.Checks, Rewrite: dropCheck},
		pattern("trust-shape", trustShape, tfbuild.Views...),
	},
}

func dropCheck(r *ir.Rewriter, op *ir.Op) bool {
	return r.Replace(op, op.Operands()[:len(op.Results())]...)
}

// trustShape takes the computed shapes of reshapes to fit.
func trustShape(r *ir.Rewriter, op *ir.Op) bool {
	return (mayMisfit(op) || mayMisfit(op.In(0).From(tf.Reshape))) && mergeAnyViews(r, op)
}

// reportChecks tells of the checks that the model's author wrote. Guards are lathe's own.
func reportChecks(env *ir.Env, m ir.Module) error {
	if env.OnDroppedCheck == nil {
		return nil
	}
	for op := range m.Walk() {
		checksShape := op.Is(tf.EnsureShape) && op.In(0).Type() != op.Out(0).Type()
		if checksShape || op.Has(ir.Checks) && !op.Is(stablehlo.Guard) {
			env.OnDroppedCheck(op)
		}
	}
	return nil
}
