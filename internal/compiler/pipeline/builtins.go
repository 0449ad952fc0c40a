package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/compiler/fromstablehlo"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Builtins turns an imported module into tfl ops with no calls. A model that has them keeps them as they are,
// with its fused cells and its quantized types.
func Builtins(env *ir.Env, m ir.Module) error { return builtins(env, m, passes.InlineAll) }

// BuiltinsAndComposites is Builtins for a file that is written as it is. It keeps a TFLite source's composites,
// for which a delegate may have kernels.
func BuiltinsAndComposites(env *ir.Env, m ir.Module) error {
	return builtins(env, m, passes.InlineExcept(tfl.IsComposite))
}

func isStableHLO(op *ir.Op) bool { return op.Def.Dialect() == stablehlo.Constant.Dialect() }

// isBuiltinInStableHLO reports whether an op is a builtin in the region of a StableHLO op, which cannot be raised
// unless it is lifted first.
func isBuiltinInStableHLO(op *ir.Op) bool {
	return op.Def.Dialect() == tfl.Const.Dialect() && isStableHLO(op.Parent())
}

func builtins(env *ir.Env, m ir.Module, inliner *ir.Pass) error {
	if !tfliteops.HasBuiltins(m) && !m.Contains(tfl.IsComposite) {
		return env.Run(m, ToTFLite...)
	}
	if err := env.Run(m, inliner, passes.RemoveDeadSymbols); err != nil {
		return err
	}
	if m.Contains(isBuiltinInStableHLO) {
		return env.Run(m, ToTFLite...)
	}
	list := []*ir.Pass{tfliteops.Select}
	if m.Contains(isStableHLO) {
		list = []*ir.Pass{fromstablehlo.Raise, passes.DropChecks, tfliteops.Select, passes.RemoveDeadCode}
	}
	if err := env.Run(m, list...); err != nil {
		return err
	}
	for _, s := range saved.Signatures(m) {
		if dynamic := cost.FirstDynamic(s.Func.Body()); dynamic != nil && dynamic.Producer() != nil {
			refineShapes(env, m, s.Func)
		}
	}
	return nil
}

// refineShapes finds the sizes that follow from pinned inputs. Builtins have no shape rules, so it asks
// those of a lifted copy that returns every value. If that fails, the sizes stay dynamic.
func refineShapes(env *ir.Env, m ir.Module, fn ir.Func) {
	var values []*ir.Value
	for _, op := range cost.Steps(fn.Body()) {
		notNumeric := func(v *ir.Value) bool { return !v.Type().IsNumeric() }
		values = append(values, slices.DeleteFunc(slices.Clone(op.Results()), notNumeric)...)
	}
	mapping := ir.Mapping{}
	lifted := ir.Module{Op: m.Op.Clone(mapping)}
	body := lifted.Symbols().Func(ir.Symbol(fn.Name())).Body()
	body.Last().SetOperands(mapping.All(values))
	list := slices.Concat(Flatten, []*ir.Pass{passes.InferShapes})
	if diag.Refusal(env.Run(lifted, list...)) != nil {
		return
	}
	for i, v := range body.Returned() {
		if v.Type().Static() && !values[i].Type().Static() {
			values[i].SetType(values[i].Type().WithShape(v.Shape()...))
		}
	}
}
