package tostablehlo

import (
	"github.com/tensorlathe/lathe/internal/compiler/stablehlocore"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Expands reports whether Expand applies to an op.
func Expands(op *ir.Op) bool {
	return stablehlocore.Needs(op) || Lowers(op.Def) && firstOpaque(op) == nil
}

// Expand takes one step of lowering: it adds, before an op, the values that stand for its results. What it
// adds may need lowering in turn.
func Expand(op *ir.Op) []*ir.Value { return expand(op) }
