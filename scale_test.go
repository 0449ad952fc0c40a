package lathe_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// longGraph writes a GraphDef of residual layers, with so many nodes.
func longGraph(b *testing.B, nodes int) string {
	var text strings.Builder
	text.WriteString(`node { name: "x0" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 4 } dim { size: 4 } } } } }`)
	for i := range nodes / 4 {
		fmt.Fprintf(&text, `
			node { name: "w%[1]d" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 4 } dim { size: 4 } } float_val: [%[3]g, 0.1] } } } }
			node { name: "p%[1]d" op: "MatMul" input: ["x%[1]d", "w%[1]d"] }
			node { name: "s%[1]d" op: "Sub" input: ["x%[1]d", "p%[1]d"] }
			node { name: "x%[2]d" op: "Tanh" input: "s%[1]d" }`, i, i+1, 1/float64(i+2))
	}
	path := b.TempDir() + "/graph.pbtxt"
	diag.Must(0, os.WriteFile(path, []byte(text.String()), 0o666))
	return path
}

// BenchmarkScaling shows whether cost is linear in a model's ops.
func BenchmarkScaling(b *testing.B) {
	for _, nodes := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("run ", nodes), func(b *testing.B) {
			for path := longGraph(b, nodes); b.Loop(); {
				model := diag.Must(lathe.Load(b.Context(), path))
				diag.Must(model.Call(b.Context(), lathe.Tensors{"x0": dense.Zeros(tensor.Float32, 4, 4)}))
				model.Close()
			}
		})
		b.Run(fmt.Sprint("convert ", nodes), func(b *testing.B) {
			for path := longGraph(b, nodes); b.Loop(); {
				diag.Must(lathe.Convert(b.Context(), path, path+".tflite", lathe.WithoutCheck()))
			}
		})
	}
}
