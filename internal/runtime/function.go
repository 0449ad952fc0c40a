package runtime

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

// Device returns the device that the model runs on.
func (m *Model) Device() Device { return m.config.Device }

// Function takes over a block, and returns it as one more signature that works on the model's state.
func (m *Model) Function(ctx context.Context, body *ir.Block) (*Signature, error) {
	module, fn := Alone(body)
	if err := m.config.Env(ctx).Run(module, pipeline.Flatten...); err != nil {
		return nil, err
	}
	signature := newSignature(m.engine, saved.Signature{Func: fn})
	signature.exact = true
	return signature, nil
}

// Run is Call by position, for callers that never change a tensor: nothing is copied, so the results and
// the state may share memory with the inputs. Those must have the function's types, and may be handles.
// The results are appended to outputs.
func (m *Model) Run(ctx context.Context, s *Signature, inputs, outputs []host.Value) (_ []host.Value, err error) {
	defer diag.InvalidInput.Catch(&err)
	if err := m.acquire(); err != nil {
		return nil, err
	}
	defer func() { _ = m.release() }()
	p := diag.Must(s.prepare(ctx))
	f := p.begin(ctx, m.engine)
	defer p.end(f)
	for i, input := range inputs {
		f.values[p.body.args[i]] = input
	}
	err = m.transact(p, f, func() {
		for _, register := range p.body.results {
			f.state.Share(f.values[register])
			outputs = append(outputs, f.values[register])
		}
	})
	return outputs, err
}
