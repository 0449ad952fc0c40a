package convert

import (
	"context"
	"sort"
	"time"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

const (
	wrongResults = "nothing is written, since the converted model gives other results than the source"
	reportBug    = "this is a bug in lathe; please report it with the model"
)

// stage is a module as a pass left it. Modules of mixed dialects run, so each stage can be judged.
type stage struct {
	pass   *ir.Pass
	module ir.Module
}

// rewrite is one change that a pass made.
type rewrite struct {
	name  string
	where diag.Location
}

// blame finds, by bisection, the first pass after which the results are wrong, and then its first such rewrite.
func (c *check) blame(ctx context.Context, fault string) error {
	stages, env := []stage{{module: c.source}}, c.env(ctx)
	env.AfterPass = func(pass *ir.Pass, m ir.Module, _ time.Duration) {
		stages = append(stages, stage{pass, m.Clone()})
	}
	if err := c.target.lower(env, c.source.Clone()); err != nil {
		return err
	}
	first := 1 + sort.Search(len(stages)-1, func(i int) bool { return c.fault(ctx, stages[i+1].module) != "" })
	if first == len(stages) {
		return diag.Internal.Errorf(wrongResults).Note("%s", fault).
			Note("the results are right until the file is written and read back").Fix(reportBug)
	}
	pass, culprit := stages[first].pass, c.firstWrongRewrite(ctx, stages[first-1].module, stages[first].pass)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	blamed := diag.Internal.At(culprit.where, wrongResults).Note("%s", fault).
		Note("the first rewrite that changes them is %s, in the pass %s", culprit.name, pass.Name)
	if pass.Optional {
		return blamed.Fix("add --disable-pass %s; %s", pass.Name, reportBug)
	}
	return blamed.Fix(reportBug)
}

func (c *check) firstWrongRewrite(ctx context.Context, before ir.Module, pass *ir.Pass) rewrite {
	counted := *pass
	counted.Optional = true // Only such a pass heeds a budget.
	replay := func(budget *int) (m ir.Module, made []rewrite) {
		m, env := before.Clone(), c.env(ctx)
		env.Budget = budget
		env.OnRewrite = func(_ *ir.Pass, name string, where diag.Location) { made = append(made, rewrite{name, where}) }
		_ = env.Run(m, &counted) // A pass that is cut short may refuse what it has not reached.
		return m, made
	}
	_, made := replay(nil)
	if len(made) == 0 {
		return rewrite{name: pass.Name}
	}
	return made[sort.Search(len(made)-1, func(i int) bool {
		m, _ := replay(new(i + 1))
		return c.fault(ctx, m) != ""
	})]
}
