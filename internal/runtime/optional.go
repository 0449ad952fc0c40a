package runtime

import (
	"context"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/tensor"
)

// Complete returns a signature's inputs with their aliases resolved, and the defaults of those that are left out.
// What it cannot fill in is left for the call to refuse.
func Complete(
	ctx context.Context, optionals saved.Optionals, inputs Tensors,
) (_ Tensors, err error) {
	lacking := false
	for name, optional := range optionals {
		isAlias, given := optional.AliasOf != "", inputs[name] != nil
		lacking = lacking || isAlias == given
	}
	if !lacking {
		return inputs, nil
	}
	defer diag.InvalidInput.Catch(&err)
	completed, names := Tensors{}, slices.Sorted(maps.Keys(optionals))
	maps.Copy(completed, inputs)
	for _, name := range names {
		if target := optionals[name].AliasOf; target != "" && inputs[name] != nil {
			if completed[target] != nil && !completed[target].Equal(inputs[name]) {
				return nil, diag.Errorf("the inputs %q and %q are one tensor of the model, but differ", target, name).
					Fix("give one of them")
			}
			completed[target] = inputs[name]
			delete(completed, name)
		}
	}
	// A default may need another, which an earlier round has filled in.
	for filled := true; filled; {
		filled = false
		for _, name := range names {
			if optionals[name].Default != nil && completed[name] == nil {
				completed[name] = evaluateDefault(ctx, optionals[name], completed)
				filled = filled || completed[name] != nil
			}
		}
	}
	return completed, nil
}

// evaluateDefault returns nil if an input that the default needs is missing.
func evaluateDefault(ctx context.Context, optional saved.Optional, inputs Tensors) *tensor.Tensor {
	signature, needed := saved.Signatures(*optional.Default)[0], Tensors{}
	for _, name := range signature.Inputs {
		if needed[name] = inputs[name]; needed[name] == nil {
			return nil
		}
	}
	model := diag.Must(Load(ctx, optional.Default.Clone(), Config{Device: Reference, Threads: 1}))
	defer model.Close()
	return diag.Must(model.Call(ctx, model.Signature(signature.Key), needed))[signature.Outputs[0]]
}
