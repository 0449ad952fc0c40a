package autodiff_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/autodiff"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// weigh has a block return one number: the sum of its results times some weights, where it has those.
func weigh(body *ir.Block, weightOf func(result int) *tensor.Tensor) {
	b := ir.Before(body.Last())
	total := tf.Scalar(b, ir.F64, 0)
	for i, v := range body.Returned() {
		if weight := weightOf(i); weight != nil {
			product := b.MakeTyped(tf.Cast, ir.Unranked(ir.F64), nil, b.Make(tf.Mul, nil, v, tf.ConstantOf(b, weight)))
			axes := tf.Int32s(b, dense.Iota(weight.Rank())...)
			total = b.Make(tf.AddV2, nil, total, b.Make(tf.Sum, nil, product, axes))
		}
	}
	body.Last().SetOperands([]*ir.Value{total})
}

// differentiate has a function return only the gradients of its floats.
func differentiate(t *testing.T, fn ir.Func) error {
	env, m := fold.NewEnv(t.Context()), ir.ModuleOf(fn.Op)
	if err := env.Run(m, pipeline.ForGradients...); err != nil {
		return err
	}
	floats := slices.DeleteFunc(dense.Iota(len(fn.Body().Args())), func(i int) bool {
		return !fn.Body().Args()[i].Type().IsFloat()
	})
	if _, err := autodiff.Differentiate(fn, floats); err != nil {
		return err
	}
	fn.Body().Last().SetOperands(fn.Body().Returned()[1:])
	if err := env.Run(m, autodiff.ReleaseBarriers); err != nil {
		return err
	}
	return ir.Verify(m)
}

// runner returns a copy of a block as it is now, ready to run.
func runner(t *testing.T, device runtime.Device, body *ir.Block) func([]*tensor.Tensor) []*tensor.Tensor {
	model := diag.Must(runtime.Load(t.Context(), ir.NewModule(), runtime.Config{Device: device, Threads: 1}))
	t.Cleanup(func() { model.Close() })
	function := diag.Must(model.Function(t.Context(), body.Clone(ir.Mapping{})))
	return func(inputs []*tensor.Tensor) (results []*tensor.Tensor) {
		var values []host.Value
		for _, input := range inputs {
			values = append(values, input)
		}
		outputs, err := model.Run(t.Context(), function, values, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, output := range outputs {
			results = append(results, host.Tensor(output))
		}
		return results
	}
}

func differentiated(t *testing.T, c fixture.OpCase) saved.Signature {
	s := saved.Signatures(c.Module(t))[0]
	weigh(s.Func.Body(), func(result int) *tensor.Tensor { return c.Weights[s.Outputs[result]] })
	if err := differentiate(t, s.Func); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestGradientsAreTensorFlows(t *testing.T) {
	for _, c := range fixture.OpCases(t, "../../../testdata/ops.tar.gz") {
		if len(c.Gradients) == 0 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			s := differentiated(t, c)
			var inputs []*tensor.Tensor
			for _, name := range s.Inputs {
				inputs = append(inputs, c.Inputs[name])
			}
			gradients, got := runner(t, runtime.CPU, s.Func.Body())(inputs), map[string]*tensor.Tensor{}
			for _, name := range s.Inputs {
				if c.Gradients[name] != nil {
					got[name], gradients = gradients[0], gradients[1:]
				}
			}
			fixture.Compare(t, "gradient", got, c.Gradients)
		})
	}
}

func TestOpsWithNoGradientAreRefusedByName(t *testing.T) {
	wanted := map[string]string{
		"Svd":             "Svd: Svd has no gradient",
		"PreventGradient": "PreventGradient has no gradient",
		"boolean_mask":    "depends on data",
	}
	for _, c := range fixture.OpCases(t, "../../../testdata/ops.tar.gz") {
		if want := wanted[c.Name]; want != "" {
			delete(wanted, c.Name)
			err := differentiate(t, saved.Signatures(c.Module(t))[0].Func)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gives %v, want %q", c.Name, err, want)
			}
		}
	}
	if len(wanted) > 0 {
		t.Errorf("there are no cases for %v", wanted)
	}
}
