package runtime

import (
	"context"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Compile runs a signature on examples, and keeps their programs but none of their writes. Sizes in which the
// examples differ get capacities at once.
func (m *Model) Compile(ctx context.Context, s *Signature, examples []Tensors) (err error) {
	defer diag.InvalidInput.Catch(&err)
	if err := m.acquire(); err != nil {
		return err
	}
	defer func() { _ = m.release() }()
	p := diag.Must(s.prepare(ctx))
	if len(examples) > 1 {
		// The earlier examples ran before it was known what varies.
		examples = slices.Concat(examples, examples)
	}
	for _, inputs := range examples {
		s.CheckInputs(inputs)
		if err := m.rehearse(ctx, s, p, inputs); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) rehearse(ctx context.Context, s *Signature, p *prepared, inputs Tensors) error {
	f := p.begin(ctx, m.engine)
	defer p.end(f)
	f.ahead = true
	for i, name := range s.Inputs {
		f.values[p.body.args[i]] = inputs[name].Clone()
	}
	return m.transact(p, f, func() {})
}
