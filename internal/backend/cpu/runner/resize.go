package runner

import (
	"context"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// Resizable is a step that can do a part of its work. Every step that runs a nest must be one.
type Resizable interface {
	// Resize returns a step that does the work which plan.Demand.Work describes. It may keep the list.
	Resize(work []int) Step
}

// RunPadded implements backend.PaddedProgram.
func (p *program) RunPadded(ctx context.Context, inputs, outputs []*tensor.Tensor, shapes [][]int) (err error) {
	defer diag.Catch(&err)
	c := p.beginWith(ctx, inputs, outputs)
	if p.demand.Update(&c.trace, c.inputs, shapes) {
		p.resize(c)
	}
	return p.finish(c, c.resized)
}

func (p *program) resize(c *Call) {
	c.resized = c.resized[:0]
	for _, s := range p.steps {
		if s.variable != nil {
			work := p.demand.Work(&c.trace, s.variable)
			if work == nil {
				continue
			}
			s.Step = s.Step.(Resizable).Resize(work)
			if _, isNest := s.variable.(*plan.Nest); isNest && s.flops > 0 {
				s.flops = 2 * int64(dense.Count(work))
			} else {
				s.flops = 0 // An attention's follow its mask.
			}
		}
		c.resized = append(c.resized, s)
	}
}
