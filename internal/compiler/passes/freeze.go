package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// FreezeVariables sees a handle's readers only within its function, so it runs after inlining,
// and after other ops on variables have become reads and assignments.
var FreezeVariables = &ir.Pass{
	Name:    "freeze-variables",
	Aliases: []string{"tf-saved-model-freeze-variables", "tf-saved-model-freeze-global-tensors"},
	Doc:     "Turns into constants the variables that no function of the module can write.",
	Run:     freezeVariables,
}

func freezeVariables(_ *ir.Env, m ir.Module) error {
	frozen := map[string]*ir.Constant{}
	for _, variable := range saved.Variables(m) {
		frozen[variable.Name] = variable.Value
	}
	var handles []*ir.Op
	for op := range m.Walk() {
		if !op.Is(tf.VarHandleOp) {
			continue
		}
		handles = append(handles, op)
		mayWrite := func(use ir.Use) bool { return !use.Op.Is(tf.ReadVariableOp, tf.VarIsInitializedOp) }
		if slices.ContainsFunc(op.Out(0).Uses(), mayWrite) {
			delete(frozen, op.Str("shared_name"))
		}
	}
	for _, handle := range handles {
		value := frozen[handle.Str("shared_name")]
		if value == nil {
			continue
		}
		constant := tf.Constant(ir.Before(handle), value)
		for _, use := range slices.Clone(handle.Out(0).Uses()) {
			read := constant
			if use.Op.Is(tf.VarIsInitializedOp) {
				read = tf.ConstantOf(ir.Before(use.Op), tensor.Scalar(true))
			}
			use.Op.Out(0).ReplaceUses(read)
			use.Op.Erase()
		}
		handle.Erase()
	}
	for op := range m.Body().Ops() {
		if op.Is(saved.GlobalTensor) && frozen[op.Str("sym_name")] != nil {
			op.Erase()
		}
	}
	return nil
}
