package lathe_test

import (
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

func TestAConvertedModelCarriesItsVocabulary(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.tflite")
	conversion, err := lathe.Convert(t.Context(), "testdata/models/tables", path, lathe.WithSignatures("find"))
	if err != nil || conversion.Warnings != nil {
		t.Fatal(conversion, err)
	}
	model := diag.Must(lathe.Load(t.Context(), path))
	defer model.Close()
	words := dense.Vector("chuck", "gouge", "tool rest")
	got := diag.Must(model.Call(t.Context(), lathe.Tensors{"words": words}))["ids"]
	if want := dense.Vector[int64](-2, -1, 40); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
