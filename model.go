package lathe

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/handle"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
	"github.com/tensorlathe/lathe/tensor"
)

// Tensors holds a call's inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Model is a loaded model with the present values of its variables and tables. Any number of goroutines
// may use it at once.
type Model struct {
	modelHandle
	keys    []string
	refused map[string]error
	stated  map[string]ends // By key.
}

type modelHandle = handle.Model

func (m *Model) running() *runtime.Model { return handle.Running(m) }

// Load opens the model at a path: a SavedModel's folder or its saved_model.pb, a folder of numbered
// versions (the highest is taken), a GraphDef in binary or text, a .tflite file, MLIR text or a StableHLO
// portable artifact. The format is recognised by content. The weights are read into memory, so the files may
// change afterwards.
func Load(ctx context.Context, path string, options ...Option) (*Model, error) {
	return LoadFS(ctx, files.Disk, filepath.ToSlash(path), options...)
}

// LoadFS is [Load] for a model in a file system, such as an [embed.FS] or a zip archive.
func LoadFS(ctx context.Context, fsys fs.FS, name string, options ...Option) (m *Model, err error) {
	defer diag.Unsupported.Catch(&err)
	chosen := diag.Must(apply(loading, options))
	ctx = chosen.Within(ctx)
	source := diag.Must(format.Open(ctx, fsys, name, chosen.reading))
	if err := source.Detach(ctx); err != nil {
		return nil, err
	}
	keys := source.Keys()
	if len(keys) == 0 {
		_, err := format.ChooseKey(keys, "")
		return nil, err
	}
	stated := map[string]ends{}
	for _, s := range saved.Signatures(source.Module) {
		stated[s.Key] = ends{
			inputs: inputs.InputsOf(s), outputs: inputs.Describe(s.Outputs, s.Func.Body().Returned()),
			optional: source.Optional[s.Key],
		}
	}
	config := chosen.Config
	config.Files = source.Files
	config.AddGradients = source.AddGradients
	config.RelaxRanks = source.Kind == format.SavedModel
	running := diag.Must(runtime.Load(ctx, source.Module, config))
	return &Model{handle.NewModel(running), keys, source.Refused, stated}, nil
}

// Call runs the default signature: serving_default, main, or the only one. See [Signature.Call].
func (m *Model) Call(ctx context.Context, inputs Tensors) (Tensors, error) {
	signature, err := m.Signature("")
	if err != nil {
		return nil, err
	}
	return signature.Call(ctx, inputs)
}

// Signature returns the signature with this key, or the default one for "".
func (m *Model) Signature(key string) (*Signature, error) {
	key, err := format.ChooseKey(m.keys, key)
	if err != nil {
		return nil, err
	}
	if err := m.refused[key]; err != nil {
		return nil, err
	}
	return &Signature{m.running(), m.running().Signature(key), m.stated[key]}, nil
}

// Signatures returns the keys of the model's signatures, in order.
func (m *Model) Signatures() []string { return slices.Clone(m.keys) }

// Fork returns a model whose variables and tables start as m's are now, and change apart from them. It is
// cheap: weights, compiled code and threads are shared. Use one for each stream that a stateful model
// follows, and close it like any model.
func (m *Model) Fork() (*Model, error) {
	fork, err := m.running().Fork()
	if err != nil {
		return nil, err
	}
	return &Model{handle.NewModel(fork), m.keys, m.refused, m.stated}, nil
}

// Reset gives the variables and tables the values that they had when the model was loaded. Calls in
// progress count as having come before it.
func (m *Model) Reset() { m.running().Reset() }

// Close releases the model's threads and memory, once its forks are closed too. Calls in progress run to
// their end, and later ones fail with an error that wraps [fs.ErrClosed].
func (m *Model) Close() error { return m.running().Close() }
