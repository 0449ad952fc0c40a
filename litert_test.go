package lathe_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

// scripts/make_litert_fixtures.py writes these files, with the results that LiteRT gives.
const litert = "testdata/litert/"

// recorded returns the inputs, or the outputs, of the call that a fixture holds for a signature.
func recorded(name, key, direction string) lathe.Tensors {
	data := diag.Must(os.ReadFile(litert + name + "/calls.npz"))
	found := lathe.Tensors{}
	for path, array := range diag.Must(tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))) {
		if port, ok := strings.CutPrefix(path, key+"|"+direction+"|"); ok {
			found[port] = array
		}
	}
	return found
}

// litertModels loads a fixture on each device, and once more after a conversion.
func litertModels(t *testing.T, name string) (models []*lathe.Model) {
	source, copied := litert+name+"/model.tflite", filepath.Join(t.TempDir(), "copy.tflite")
	for _, device := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
		models = append(models, load(t, source, lathe.WithDevice(device)))
	}
	diag.Must(lathe.Convert(t.Context(), source, copied))
	return append(models, load(t, copied))
}

func TestLiteRTsFloatKernels(t *testing.T) {
	for _, name := range []string{"decoder", "transposed_caches", "composites", "int4_weight_only"} {
		t.Run(name, func(t *testing.T) {
			for _, model := range litertModels(t, name) {
				fixture.Replay(t, litert+name, callWith(t, model))
			}
		})
	}
}

// LiteRT rounds each layer's input to 8 bits, about its middle whatever the file says. That alone leaves about 40 dB.
func TestLiteRTsHybridKernels(t *testing.T) {
	const leastDB = 37
	for _, name := range []string{"int8", "int4_blocks", "hadamard", "hadamard_decomposed"} {
		t.Run(name, func(t *testing.T) {
			for _, model := range litertModels(t, name) {
				for _, key := range []string{"decode", "prefill_4"} {
					got := diag.Must(callWith(t, model)(key, recorded(name, key, "in")))
					want := recorded(name, key, "out")
					if len(got) != len(want) {
						t.Fatalf("%s gives %d results, want %d", key, len(got), len(want))
					}
					for port := range want {
						if sqnr := compare.Measure(got[port], want[port]).SQNR(); !(sqnr >= leastDB) {
							t.Errorf("%s of %s has %.1f dB", port, key, sqnr)
						}
					}
				}
			}
		})
	}
}

func TestLiteRTsSignaturesShareTheirWeights(t *testing.T) {
	for _, name := range []string{"decoder", "int8", "int4_blocks", "hadamard"} {
		m := diag.Must(tflite.Read(diag.Must(os.ReadFile(litert + name + "/model.tflite"))))
		byContents, readers := map[string]*ir.Constant{}, 0
		for op := range m.Walk() {
			if len(op.Results()) != 1 || op.Out(0).Constant() == nil || op.Out(0).Type().Count() < 1024 {
				continue
			}
			stored := op.Out(0).Constant()
			if form, ok := op.Attrs[tfl.Blocks].(ir.Attrs); ok {
				stored = form["integers"].(*ir.Constant)
			}
			contents := string(stored.Must().Bytes())
			if first := byContents[contents]; first == nil {
				byContents[contents] = stored
			} else if readers++; first != stored {
				t.Errorf("%s holds %s twice", name, op.Loc)
			}
		}
		if readers == 0 {
			t.Errorf("%s shares no weights", name)
		}
	}
}

func TestAPositionOutsideAPassedCacheIsRefused(t *testing.T) {
	for name, keys := range map[string][]string{
		"decoder": {"prefill_4"}, "transposed_caches": {"prefill_4", "decode"}, "composites": {"serving_default"},
	} {
		call := callWith(t, load(t, litert+name+"/model.tflite"))
		for _, key := range keys {
			for _, shift := range []int32{1, 1 << 30, -16} {
				inputs := maps.Clone(recorded(name, key, "in"))
				moved := dense.Map(dense.Values[int32](inputs["input_pos"]), func(p int32) int32 { return p + shift })
				inputs["input_pos"] = dense.Vector(moved...)
				_, err := call(key, inputs)
				if err == nil || !strings.Contains(err.Error(), "outside the cache") {
					t.Errorf("%s of %s at %v gives the error %v", key, name, moved, err)
				}
			}
		}
	}
}

