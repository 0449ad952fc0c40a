package runtime

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/tensor"
)

// passedCache writes a row of its cache, and then reads the row that another index names, before and after.
const passedCache = `func.func @main(%cache: CACHE, %row: ROW, %at: tensor<1x1xi32>, %read: tensor<1xi32>)
    -> (CACHE, ROW, ROW) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %before = "tf.GatherV2"(%cache, %read, %zero) : (CACHE, tensor<1xi32>, tensor<i32>) -> ROW
  %new = "tf.TensorScatterUpdate"(%cache, %at, %row) : (CACHE, tensor<1x1xi32>, ROW) -> CACHE
  %next = "tf.AddV2"(%read, %read) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  %after = "tf.GatherV2"(%new, %next, %zero) : (CACHE, tensor<1xi32>, tensor<i32>) -> ROW
  return %new, %before, %after : CACHE, ROW, ROW
}`

func TestCacheThatTheCallerPasses(t *testing.T) {
	const rows = 4096
	text := strings.NewReplacer("CACHE", "tensor<4096x128xf32>", "ROW", "tensor<1x128xf32>").Replace(passedCache)
	m := diag.Must(Load(t.Context(), diag.Must(mlirtext.Read("cache.mlir", []byte(text))), Config{}))
	defer m.Close()
	s := m.Signature("main")
	cache := dense.Zeros(tensor.Float32, rows, rowLength)
	inputsFor := func(value float32, at, read int32) Tensors {
		return Tensors{
			s.Inputs[0]: cache,
			s.Inputs[1]: dense.Of(slices.Repeat([]float32{value}, rowLength), 1, rowLength),
			s.Inputs[2]: dense.Of([]int32{at}, 1, 1),
			s.Inputs[3]: dense.Vector(read),
		}
	}
	outputs := Tensors{s.Outputs[0]: cache}
	for step, c := range [][2]int32{{0, 0}, {0, 0}, {2, 1}, {1, 1}, {4, 2}} {
		inputs, old := inputsFor(float32(step+1), c[0], c[1]), cache.Clone()
		want := diag.Must(m.Call(t.Context(), s, inputs))
		if !cache.Equal(old) {
			t.Fatal("Call changed its input")
		}
		diag.Must(0, m.CallInto(t.Context(), s, inputs, outputs))
		for name, value := range want {
			if !outputs[name].Equal(value) {
				t.Errorf("step %d gives %s = %v, want %v", step, name, outputs[name], value)
			}
		}
	}

	if s.inPlace.Load() == nil {
		t.Error("no call updated its argument")
	}
	old := cache.Clone()
	for _, c := range [][2]int32{{rows, 0}, {3, rows - 1}} { // The second fails after the write.
		if err := m.CallInto(t.Context(), s, inputsFor(9, c[0], c[1]), outputs); err == nil || !cache.Equal(old) {
			t.Errorf("the indices %v give %v, and the cache is as it was: %v", c, err, cache.Equal(old))
		}
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	diag.Must(0, m.CallInto(t.Context(), s, inputsFor(7, 5, 0), outputs))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > uint64(len(cache.Bytes())/4) {
		t.Errorf("a call allocates %d bytes", bytes)
	}
}
