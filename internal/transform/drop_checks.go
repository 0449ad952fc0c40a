package transform

import "github.com/tensorlathe/lathe/internal/ir"

// DropChecks removes what an exported file has no way to say.
var DropChecks = &ir.Pass{
	Name: "drop-checks",
	Doc:  "Removes assertions, guards and other ops whose only effect is to fail the call.",
	Patterns: []ir.Pattern{{Name: "drop-check", Traits: ir.Checks, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		return r.Replace(op, op.Operands()[:len(op.Results())]...)
	}}},
}
