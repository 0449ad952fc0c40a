// Package probe runs modules in order to judge them: it makes up inputs, exposes the values inside a
// program, and measures how far two results lie apart. The self-check, the quantizer and diff share it.
package probe

import (
	"context"
	"io/fs"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/pipeline"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/tensor"
)

// Tensors holds a call's inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Model runs a module as it is written, with no optional rewrite.
type Model struct{ *runtime.Model }

// Load starts a copy of a module, whose assets lie in files.
func Load(ctx context.Context, m ir.Module, files fs.FS) (Model, error) {
	running, err := runtime.Load(ctx, m.Clone(), runtime.Config{Device: runtime.Brief, Files: files, Env: literal})
	return Model{running}, err
}

func literal(ctx context.Context) *ir.Env {
	env := pipeline.NewEnv(ctx)
	env.Skip = func(*ir.Pass) bool { return true }
	return env
}

// Run calls the signature with this key.
func (m Model) Run(ctx context.Context, key string, inputs Tensors) (Tensors, error) {
	return m.Call(ctx, m.Signature(key), inputs)
}

// Call is a call that was made, with what it gave.
type Call struct {
	Key             string
	Inputs, Outputs Tensors
}

// Replay makes calls, in order, on a new copy of a module, and returns them with its results. If one fails,
// it returns those before it.
func Replay(ctx context.Context, m ir.Module, files fs.FS, calls []Call) ([]Call, error) {
	model, err := Load(ctx, m, files)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return model.Replay(ctx, calls)
}

// Replay is the function Replay for a model that is loaded.
func (m Model) Replay(ctx context.Context, calls []Call) (made []Call, err error) {
	for _, call := range calls {
		if call.Outputs, err = m.Run(ctx, call.Key, call.Inputs); err != nil {
			return made, err
		}
		made = append(made, call)
	}
	return made, nil
}
