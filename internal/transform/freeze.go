package transform

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// FreezeVariables sees a handle's readers only within its function, so it runs after inlining.
var FreezeVariables = &ir.Pass{
	Name: "freeze-variables", Aliases: []string{"tf-saved-model-freeze-variables", "tf-saved-model-freeze-global-tensors"},
	Doc: "Turns into constants the variables that no function of the module can write.",
	Run: freezeVariables,
}

// frozenReads says what each op that reads a variable does with a constant instead.
var frozenReads = map[string]func(b *ir.Builder, read *ir.Op, value *ir.Value) *ir.Value{
	tf.ReadVariableOp.Name: func(_ *ir.Builder, _ *ir.Op, value *ir.Value) *ir.Value { return value },
	tf.VarIsInitializedOp.Name: func(b *ir.Builder, _ *ir.Op, _ *ir.Value) *ir.Value {
		return tf.ConstantOf(b, tensor.Scalar(true))
	},
	"tf.VariableShape": func(b *ir.Builder, read *ir.Op, value *ir.Value) *ir.Value {
		return b.MakeTyped(tf.Shape, read.Out(0).Type(), nil, value)
	},
	"tf.ResourceGather": func(b *ir.Builder, read *ir.Op, value *ir.Value) *ir.Value {
		batchDims := read.Int("batch_dims")
		axis := tf.Scalar(b, ir.I32, float64(batchDims))
		return b.MakeTyped(tf.GatherV2, read.Out(0).Type(), ir.Attrs{"batch_dims": batchDims}, value, read.In(1), axis)
	},
	"tf.ResourceGatherNd": func(b *ir.Builder, read *ir.Op, value *ir.Value) *ir.Value {
		return b.MakeTyped(tf.GatherNd, read.Out(0).Type(), nil, value, read.In(1))
	},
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
		if slices.ContainsFunc(op.Out(0).Uses(), func(use ir.Use) bool { return frozenReads[use.Op.Name()] == nil }) {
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
			use.Op.Out(0).ReplaceUses(frozenReads[use.Op.Name()](ir.Before(use.Op), use.Op, constant))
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
