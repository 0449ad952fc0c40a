package lathe_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// appendToCache writes a row of a variable, and sums the rows up to that one.
var appendToCache = strings.NewReplacer(
	"HANDLE", "tensor<!tf_type.resource<tensor<500000x2xf32>>>",
	"CACHE", "tensor<500000x2xf32>",
	"INDEX", "tensor<1xi32>",
	"INT", "tensor<i32>",
).Replace(`
"tf_saved_model.global_tensor"() {sym_name = "c", type = CACHE, value = dense<0.0> : CACHE, is_mutable} : () -> ()
func.func @main(%i: INT, %row: tensor<1x2xf32>) -> tensor<2xf32> {
  %cache = "tf.VarHandleOp"() {shared_name = "c"} : () -> HANDLE
  %zero = "tf.Const"() {value = dense<0> : INT} : () -> INT
  %begin = "tf.Const"() {value = dense<0> : INDEX} : () -> INDEX
  %one = "tf.Const"() {value = dense<1> : INDEX} : () -> INDEX
  %corner = "tf.Pack"(%i, %zero) : (INT, INT) -> tensor<2xi32>
  %old = "tf.ReadVariableOp"(%cache) : (HANDLE) -> CACHE
  %new = "tf.XlaDynamicUpdateSlice"(%old, %row, %corner) : (CACHE, tensor<1x2xf32>, tensor<2xi32>) -> CACHE
  "tf.AssignVariableOp"(%cache, %new) : (HANDLE, CACHE) -> ()
  %end = "tf.AddV2"(%i, %one) : (INT, INDEX) -> INDEX
  %live = "tf.StridedSlice"(%new, %begin, %end, %one) : (CACHE, INDEX, INDEX, INDEX) -> tensor<?x2xf32>
  %sum = "tf.Sum"(%live, %zero) : (tensor<?x2xf32>, INT) -> tensor<2xf32>
  return %sum : tensor<2xf32>
}`)

func TestATFLiteCacheIsWrittenInPlace(t *testing.T) {
	const cacheBytes, steps = 4_000_000, 16
	source, output := filepath.Join(t.TempDir(), "cache.mlir"), filepath.Join(t.TempDir(), "cache.tflite")
	diag.Must(0, os.WriteFile(source, []byte(appendToCache), 0o600))
	diag.Must(lathe.Convert(t.Context(), source, output, lathe.WithoutCheck()))
	model := load(t, output)
	decode := func() {
		model.Reset()
		for i := range steps {
			inputs := lathe.Tensors{"arg0": tensor.Scalar(int32(i)), "arg1": dense.Of([]float32{1, 2}, 1, 2)}
			sum, count := diag.Must(model.Call(t.Context(), inputs))["result0"], float32(i+1)
			if !sum.Equal(dense.Vector(count, 2*count)) {
				t.Fatalf("%v rows add up to %v", count, sum)
			}
		}
	}
	decode()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > cacheBytes/10 {
		t.Errorf("%d steps allocate %d bytes", steps, bytes)
	}
}
