package runner

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// strips runs a plan.Strips. A strip is one task, and its steps stay on that task's thread.
type strips struct {
	*plan.Strips
	needed  []plan.Strip
	shapes  [][]step
	outside []Ref
}

func (l *Linker) strips(planned *plan.Strips, jobs *[]job) Step {
	s := &strips{Strips: planned, needed: planned.Strips}
	for _, buffer := range planned.Outside {
		s.outside = append(s.outside, l.Ref(buffer))
	}
	for _, shape := range planned.Shapes {
		s.shapes, l.stripSize = append(s.shapes, l.list(shape, 1, jobs)), max(l.stripSize, shape.ArenaSize)
	}
	return s
}

func (s *strips) String() string { return fmt.Sprintf("%d strips", len(s.needed)) }

func (s *strips) Run(c *Call) error { return c.Parallel(len(s.needed), s) }

func (s *strips) RunTask(c *Call, thread *Thread, task int) {
	strip, inner := s.needed[task], thread.strip
	inner.ctx, inner.profile = c.ctx, c.profile
	for i, ref := range s.outside {
		inner.inputs = append(inner.inputs, c.Bytes(ref)[strip.Starts[i]*s.Outside[i].Type.Size():])
	}
	if err := inner.run(s.shapes[strip.Shape]); err != nil {
		c.fail(err)
	}
}

func (s *strips) Resize(indices []int) Step {
	resized := *s
	resized.needed = dense.Pick(s.Strips.Strips, indices)
	return &resized
}
