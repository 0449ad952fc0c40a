package runtime

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

// Attach returns one more signature that works on the model's state: the one that add exports from a copy
// of the model's module. Variables that nothing has written so far are constants in it. So if it may write
// one of those, it outdates the signatures that came before it. Calls of Attach must not overlap.
func (m *Model) Attach(
	ctx context.Context, add func(ir.Module) saved.Signature,
) (s *Signature, outdates bool, err error) {
	defer diag.Catch(&err)
	module, state := m.source.Clone(), m.store.Snapshot()
	saved.RemoveInitializers(module)
	signature, constants, changing := add(module), m.variablesIn(nil), map[string]*ir.Constant{}
	for resource := range state {
		if !resource.IsTable {
			changing[resource.Name] = nil
		}
	}
	saved.SetValues(module, changing)
	if err := m.config.Env(ctx).Run(module, pipeline.Flatten...); err != nil {
		return nil, false, err
	}
	thawed := host.Snapshot{}
	for _, resource := range resourcesOf(signature.Func) {
		if refusal := m.spoiled[resource]; refusal != nil {
			return nil, false, refusal
		}
		if value := constants[resource.Name]; value != nil && !resource.IsTable && state[resource] == nil {
			thawed[resource] = value.Must()
		}
	}
	m.store.Add(thawed)
	return newSignature(m.engine, signature), len(thawed) > 0, nil
}
