package tostablehlo

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/decompose"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var controlRules = rules{
	tf.WhileRegion: loop,
	tf.IfRegion:    branches(hlo.If),
	tf.CaseRegion:  branches(hlo.Case),
	tf.Yield: func(l lowering) []*ir.Value {
		return l.Create(ir.State{Def: hlo.Return, Operands: l.op.Operands()}).Results()
	},
	tf.NoOp:        func(lowering) []*ir.Value { return nil },
	tf.EnsureShape: forward,

	tf.Assert: func(l lowering) []*ir.Value {
		l.Guard(l.scalar(0), decompose.AssertMessage(l.op))
		return nil
	},
	tf.CheckNumerics: one(checkNumerics), tf.CheckNumericsV2: one(checkNumerics),
}

func forward(l lowering) []*ir.Value { return l.op.Operands() }

func loop(l lowering) []*ir.Value {
	return l.Create(ir.State{Def: hlo.While, Operands: l.op.Operands(), Regions: l.op.TakeRegions()}).Results()
}

func branches(def *ir.Def) rule {
	return func(l lowering) []*ir.Value {
		selector := []*ir.Value{l.scalar(0)}
		results := l.Create(ir.State{Def: def, Operands: selector, Regions: l.op.TakeRegions()}).Results()
		for i, result := range results {
			diag.Unsupported.Require(result.Type().Static(),
				"the branches give different shapes for result %d, which StableHLO cannot compile", i)
		}
		return results
	}
}

func checkNumerics(l lowering) *ir.Value {
	x := l.in(0)
	l.Guard(l.Eq(x, x), l.op.Str("message")+": the tensor has NaN values")
	l.Guard(l.Lt(l.Abs(x), l.Like(x, math.Inf(1))), l.op.Str("message")+": the tensor has infinite values")
	return x
}
