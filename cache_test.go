package lathe_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/tensor"
)

const layerWidth = 320 // Its weights are large enough for an entry of their own.

// layerFile writes a .tflite file that multiplies any number of rows by a factor, through a full matrix.
func layerFile(t *testing.T, factor float32) string {
	weights := make([]float32, layerWidth*layerWidth)
	for i := range layerWidth {
		weights[i*layerWidth+i] = factor
	}
	text := fmt.Sprintf(`func.func @main(%%x: tensor<?x%[1]dxf32>) -> tensor<?x%[1]dxf32> {
  %%w = "tf.Const"() {value = dense<"0x%[2]X"> : tensor<%[1]dx%[1]dxf32>} : () -> tensor<%[1]dx%[1]dxf32>
  %%y = "tf.MatMul"(%%x, %%w) : (tensor<?x%[1]dxf32>, tensor<%[1]dx%[1]dxf32>) -> tensor<?x%[1]dxf32>
  return %%y : tensor<?x%[1]dxf32>
}`, layerWidth, dense.Bytes(weights))
	source, path := filepath.Join(t.TempDir(), "layer.mlir"), filepath.Join(t.TempDir(), "layer.tflite")
	diag.Must(0, os.WriteFile(source, []byte(text), 0o600))
	diag.Must(lathe.Convert(t.Context(), source, path, lathe.WithoutCheck()))
	return path
}

// factorOf calls a model from layerFile, and returns the factor if all the results agree on it.
func factorOf(t *testing.T, model *lathe.Model, rows int) (float32, error) {
	signature := diag.Must(model.Signature(""))
	x := dense.FromNumbers(tensor.Float32, dense.Iota(rows*layerWidth), rows, layerWidth)
	outputs, err := signature.Call(t.Context(), lathe.Tensors{signature.Inputs()[0].Name: x})
	if err != nil {
		return 0, err
	}
	y := dense.Values[float32](outputs[signature.Outputs()[0].Name])
	for i, value := range y {
		if value != y[1]*float32(i) {
			return 0, fmt.Errorf("result %d is %v", i, value)
		}
	}
	return y[1], nil
}

func wantFactor(t *testing.T, model *lathe.Model, rows int, want float32) {
	t.Helper()
	if got, err := factorOf(t, model, rows); got != want || err != nil {
		t.Errorf("%d rows give the factor %v and the error %v, want %v", rows, got, err, want)
	}
}

// entriesOf returns the contents of a cache's files.
func entriesOf(folder string) map[string]string {
	entries := map[string]string{}
	for _, path := range diag.Must(filepath.Glob(filepath.Join(folder, "*"))) {
		entries[path] = string(diag.Must(os.ReadFile(path)))
	}
	return entries
}

func TestCachedModelsGiveTensorFlowsResults(t *testing.T) {
	cache := lathe.WithCache(t.TempDir())
	for range 2 {
		for _, folder := range diag.Must(filepath.Glob("testdata/models/*")) {
			for _, device := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
				fixture.Replay(t, folder, callWith(t, load(t, folder, cache, lathe.WithDevice(device))))
			}
		}
	}
}

func TestCachedStartReadsNoModelUntilItMust(t *testing.T) {
	path, cache := layerFile(t, 2), lathe.WithCache(filepath.Join(t.TempDir(), "new", "cache"))
	first := load(t, path, cache)
	wantFactor(t, first, 3, 2)

	second := load(t, path, cache)
	describe := func(model *lathe.Model) string {
		signature := diag.Must(model.Signature(""))
		return fmt.Sprintf("%q %#v %#v", model.Signatures(), signature.Inputs(), signature.Outputs())
	}
	if describe(first) != describe(second) {
		t.Errorf("the model is %s, and from the cache %s", describe(first), describe(second))
	}
	for _, rows := range []int{3, 1, 5, 9, 3} {
		wantFactor(t, second, rows, 2)
	}

	third := load(t, path, cache)
	diag.Must(0, os.Chtimes(path, time.Time{}, time.Unix(0, 0))) // Any read of the model now fails.
	wantFactor(t, third, 3, 2)
	third.Close()
	if _, err := factorOf(t, third, 3); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a closed model gives %v", err)
	}
}

func TestCacheTrustsNoDamagedEntry(t *testing.T) {
	path, folder, otherFolder := layerFile(t, 2), t.TempDir(), t.TempDir()
	start := func(path, folder string, want float32) {
		model := load(t, path, lathe.WithCache(folder))
		wantFactor(t, model, 3, want)
		model.Close()
	}
	start(path, folder, 2)
	start(layerFile(t, 5), otherFolder, 5)
	sound := entriesOf(folder)
	if len(sound) != 3 {
		t.Fatalf("the cache has %d entries, want an outline, a plan and a matrix", len(sound))
	}
	for name, contents := range sound {
		flipped := []byte(contents)
		flipped[len(flipped)/2] ^= 1
		damaged := []string{"", contents[:len(contents)/2], contents + "x", string(flipped)}
		for _, foreign := range entriesOf(otherFolder) {
			damaged = append(damaged, foreign)
		}
		for _, contents := range damaged {
			diag.Must(0, os.WriteFile(name, []byte(contents), 0o600))
			start(path, folder, 2)
			if now := entriesOf(folder); len(now[name]) != len(sound[name]) || now[name] == contents {
				t.Errorf("an entry of %d bytes was not rebuilt", len(contents))
			}
		}
	}
}

