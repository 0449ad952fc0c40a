package state_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/compiler/state"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

const models = "../../../testdata/models/"

func rewritten(t *testing.T, name string, options format.Options, passes ...*ir.Pass) *format.Model {
	model := diag.Must(format.OpenPath(t.Context(), models+name, options))
	t.Cleanup(func() { model.Close() })
	env := fold.NewEnv(t.Context())
	env.VerifyEach = true
	if err := env.Run(model.Module, slices.Concat(pipeline.Prepare, passes)...); err != nil {
		t.Fatal(err)
	}
	return model
}

func TestDecomposedListsGiveTheSameResults(t *testing.T) {
	// These have elements of different shapes, lists of optional values, or arrays of gradients.
	want := []string{"gradient", "ragged"}
	for _, name := range []string{"lists", "frames"} {
		for _, shapes := range []map[string][]int{nil, {"steps": {2, 4, 3}}} {
			model := rewritten(t, name, format.Options{Shapes: shapes}, state.DecomposeLists)
			stay := map[string]bool{}
			for _, signature := range saved.Signatures(model.Module) {
				for op := range signature.Func.Walk() {
					if strings.HasPrefix(op.Name(), "tf.TensorList") || strings.HasPrefix(op.Name(), "tf.TensorArray") {
						stay[signature.Key] = true
					}
				}
				result := signature.Func.Body().Returned()[0].Type()
				if signature.Key == "recurrence" && shapes != nil && !result.Static() {
					t.Errorf("%s: with its input pinned, the recurrence gives %v", name, result)
				}
			}
			if got := slices.Sorted(maps.Keys(stay)); !slices.Equal(got, want) {
				t.Errorf("%s: lists stay in %q, want %q", name, got, want)
			}
			config := runtime.Config{Device: runtime.Reference, Files: model.Files}
			running := diag.Must(runtime.Load(t.Context(), model.Module, config))
			type tensors = map[string]*tensor.Tensor
			fixture.Replay(t, models+name, func(key string, inputs tensors) (tensors, error) {
				return running.Call(t.Context(), running.Signature(key), inputs)
			})
			running.Close()
		}
	}
}

// The root package's tests run these same signatures against TensorFlow's results.
func TestVariablesAreLiftedToTheEdges(t *testing.T) {
	for name, key := range map[string]string{"frames": "accumulate", "optimizers": "scatters"} {
		body := saved.Signatures(rewritten(t, name, format.Options{Signatures: []string{key}}).Module)[0].Func.Body()
		var accesses []string
		for op := range body.Walk() {
			if op.Has(ir.ReadsState) || op.Has(ir.WritesState) {
				accesses = append(accesses, op.Def.ShortName())
			}
		}
		readsThenAssigns := slices.Equal(accesses, []string{"ReadVariableOp", "AssignVariableOp"})
		if !readsThenAssigns || !body.Last().Prev().Is(tf.AssignVariableOp) {
			t.Errorf("%s accesses its variable by %q", key, accesses)
		}
	}
}
