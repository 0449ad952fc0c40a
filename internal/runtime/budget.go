package runtime

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/schedule"
	"github.com/tensorlathe/lathe/internal/ir"
)

// tightening is the share by which the peak must fall before a cluster is compiled again.
const tightening = 0.9

// compileWithin recomputes values until a program keeps within the model's memory budget. A device fuses
// ops and adds buffers of its own, so what counts is the need that the compiled program reports.
func (e *engine) compileWithin(ctx context.Context, fn ir.Func) backend.Program {
	var ends int64
	for _, v := range slices.Concat(fn.Body().Args(), fn.Body().Returned()) {
		ends += v.Type().LeastBytes()
	}
	fitter, budget := schedule.NewFitter(fn.Body()), e.config.MemoryBudget
	var before, best int64
	for further := true; ; further = fitter.Lower(ctx, int64(tightening*float64(fitter.Fitted().Peak))) {
		_, attempt := Alone(fitter.Block())
		attempt.Attrs = fn.Attrs.With(backend.InOrder, before > 0)
		compiled, fitted := e.compile(ctx, attempt), fitter.Fitted()
		if sized, ok := compiled.(backend.Sized); ok {
			fitted.Peak = ends + sized.TemporaryBytes()
		}
		if before == 0 {
			before, best = fitted.Peak, fitted.Peak
		}
		if fitted.PeakBefore, best = before, min(best, fitted.Peak); fitted.Peak <= budget {
			e.fitted.note(fitted)
			return compiled
		}
		if !further || fitter.Fitted().Peak == 0 {
			diag.Throw(cmp.Or(ctx.Err(), fitter.OutOfReach(budget, best)))
		}
	}
}

// fittings sums up the programs that were compiled under a budget.
type fittings struct {
	mutex sync.Mutex
	total schedule.Fitted
}

func (f *fittings) note(fitted schedule.Fitted) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.total = schedule.Fitted{
		Peak: max(f.total.Peak, fitted.Peak), PeakBefore: max(f.total.PeakBefore, fitted.PeakBefore),
		Flops: f.total.Flops + fitted.Flops, ExtraFlops: f.total.ExtraFlops + fitted.ExtraFlops,
	}
}

// Fitted reports what the memory budget has done to the programs that were compiled so far.
func (m *Model) Fitted() schedule.Fitted {
	m.fitted.mutex.Lock()
	defer m.fitted.mutex.Unlock()
	return m.fitted.total
}
