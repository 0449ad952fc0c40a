package lathe_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/tensor"
)

func resaved(t *testing.T, model *lathe.Model) *lathe.Model {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "models", "2")
	if err := model.Save(t.Context(), folder); err != nil {
		t.Fatal(err)
	}
	return load(t, folder, lathe.WithDevice(lathe.Reference()))
}

func TestSavedModelsGiveTheSameResults(t *testing.T) {
	for _, folder := range diag.Must(filepath.Glob("testdata/models/*")) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			fixture.Replay(t, folder, callWith(t, resaved(t, load(t, folder))))
		})
	}
	for _, c := range fixture.OpCases(t, "testdata/ops.tar.gz") {
		if len(c.Outputs) == 0 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			options := append(endpoints(c, false), lathe.WithDevice(lathe.Reference()))
			model := diag.Must(lathe.LoadFS(t.Context(), c.FS(), fixture.OpFile, options...))
			got, err := resaved(t, model).Call(t.Context(), c.Inputs)
			if err != nil {
				t.Fatal(err)
			}
			fixture.Compare(t, "saved", got, c.Outputs)
		})
	}
}

func TestWithVariablesLeavesTheModelAsItIs(t *testing.T) {
	model := load(t, "examples/digits/model")
	image := lathe.Tensors{"image": diag.Must(tensor.Zeros(tensor.Float32, 1, 8, 8, 1))}
	before, zeros := diag.Must(model.Call(t.Context(), image)), diag.Must(model.Variables())
	for _, value := range zeros {
		clear(value.Bytes())
	}
	blank := diag.Must(model.WithVariables(t.Context(), zeros))
	defer blank.Close()
	for _, m := range []*lathe.Model{blank, resaved(t, blank)} {
		got := diag.Must(tensor.Values[float32](diag.Must(m.Call(t.Context(), image))["probabilities"]))
		if got[0] != 0.1 || got[9] != 0.1 {
			t.Errorf("a model of zeros gives %v", got)
		}
	}
	fixture.Compare(t, "the first model", diag.Must(model.Call(t.Context(), image)), before)
	for name := range zeros {
		for want, values := range map[string]lathe.Tensors{
			"is given int32[]": {name: tensor.Scalar[int32](1)},
			"is nil":           {name: nil},
			"no variable":      {"?": zeros[name]},
		} {
			if _, err := model.WithVariables(t.Context(), values); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestSaveHarmsNothing(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "notes"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	model := load(t, "examples/digits/model")
	for _, path := range []string{folder, filepath.Join(folder, "notes")} {
		err := model.Save(t.Context(), path)
		if err == nil || !strings.Contains(err.Error(), "there already") || len(diag.Must(os.ReadDir(folder))) != 1 {
			t.Errorf("saving to %s gives %v", path, err)
		}
	}
	if err := model.Save(t.Context(), t.TempDir()); err != nil {
		t.Errorf("saving to an empty folder gives %v", err)
	}
}

func TestWeightsCountTowardsTheSizeInAConversionToo(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "model")
	diag.Must(0, load(t, "examples/digits/model").Save(t.Context(), folder))
	graph := diag.Must(os.Stat(filepath.Join(folder, "saved_model.pb")))
	limits := lathe.WithLimits(lathe.Limits{Size: graph.Size()})
	_, err := lathe.Convert(t.Context(), folder, filepath.Join(t.TempDir(), "m.tflite"), limits, lathe.WithoutCheck())
	if err == nil || !strings.Contains(err.Error(), "the weights would take") {
		t.Errorf("got %v", err)
	}
}
