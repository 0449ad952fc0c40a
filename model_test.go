package lathe_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/tensor"
)

func load(t *testing.T, path string, options ...lathe.Option) *lathe.Model {
	t.Helper()
	model, err := lathe.Load(t.Context(), path, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

func callWith(t *testing.T, model *lathe.Model) fixture.Call {
	return func(key string, inputs lathe.Tensors) (lathe.Tensors, error) {
		signature, err := model.Signature(key)
		if err != nil {
			return nil, err
		}
		return signature.Call(t.Context(), inputs)
	}
}

func TestModelsGiveTensorFlowsResults(t *testing.T) {
	for _, folder := range diag.Must(filepath.Glob("testdata/models/*")) {
		for _, device := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
			t.Run(filepath.Base(folder)+"/"+device.String(), func(t *testing.T) {
				model := load(t, folder, lathe.WithDevice(device))
				fixture.Replay(t, folder, callWith(t, model))
				model.Reset()
				fixture.Replay(t, folder, callWith(t, model))
			})
		}
	}
}

func TestLoadFromZipWithAssets(t *testing.T) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if err := errors.Join(archive.AddFS(os.DirFS("testdata/models")), archive.Close()); err != nil {
		t.Fatal(err)
	}
	reader := diag.Must(zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len())))
	model, err := lathe.LoadFS(t.Context(), reader, "tables")
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	fixture.Replay(t, "testdata/models/tables", callWith(t, model))
}

func TestLoadedModelNeedsNoFiles(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("testdata/models/frames")); err != nil {
		t.Fatal(err)
	}
	model := load(t, folder)
	err := errors.Join(os.Truncate(filepath.Join(folder, "variables/variables.data-00000-of-00001"), 0), os.RemoveAll(folder))
	if err != nil {
		t.Fatal(err)
	}
	fixture.Replay(t, "testdata/models/frames", callWith(t, model))
}

func TestWrongInputsSayWhatWasFoundAndExpected(t *testing.T) {
	model := load(t, "examples/digits/model")
	zeros := func(dtype tensor.DType, shape ...int) *tensor.Tensor { return diag.Must(tensor.Zeros(dtype, shape...)) }
	for want, inputs := range map[string]lathe.Tensors{
		`has no input "picture", and needs the input "image"`:         {"picture": zeros(tensor.Float32, 1, 8, 8, 1)},
		`it takes "image" as float32[?,8,8,1]`:                        {"image": nil},
		"is float64[1,8,8,1], but the model expects float32[?,8,8,1]": {"image": zeros(tensor.Float64, 1, 8, 8, 1)},
		"is float32[1,9,8,1], but the model expects float32[?,8,8,1]": {"image": zeros(tensor.Float32, 1, 9, 8, 1)},
		"add a first dimension of size 1":                             {"image": zeros(tensor.Float32, 8, 8, 1)},
		`the input "image" is DType(0)`:                               {"image": {}},
	} {
		_, err := model.Call(t.Context(), inputs)
		if _, ok := errors.AsType[*lathe.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an Error with %q", err, want)
		}
	}
}

func TestOptionsThatDoNotApply(t *testing.T) {
	for want, option := range map[string]lathe.Option{
		"WithDialect applies to Convert":      lathe.WithDialect("tf"),
		"only a GraphDef takes feeds":         lathe.WithFeeds("x"),
		`no graph with the tags "train"`:      lathe.WithTags("train"),
		`no signature "train"`:                lathe.WithSignatures("train"),
		"1 to 1024 threads, not 0":            lathe.WithThreads(0),
		`the inputs are ["image"]`:            lathe.WithShape("x", 1),
		`shape [1,64] does not fit the input`: lathe.WithShape("image", 1, 64),
	} {
		_, err := lathe.Load(t.Context(), "examples/digits/model", option)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSpecs(t *testing.T) {
	signature := diag.Must(load(t, "testdata/models/lists").Signature("growing"))
	inputs := signature.Inputs()
	if inputs[0].Shape == nil || !slices.Equal([]string{
		inputs[0].String(),
		inputs[1].String(),
	}, []string{"n int32[]", "x float32[3]"}) {
		t.Errorf("the inputs are %v", inputs)
	}
	pinned := diag.Must(load(t, "examples/digits/model", lathe.WithShape("image", 5, -1, -1, -1)).Signature(""))
	if got := pinned.Outputs()[1].String(); got != "probabilities float32[5,10]" {
		t.Errorf("the output is %s", got)
	}
}

func TestErrorsWrapTheirCauses(t *testing.T) {
	if _, err := lathe.Load(t.Context(), "no/such/model"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing model gives %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lathe.Load(cancelled, "examples/digits/model"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled load gives %v", err)
	}
	model := load(t, "examples/digits/model")
	model.Close()
	if _, err := model.Call(t.Context(), nil); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a closed model gives %v", err)
	}
}
