package diff

import (
	"context"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

// side is one of the two models, with the values that its signature computes from its inputs.
type side struct {
	saved.Signature
	model  *format.Model
	whole  ir.Module // As it was read.
	module ir.Module // With its calls inlined.
	values []*ir.Value
	call   compare.Call
	seen   map[*ir.Value]*tensor.Tensor
}

func open(ctx context.Context, model *format.Model, key string) (*side, error) {
	if keys := model.Keys(); len(keys) == 1 && (keys[0] == "main" || keys[0] == "serving_default") {
		key = ""
	}
	key, err := format.ChooseKey(model.Keys(), key)
	if err != nil {
		return nil, err
	}
	if err := model.Refused[key]; err != nil {
		return nil, err
	}
	s := &side{model: model, module: model.Module.Clone()}
	format.Keep(s.module, key)
	s.whole = s.module.Clone()
	err = fold.NewEnv(ctx).Run(s.module, passes.InlineAll, passes.RemoveForwarding, passes.RemoveDeadCode)
	if err != nil {
		return nil, err
	}
	s.Signature = compare.SignatureOf(s.module, key)
	varies := map[*ir.Value]bool{}
	for _, arg := range s.Func.Body().Args() {
		varies[arg] = true
	}
	for op := range s.Func.Body().Ops() {
		for _, result := range op.Results() {
			varies[result] = slices.ContainsFunc(op.Reads(), func(v *ir.Value) bool { return varies[v] })
			if varies[result] && len(result.Uses()) > 0 && result.Type().IsNumeric() {
				s.values = append(s.values, result)
			}
		}
	}
	return s, nil
}

// run gives the outputs as "lathe run" would, and then the inner values, from a copy that returns them all. It
// makes up inputs if the call has none.
func (s *side) run(ctx context.Context, call compare.Call) error {
	model, err := compare.Optimizing(nil)(ctx, s.whole, s.model.Files)
	if err != nil {
		return err
	}
	defer model.Close()
	switch {
	case call.Inputs == nil:
		s.call, err = model.Invent(ctx, s.Signature, 0)
	case call.Patience > 0:
		s.call, err = model.Record(limit.WithPatience(ctx, call.Patience), s.Key, call.Inputs)
	default:
		s.call, err = model.Record(ctx, s.Key, call.Inputs)
	}
	if err != nil {
		return err
	}
	withTaps := compare.Tap(s.module, s.Signature, s.values)
	tapped, err := compare.Replay(ctx, withTaps, s.model.Files, []compare.Call{s.call})
	if err != nil {
		return err
	}
	s.seen = map[*ir.Value]*tensor.Tensor{}
	for i, v := range s.values {
		s.seen[v] = tapped[0].Outputs[compare.TapName(i)]
	}
	return nil
}

func (s *side) returned(output string) *ir.Value {
	return s.Func.Body().Returned()[slices.Index(s.Outputs, output)]
}

// output returns a result, as real numbers if it is quantized.
func (s *side) output(name string) *tensor.Tensor {
	return compare.Real(s.returned(name).Type(), s.call.Outputs[name])
}

// stored quantizes real numbers for an input that takes integers in their place.
func (s *side) stored(input string, t *tensor.Tensor) *tensor.Tensor {
	return compare.Stored(s.Func.Body().Args()[slices.Index(s.Inputs, input)].Type(), t)
}
