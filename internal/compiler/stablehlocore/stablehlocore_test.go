package stablehlocore_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirbytecode"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/tensor"
)

func TestProgramsThatCheckThemselves(t *testing.T) {
	for _, folding := range []string{"on", "off"} {
		t.Setenv("LATHE_FOLD", folding)
		for _, path := range diag.Must(filepath.Glob("testdata/*.mlir")) {
			for _, device := range []lathe.Device{lathe.Reference(), lathe.CPU()} {
				model, err := lathe.Load(t.Context(), path, lathe.WithDevice(device))
				if err != nil {
					t.Fatal(err)
				}
				for _, key := range model.Signatures() {
					if _, err := diag.Must(model.Signature(key)).Call(t.Context(), nil); err != nil {
						t.Errorf("%s on %v with folding %s: %v", key, device, folding, err)
					}
				}
				model.Close()
			}
		}
	}
}

func run(t *testing.T, text string, inputs lathe.Tensors) (*tensor.Tensor, error) {
	t.Helper()
	model, err := lathe.LoadFS(t.Context(), fstest.MapFS{"m.mlir": {Data: []byte(text)}}, "m.mlir")
	if err != nil {
		return nil, err
	}
	defer model.Close()
	results, err := model.Call(t.Context(), inputs)
	return results["result0"], err
}

func TestFailures(t *testing.T) {
	for body, want := range map[string]string{
		`check.expect_eq_const %x, dense<1.0000001> : tensor<f32>`:                        "m.mlir:3:1: check.expect_eq_const failed",
		`check.expect_almost_eq_const %x, dense<1.0002> : tensor<f32>`:                    "within 0.0001",
		`check.expect_almost_eq_const %x, dense<0x7FC00000> : tensor<f32>`:                "within 0.0001",
		`check.expect_close %x, %x, min_ulp_difference = 1 : tensor<f32>, tensor<f32>`:    "1 to 1 floats",
		`stablehlo.custom_call @lapack_sgetrf(%x) : (tensor<f32>) -> ()`:                  "custom_call @lapack_sgetrf at m.mlir:3:1",
		`"interpreter.run_parallel"() {programs = [[@receiver], [@receiver]]} : () -> ()`: "would wait at this recv for ever",
	} {
		_, err := run(t, "func.func @main() {\n%x = stablehlo.constant dense<1.0> : tensor<f32>\n"+body+`
  return
}
func.func private @receiver() {
  %token = stablehlo.after_all : !stablehlo.token
  %next = "stablehlo.recv"(%token) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>} : (!stablehlo.token) -> !stablehlo.token
  return
}`, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", body, err, want)
		}
	}
}

func TestCallModule(t *testing.T) {
	// It takes a platform and a token first, and calls back into TensorFlow from a function whose name is taken.
	inner := diag.Must(mlirtext.Read("inner", []byte(`
func.func @main(%platform: tensor<i32>, %token: !stablehlo.token, %x: tensor<?xi32>) -> (!stablehlo.token, tensor<?xi32>) {
  %0 = "stablehlo.case"(%platform) ({
    %1 = stablehlo.custom_call @tpu_only(%x) : (tensor<?xi32>) -> tensor<?xi32>
    stablehlo.return %1 : tensor<?xi32>
  }, {
    %1 = func.call @negate(%x) : (tensor<?xi32>) -> tensor<?xi32>
    stablehlo.return %1 : tensor<?xi32>
  }) : (tensor<i32>) -> tensor<?xi32>
  return %token, %0 : !stablehlo.token, tensor<?xi32>
}
func.func private @negate(%x: tensor<?xi32>) -> tensor<?xi32> {
  %square = stablehlo.multiply %x, %x : tensor<?xi32>
  %0 = stablehlo.custom_call @tf.call_tf_function(%square) {tf.backend_config = {called_index = 0 : i64}} : (tensor<?xi32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}`)))
	var artifact bytes.Buffer
	if err := mlirbytecode.Write(&artifact, inner); err != nil {
		t.Fatal(err)
	}
	outer := func(module []byte) string {
		var escaped strings.Builder
		for _, b := range module {
			fmt.Fprintf(&escaped, `\%02X`, b)
		}
		return `func.func @main(%x: tensor<*xi32>) -> tensor<*xi32> {
  %0 = "tf.XlaCallModule"(%x) {module = "` + escaped.String() + `", platforms = ["TPU", "CPU"], function_list = [@negate]} : (tensor<*xi32>) -> tensor<*xi32> loc("jax")
  return %0 : tensor<*xi32>
}
func.func private @negate(%x: tensor<?xi32>) -> tensor<?xi32> {
  %0 = "tf.Neg"(%x) : (tensor<?xi32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}`
	}
	inputs := lathe.Tensors{"arg0": dense.Vector[int32](2, 3)}
	if got, err := run(t, outer(artifact.Bytes()), inputs); err != nil || !got.Equal(dense.Vector[int32](-4, -9)) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := run(t, outer(artifact.Bytes()[:50]), inputs)
	if err == nil || !strings.HasPrefix(err.Error(), "jax: cannot read the module") {
		t.Errorf("a module that is cut short gives %v", err)
	}
}
