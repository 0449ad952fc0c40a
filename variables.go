package lathe

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/format/savedmodel"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

// Variables returns a copy of the present value of each variable that the signatures use, by name.
func (m *Model) Variables() (values Tensors, err error) {
	defer diag.Damaged.Catch(&err)
	values = Tensors{}
	for name, value := range m.running().Variables() {
		values[name] = value.Must().Clone()
	}
	return values, nil
}

// WithVariables returns a new model in which some variables have copies of these values, of the same dtypes
// and shapes. The rest of its state starts as m's is now, and m stays as it is. Close it like any model.
func (m *Model) WithVariables(ctx context.Context, values Tensors) (_ *Model, err error) {
	defer diag.Catch(&err)
	copies := Tensors{}
	for name, value := range values {
		if copies[name] = nil; value != nil {
			copies[name] = value.Clone()
		}
	}
	return m.like(diag.Must(m.running().Derive(ctx, copies))), nil
}

// Save writes the model's signatures, its assets and the present values of its variables as a SavedModel,
// which TensorFlow's loaders of versions 1 and 2 both open. The folder must be new or empty, and gets all of
// the model or nothing.
func (m *Model) Save(ctx context.Context, folder string) (err error) {
	defer diag.Unsupported.Catch(&err)
	for _, key := range m.keys {
		if refusal := m.refused[key]; refusal != nil {
			return diag.Errorf("cannot save the signature %q: %w", key, refusal).
				Fix("load the model with WithSignatures, to leave it out")
		}
	}
	if changed := m.running().ChangedTables(); len(changed) > 0 {
		return diag.Errorf("cannot save what calls have written to the tables %q", changed).
			Fix("save a model whose tables are as they were loaded")
	}
	module := diag.Must(m.running().Source(ctx))
	if err := fold.NewEnv(ctx).Run(module, pipeline.ToSavedModel...); err != nil {
		return err
	}
	return savedmodel.Write(ctx, folder, module, m.running().Variables(), m.running().Files())
}
