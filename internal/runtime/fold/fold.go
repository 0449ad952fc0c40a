// Package fold evaluates ops on constants for the passes, with the reference interpreter and the host kernels.
package fold

import (
	"context"
	"os"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// NewEnv returns an environment that folds constants by lowering ops and running them on the reference
// interpreter.
func NewEnv(ctx context.Context) *ir.Env {
	if foldingIsOff() {
		return &ir.Env{Context: ctx, Evaluator: shapesOnly{newEvaluator(ctx)}}
	}
	return &ir.Env{Context: ctx, Evaluator: newEvaluator(ctx)}
}

// foldingIsOff reports whether LATHE_FOLD=off asks that the device do all the arithmetic, even on
// constants. Conformance programs are all constants, and would otherwise test no device.
func foldingIsOff() bool { return os.Getenv("LATHE_FOLD") == "off" }

// shapesOnly folds just what must be known to compile.
type shapesOnly struct{ ir.Evaluator }

func (e shapesOnly) Evaluate(op *ir.Op, operands []*ir.Constant) ([]*ir.Constant, bool) {
	if !op.Has(ir.ShapeOnly) && !decidesShape(op) {
		return nil, false
	}
	return e.Evaluator.Evaluate(op, operands)
}

func decidesShape(op *ir.Op) bool {
	seen := map[*ir.Op]bool{}
	for pending := slices.Clone(op.Results()); len(pending) > 0; pending = pending[1:] {
		for _, use := range pending[0].Uses() {
			if slices.Contains(use.Op.StaticOperands(), pending[0]) {
				return true
			}
			if !seen[use.Op] && !use.Op.Has(ir.ShapeOnly) {
				seen[use.Op] = true
				pending = append(pending, use.Op.Results()...)
			}
		}
	}
	return false
}
