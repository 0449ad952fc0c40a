// Package compare runs modules in order to judge them: it makes up inputs, exposes the values inside a
// program, and measures how far two results lie apart. The self-check, the quantizer and diff share it.
package compare

import (
	"context"
	"io/fs"
	"time"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

// Tensors holds a call's inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Model is a module that is loaded in order to be judged.
type Model struct{ *runtime.Model }

// Loader starts a copy of a module, whose assets lie in files.
type Loader func(ctx context.Context, m ir.Module, files fs.FS) (Model, error)

// Load is the Loader that runs a module as it is written, with no optional rewrite.
func Load(ctx context.Context, m ir.Module, files fs.FS) (Model, error) {
	return Optimizing(literal)(ctx, m, files)
}

// Optimizing returns the Loader whose passes run in these environments. With nil it loads as lathe.Load does.
func Optimizing(env func(context.Context) *ir.Env) Loader {
	return func(ctx context.Context, m ir.Module, files fs.FS) (Model, error) {
		running, err := runtime.Load(ctx, m.Clone(), runtime.Config{Files: files, Env: env})
		return Model{running}, err
	}
}

func literal(ctx context.Context) *ir.Env {
	env := fold.NewEnv(ctx)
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
	// Patience, if it is not 0, is how long the call's loops may run when it is made again.
	Patience time.Duration
}

// Replay makes calls, in order, on a new copy of a module, and returns them with its results. If one fails,
// it returns those before it.
func (load Loader) Replay(ctx context.Context, m ir.Module, files fs.FS, calls []Call) ([]Call, error) {
	model, err := load(ctx, m, files)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return model.Replay(ctx, calls)
}

// Replay is Loader.Replay for Load.
func Replay(ctx context.Context, m ir.Module, files fs.FS, calls []Call) ([]Call, error) {
	return Loader(Load).Replay(ctx, m, files, calls)
}

// Record makes a call, and notes how long it may take when it is replayed.
func (m Model) Record(ctx context.Context, key string, inputs Tensors) (Call, error) {
	const least, slowdown = 5 * time.Second, 20
	started := time.Now()
	outputs, err := m.Run(ctx, key, inputs)
	return Call{Key: key, Inputs: inputs, Outputs: outputs, Patience: least + slowdown*time.Since(started)}, err
}

// Replay is the function Replay for a model that is loaded.
func (m Model) Replay(ctx context.Context, calls []Call) (made []Call, err error) {
	for _, call := range calls {
		within := ctx
		if call.Patience > 0 {
			within = limit.WithPatience(ctx, call.Patience)
		}
		if call.Outputs, err = m.Run(within, call.Key, call.Inputs); err != nil {
			return made, err
		}
		made = append(made, call)
	}
	return made, nil
}
