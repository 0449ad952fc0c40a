package checkpoint_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/checkpoint"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

func TestWriteReplacesACheckpointWhole(t *testing.T) {
	folder := t.TempDir()
	prefix := filepath.Join(folder, "ckpt")
	holds := func(want map[string]*tensor.Tensor) {
		t.Helper()
		reader := diag.Must(checkpoint.Open(prefix))
		defer reader.Close()
		for name, value := range want {
			if got, err := reader.Read(name); err != nil || !value.Equal(got) || len(reader.Entries()) != len(want) {
				t.Errorf("%s is %v (%v), want %v", name, got, err, value)
			}
		}
	}
	first := map[string]*tensor.Tensor{
		"words": dense.Of([]string{"", "a", "bc", "\x00"}, 2, 2),
		"empty": dense.Zeros(tensor.Float16, 0, 3),
		"step":  tensor.Scalar[int64](7),
	}
	second := map[string]*tensor.Tensor{"dense/kernel": dense.Of([]float32{1, 2, 3}, 3, 1)}
	for _, tensors := range []map[string]*tensor.Tensor{first, second} {
		if err := checkpoint.Write(prefix, tensors); err != nil {
			t.Fatal(err)
		}
		if holds(tensors); len(diag.Must(os.ReadDir(folder))) != 2 {
			t.Errorf("the folder has %v", diag.Must(os.ReadDir(folder)))
		}
	}
	if checkpoint.Write(prefix, map[string]*tensor.Tensor{"a": nil}) == nil {
		t.Error("a write that cannot be done succeeds")
	}
	holds(second)
}
