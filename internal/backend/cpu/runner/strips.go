package runner

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
)

// strips runs a plan.Strips. A strip is one task, and its steps stay on that task's thread.
type strips struct {
	*plan.Strips
	shapes  [][]step
	outside []Ref
}

func (l *Linker) strips(planned *plan.Strips) Step {
	s := &strips{Strips: planned}
	for _, buffer := range planned.Outside {
		s.outside = append(s.outside, l.Ref(buffer))
	}
	threads := l.threads
	l.threads = 1
	for _, shape := range planned.Shapes {
		s.shapes, l.stripSize = append(s.shapes, l.steps(shape)), max(l.stripSize, shape.ArenaSize)
	}
	l.threads = threads
	return s
}

func (s *strips) String() string { return fmt.Sprintf("%d strips", len(s.Strips.Strips)) }

func (s *strips) Run(c *Call) error { return c.Parallel(len(s.Strips.Strips), s) }

func (s *strips) RunTask(c *Call, thread *Thread, task int) {
	strip, inner := s.Strips.Strips[task], thread.strip
	inner.ctx, inner.profile = c.ctx, c.profile
	for i, ref := range s.outside {
		inner.inputs = append(inner.inputs, c.Bytes(ref)[strip.Starts[i]*s.Outside[i].Type.Size():])
	}
	if err := inner.run(s.shapes[strip.Shape]); err != nil {
		c.fail(err)
	}
}
