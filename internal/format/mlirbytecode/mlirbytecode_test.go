package mlirbytecode_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirbytecode"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func fixture(name string) []byte { return diag.Must(os.ReadFile(filepath.Join("testdata", name))) }

// printed leaves out the places in the text, which JAX records and lathe does not.
func printed(m ir.Module) string {
	var text strings.Builder
	_ = mlirtext.Print(&text, m)
	return text.String()
}

func TestReadsEveryLayoutThatJAXWrites(t *testing.T) {
	want := printed(diag.Must(mlirtext.Read("sampler", fixture("sampler.mlir"))))
	for _, version := range []string{"0.9.0", "0.12.0", "0.14.0", "1.15.0", "1.18.0"} {
		m, err := mlirbytecode.Read(fixture("sampler-" + version + ".mlirbc"))
		if err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		if got := printed(m); got != want {
			t.Errorf("%s reads as\n%s\nwant\n%s", version, got, want)
		}
	}
}

func TestReadsWhatItWrites(t *testing.T) {
	m := diag.Must(mlirtext.Read("sampler", fixture("sampler.mlir")))
	var file bytes.Buffer
	if err := mlirbytecode.Write(&file, m); err != nil {
		t.Fatal(err)
	}
	if got, want := printed(diag.Must(mlirbytecode.Read(file.Bytes()))), printed(m); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestRefusesToWriteOtherDialects(t *testing.T) {
	const text = `func.func @main(%x: tensor<f32>) {
		%0 = "tf.Abs"(%x) : (tensor<f32>) -> tensor<f32> loc("size")
		return
	}`
	m := diag.Must(mlirtext.Read("m", []byte(text)))
	err := mlirbytecode.Write(&bytes.Buffer{}, m)
	if err == nil || !strings.HasPrefix(err.Error(), "size: a portable artifact cannot hold tf.Abs") {
		t.Errorf("got %v", err)
	}
}

func TestRunsASymbolicBatch(t *testing.T) {
	model := diag.Must(lathe.Load(t.Context(), "testdata/symbolic_batch.mlirbc"))
	defer model.Close()
	var calls []lathe.Tensors
	for _, name := range []string{"batch2.npz", "batch5.npz"} {
		data := fixture(name)
		call := diag.Must(tensor.ReadNPZ(bytes.NewReader(data), int64(len(data))))
		calls = append(calls, call)
		results, err := model.Call(t.Context(), lathe.Tensors{"arg0": call["arg0"], "arg1": call["arg1"]})
		if err != nil || len(results) != 2 {
			t.Fatal(results, err)
		}
		for key, got := range results {
			near := func(x, y float64) bool { return math.Abs(x-y) < 1e-5 }
			if !slices.EqualFunc(dense.Numbers[float64](got), dense.Numbers[float64](call[key]), near) {
				t.Errorf("%s of %s is %v, want %v", key, name, got, call[key])
			}
		}
	}
	_, err := model.Call(t.Context(), lathe.Tensors{"arg0": calls[0]["arg0"], "arg1": calls[1]["arg1"]})
	if err == nil || !strings.Contains(err.Error(), "(= 5) and the specification 'b' (= 2)") {
		t.Errorf("batches of 2 and 5 give %v", err)
	}
}

func TestDamageIsRefusedWithAReason(t *testing.T) {
	whole, random := fixture("sampler-1.15.0.mlirbc"), rand.New(rand.NewPCG(1, 2))
	for trial := range 1000 {
		data, place := slices.Clone(whole), random.IntN(len(whole))
		if data[place] = byte(random.Uint32()); trial%4 == 0 {
			data = data[:place]
		}
		if _, err := mlirbytecode.Read(data); err != nil && strings.Contains(err.Error(), "internal error") {
			t.Errorf("with byte %d changed: %v", place, err)
		}
	}
}
