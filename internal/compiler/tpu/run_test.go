package tpu_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

func load(t *testing.T, m ir.Module) fixture.Call {
	t.Helper()
	model, err := runtime.Load(t.Context(), m, runtime.Config{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return func(key string, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
		return model.Call(t.Context(), model.Signature(key), inputs)
	}
}

func bridged(t *testing.T, m ir.Module) ir.Module {
	t.Helper()
	m, env := m.Clone(), fold.NewEnv(t.Context())
	env.VerifyEach = true
	if err := env.Run(m, pipeline.Bridge); err != nil {
		t.Fatal(err)
	}
	clusters := 0
	for call := range m.Walk() {
		if !call.Is(tfgraph.ClusterFunc) {
			continue
		}
		clusters++
		for op := range m.Symbols().Func(call.References()[0]).Body().Walk() {
			isDynamic := func(v *ir.Value) bool { return !v.Type().Static() }
			if !op.Is(ir.Return) && op.Def.Dialect() != "stablehlo" || slices.ContainsFunc(op.Results(), isDynamic) {
				t.Errorf("a cluster still has %s, of %v", op.Name(), ir.Types(op.Results()))
			}
		}
	}
	if clusters == 0 {
		t.Error("the bridge left no cluster")
	}
	return m
}

func TestGraphsRunBeforeAndAfterTheBridge(t *testing.T) {
	for _, path := range diag.Must(filepath.Glob("testdata/*/model.pb")) {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			model, err := format.OpenPath(t.Context(), path, format.Options{Fetches: []string{"y"}})
			if err != nil {
				t.Fatal(err)
			}
			fixture.Replay(t, filepath.Dir(path), load(t, model.Module.Clone()))
			fixture.Replay(t, filepath.Dir(path), load(t, bridged(t, model.Module)))
		})
	}
}

func TestReplicasSeeASharedVariableAsItWas(t *testing.T) {
	const text = `
"tf_saved_model.global_tensor"() {is_mutable, sym_name = "v", type = tensor<f32>, value = dense<10.0> : tensor<f32>} : () -> ()
func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> tensor<!tf_type.resource<tensor<f32>>>
  %r:2 = tf_device.replicate([%x, %y] as %own: tensor<f32>, %v as %h: tensor<!tf_type.resource<tensor<f32>>>) {n = 2 : i32} {
    %c = "tf_device.cluster"() ({
      %group = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
      %before = "tf.ReadVariableOp"(%h) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
      %step = "tf.CrossReplicaSum"(%own, %group) : (tensor<f32>, tensor<1x2xi32>) -> tensor<f32>
      "tf.AssignAddVariableOp"(%h, %step) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
      %seen = "tf.AddV2"(%before, %own) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      tf_device.return %seen : tensor<f32>
    }) : () -> tensor<f32>
    tf_device.return %c : tensor<f32>
  }
  return %r#0, %r#1 : tensor<f32>, tensor<f32>
}`
	m := diag.Must(mlirtext.Read("input", []byte(text)))
	for _, call := range []fixture.Call{load(t, bridged(t, m)), load(t, m)} {
		for _, want := range [][]float32{{11, 12}, {14, 15}} {
			inputs := map[string]*tensor.Tensor{"arg0": tensor.Scalar[float32](1), "arg1": tensor.Scalar[float32](2)}
			results := diag.Must(call("main", inputs))
			got := slices.Concat(dense.Values[float32](results["result0"]), dense.Values[float32](results["result1"]))
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	}
}

func TestEmbeddingOpsAreRefusedByName(t *testing.T) {
	const text = `func.func @main() -> tensor<2xf32> {
  %0 = "tf.RecvTPUEmbeddingActivations"() {config = ""} : () -> tensor<2xf32> loc("words/lookup")
  return %0 : tensor<2xf32>
}`
	_, err := load(t, diag.Must(mlirtext.Read("input", []byte(text))))("main", nil)
	if err == nil || !strings.Contains(err.Error(), "RecvTPUEmbeddingActivations at words/lookup") ||
		!strings.Contains(err.Error(), "embedding engine") {
		t.Errorf("got %v", err)
	}
}