// fillCache writes two rows of a variable of 10,000 by some op, and sums the variable.
func fillCache(write string) string {
	return strings.NewReplacer(
		"HANDLE", "tensor<!tf_type.resource<tensor<10000x2xf32>>>",
		"CACHE", "tensor<10000x2xf32>",
		"ROWS", "tensor<2x2xf32>",
		"PAIR", "tensor<2xi32>",
		"INT", "tensor<i32>",
	).Replace(`
"tf_saved_model.global_tensor"() {sym_name = "c", type = CACHE, value = dense<0.0> : CACHE, is_mutable} : () -> ()
func.func @main(%i: INT, %rows: ROWS) -> tensor<2xf32> {
  %cache = "tf.VarHandleOp"() {shared_name = "c"} : () -> HANDLE
  %zero = "tf.Const"() {value = dense<0> : INT} : () -> INT
  %old = "tf.ReadVariableOp"(%cache) : (HANDLE) -> CACHE` + write + `
  "tf.AssignVariableOp"(%cache, %new) : (HANDLE, CACHE) -> ()
  %sum = "tf.Sum"(%new, %zero) : (CACHE, INT) -> tensor<2xf32>
  return %sum : tensor<2xf32>
}`)
}

func TestAConvertedCacheKeepsItsSourcesBounds(t *testing.T) {
	scatterAt := func(offsets string) string {
		return `
  %offsets = "tf.Const"() {value = dense<` + offsets + `> : tensor<2x1xi32>} : () -> tensor<2x1xi32>
  %places = "tf.AddV2"(%i, %offsets) : (INT, tensor<2x1xi32>) -> tensor<2x1xi32>
  %new = "tf.TensorScatterUpdate"(%old, %places, %rows) : (CACHE, tensor<2x1xi32>, ROWS) -> CACHE`
	}
	const slice = `
  %corner = "tf.Pack"(%i, %zero) : (INT, INT) -> PAIR
  %new = "tf.XlaDynamicUpdateSlice"(%old, %rows, %corner) : (CACHE, ROWS, PAIR) -> CACHE`
	for name, c := range map[string]struct {
		write     string
		positions []int32
		refusal   string
	}{
		"a run":            {scatterAt("[[0], [1]]"), []int32{0, 9999, -1, 9998, 10000, 1}, "outside the cache"},
		"a run further on": {scatterAt("[[3], [4]]"), []int32{-3, 9996, -4, 9995, -2}, "outside the cache"},
		"rows with a gap":  {scatterAt("[[0], [2]]"), []int32{0, 1, 9998, 2}, ""},
		"a clamped slice":  {slice, []int32{0, 9999, -1, 9997, 20000}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			source, output := filepath.Join(t.TempDir(), "cache.mlir"), filepath.Join(t.TempDir(), "cache.tflite")
			diag.Must(0, os.WriteFile(source, []byte(fillCache(c.write)), 0o600))
			diag.Must(lathe.Convert(t.Context(), source, output))
			original, converted := load(t, source, lathe.WithDevice(lathe.Reference())), load(t, output)
			for step, position := range c.positions {
				scale := float32(int(1) << (3 * step)) // So that the sums show which writes remain.
				rows := dense.Of([]float32{scale, 2 * scale, 3 * scale, 5 * scale}, 2, 2)
				inputs := lathe.Tensors{"arg0": tensor.Scalar(position), "arg1": rows}
				want, wantErr := original.Call(t.Context(), inputs)
				got, err := converted.Call(t.Context(), inputs)
				if (err == nil) != (wantErr == nil) || err != nil && !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("position %d gives the error %v, and in the source %v", position, err, wantErr)
				}
				if err == nil && !got["result0"].Equal(want["result0"]) {
					t.Fatalf("position %d gives %v, want %v", position, got, want)
				}
			}
		})
	}
}
