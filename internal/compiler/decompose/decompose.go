// Package decompose rewrites TensorFlow's composite ops as simpler ones. Lowering uses that for an op with no
// rule of its own, and conversion for an op that TFLite lacks.
//
// Decompositions need their operands' ranks, but work on dynamic dimensions wherever they can. One that needs a
// size or a constant that is not there declines.
package decompose

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/ir"
)

// rule builds the values that replace an op's results. It may call need, to decline.
type rule func(e expansion) []*ir.Value

type rules map[*ir.Def]rule

// one makes a rule for an op with one result.
func one(build func(e expansion) *ir.Value) rule {
	return func(e expansion) []*ir.Value { return []*ir.Value{build(e)} }
}

// mapping and pairwise make rules that are handed the op's first operands.
func mapping(f func(e expansion, x *ir.Value) *ir.Value) rule {
	return one(func(e expansion) *ir.Value { return f(e, e.in(0)) })
}

func pairwise(f func(e expansion, x, y *ir.Value) *ir.Value) rule {
	return one(func(e expansion) *ir.Value { return f(e, e.in(0), e.in(1)) })
}

var allRules = func() rules {
	all := rules{}
	for _, family := range []rules{
		aliasRules, arithmeticRules, elementaryRules, specialRules, besselRules,
		zetaRules, gradientRules, normRules, einsumRules,
		diagonalRules, indexRules, scatterRules, windowRules, resizeRules, cropRules,
		colorRules, quantizeRules, audioRules, cellRules,
		legacyRules, shiftedSumRules, convRules,
	} {
		maps.Copy(all, family)
	}
	return all
}()

// Has reports whether ops of a kind have a decomposition.
func Has(def *ir.Def) bool { return allRules[def] != nil }

// Pattern returns the rewrite that decomposes ops of a kind, if they have one.
func Pattern(def *ir.Def) (ir.Pattern, bool) {
	return ir.Pattern{
		Name: "decompose-" + def.ShortName(),
		On:   []*ir.Def{def},
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			values, ok := Expand(r.Builder, op)
			return ok && r.Replace(op, values...)
		},
	}, Has(def)
}

// declined is what need panics with.
type declined struct{}

// need declines the decomposition unless a condition holds.
func need(condition bool) {
	if !condition {
		panic(declined{})
	}
}

// Expand adds the decomposition of an op, with a builder that inserts before it, and returns the values
// that stand for its results. If it reports false, it has left nothing behind. It throws if the op is wrong.
func Expand(b *ir.Builder, op *ir.Op) (values []*ir.Value, ok bool) {
	rule := allRules[op.Def]
	isUnranked := func(v *ir.Value) bool { return v.Rank() < 0 }
	if rule == nil || !op.Has(ir.Elementwise) && slices.ContainsFunc(op.Operands(), isUnranked) {
		return nil, false
	}
	before := op.Prev()
	defer func() {
		if caught := recover(); caught != nil && caught != (declined{}) {
			panic(caught)
		}
		for !ok && op.Prev() != before {
			op.Prev().Erase()
		}
	}()
	return rule(expansion{tfbuild.With(b), op}), true
}
