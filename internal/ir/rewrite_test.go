package ir_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

func passOf(rewrite func(*ir.Rewriter, *ir.Op) bool) *ir.Pass {
	return &ir.Pass{
		Name:     "test",
		Optional: true,
		Patterns: []ir.Pattern{{Name: "rule", On: []*ir.Def{neg}, Rewrite: rewrite}},
	}
}

var cancelNegations = passOf(func(r *ir.Rewriter, op *ir.Op) bool {
	inner := op.In(0).From(neg)
	return inner != nil && r.Replace(op, inner.In(0))
})

func TestRewritesRunToTheEnd(t *testing.T) {
	m, _ := negations(100_001)
	if err := (&ir.Env{VerifyEach: true}).Run(m, cancelNegations); err != nil || count(m, neg) != 1 {
		t.Errorf("%d negations are left, error %v", count(m, neg), err)
	}
}

func TestBudgetCountsOptionalRewrites(t *testing.T) {
	for budget := range 5 {
		m, _ := negations(6)
		seen := 0
		env := ir.Env{Budget: new(budget), OnRewrite: func(*ir.Pass, string, diag.Location) { seen++ }}
		if err := env.Run(m, cancelNegations); err != nil || seen != min(budget, 3) || count(m, neg) != 6-2*seen {
			t.Errorf("budget %d: %d rewrites left %d ops, error %v", budget, seen, count(m, neg), err)
		}
	}
}

func TestOnlyOptionalPassesAreHeldBack(t *testing.T) {
	required := *cancelNegations
	required.Optional = false
	for pass, want := range map[*ir.Pass]int{cancelNegations: 2, &required: 0} {
		m, _ := negations(2)
		env := ir.Env{Skip: func(*ir.Pass) bool { return true }}
		if err := env.Run(m, pass); err != nil || count(m, neg) != want {
			t.Errorf("optional %v: %d ops are left, error %v", pass.Optional, count(m, neg), err)
		}
	}
}

func TestFaultyRewritesAreErrors(t *testing.T) {
	for want, rewrite := range map[string]func(*ir.Rewriter, *ir.Op) bool{
		"node: internal error: the rewrite rule does not end": func(r *ir.Rewriter, op *ir.Op) bool {
			return r.Replace(op, r.Make(neg, nil, op.In(0)))
		},
		"node: a rewrite gave int32[] for float32[3]": func(r *ir.Rewriter, op *ir.Op) bool {
			return r.Replace(op, op.Block().AddArg(ir.Tensor(ir.I32)))
		},
		"node: internal error: runtime error": func(_ *ir.Rewriter, op *ir.Op) bool { return op.In(7) != nil },
	} {
		m, _ := negations(1)
		wantError(t, new(ir.Env).Run(m, passOf(rewrite)), want)
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m, _ := negations(6)
	env := ir.Env{Context: ctx, OnRewrite: func(*ir.Pass, string, diag.Location) { cancel() }}
	if err := env.Run(m, cancelNegations); !errors.Is(err, context.Canceled) || count(m, neg) != 4 {
		t.Errorf("%d ops are left, error %v", count(m, neg), err)
	}
}