func TestCacheReplacesLostSmallWeights(t *testing.T) {
	folder := t.TempDir()
	start := func() string {
		model := load(t, digitsModel, lathe.WithCache(folder))
		defer model.Close()
		return digitsBy(t, model)
	}
	want, sound := start(), entriesOf(folder)
	if len(sound) < 2 {
		t.Fatalf("the cache has %d entries, want a plan and its weights", len(sound))
	}
	for name := range sound {
		diag.Must(0, os.Remove(name))
		if got := start(); got != want {
			t.Errorf("without one entry the model gives %s, want %s", got, want)
		}
		if now := entriesOf(folder); len(now) != len(sound) || now[name] == "" {
			t.Errorf("the cache went from %d entries to %d others", len(sound), len(now))
		}
	}
}

func TestCacheFollowsTheModelsContents(t *testing.T) {
	path, cache := layerFile(t, 2), lathe.WithCache(t.TempDir())
	wantFactor(t, load(t, path, cache), 3, 2)
	before := diag.Must(os.Stat(path))
	diag.Must(0, os.WriteFile(path, diag.Must(os.ReadFile(layerFile(t, 3))), 0o600))
	diag.Must(0, os.Chtimes(path, time.Time{}, before.ModTime()))
	wantFactor(t, load(t, path, cache), 3, 3)
}

func TestDerivedModelDoesNotTakeItsSourcesPrograms(t *testing.T) {
	cache := lathe.WithCache(t.TempDir())
	model := load(t, digitsModel, cache)
	before := digitsBy(t, model)
	zeros := diag.Must(model.Variables())
	for name, value := range zeros {
		zeros[name] = dense.Zeros(value.DType(), value.Shape()...)
	}
	derived := diag.Must(model.WithVariables(t.Context(), zeros))
	defer derived.Close()
	if got := digitsBy(t, derived); got == before {
		t.Errorf("a model of zeros still gives %s", got)
	}
	if got := digitsBy(t, load(t, digitsModel, cache)); got != before {
		t.Errorf("the next start gives %s, want %s", got, before)
	}
}

func TestConcurrentStartsFillOneCache(t *testing.T) {
	path, cache := layerFile(t, 2), lathe.WithCache(t.TempDir())
	var starts sync.WaitGroup
	for i := range 8 {
		starts.Go(func() { wantFactor(t, load(t, path, cache), 1+i%2, 2) })
	}
	starts.Wait()
}

func TestCacheStaysWithinItsLimit(t *testing.T) {
	const limit = 1 << 20
	folder := t.TempDir()
	foreign := filepath.Join(folder, "notes.txt")
	diag.Must(0, os.WriteFile(foreign, nil, 0o600))
	for factor := float32(1); factor < 6; factor++ {
		wantFactor(t, load(t, layerFile(t, factor), lathe.WithCache(folder), lathe.WithCacheLimit(limit)), 2, factor)
	}
	total, entries := 0, entriesOf(folder)
	for contents := range maps.Values(entries) {
		total += len(contents)
	}
	if _, kept := entries[foreign]; total > limit || total < limit/2 || !kept {
		t.Errorf("the cache holds %d bytes, and the user's file: %v", total, kept)
	}
}

func TestMappedFileThatChanges(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems may read the file whole")
	}
	path := layerFile(t, 2)
	inMemory, mapped := load(t, path), load(t, path, lathe.WithMappedFiles())
	diag.Must(0, os.Truncate(path, 100))
	wantFactor(t, inMemory, 3, 2)
	if _, err := factorOf(t, mapped, 3); !errors.Is(err, lathe.ErrDamaged) {
		t.Errorf("a file that was cut short gives %v", err)
	}

	path = layerFile(t, 2)
	mapped = load(t, path, lathe.WithMappedFiles())
	diag.Must(0, os.Rename(layerFile(t, 3), path))
	wantFactor(t, mapped, 3, 2)
}

func TestCacheCutShortUnderAModel(t *testing.T) {
	path, folder := layerFile(t, 2), t.TempDir()
	model := load(t, path, lathe.WithCache(folder))
	wantFactor(t, model, 3, 2)
	for name := range entriesOf(folder) {
		diag.Must(0, os.Truncate(name, 0))
	}
	if got, err := factorOf(t, model, 3); err == nil && got != 2 {
		t.Errorf("the factor is %v", got)
	}
}
