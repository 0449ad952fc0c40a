package bundle

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/tensor"
)

func TestAKillAfterAnyStepLeavesAWholeCheckpointAndNoOtherFile(t *testing.T) {
	short, long := dense.Vector[int32](1, 2), dense.Vector[int32](3, 4, 5, 6, 7)
	for _, pair := range [][2]*tensor.Tensor{{short, long}, {long, short}} {
		before, after := pair[0], pair[1]
		folder := t.TempDir()
		prefix := filepath.Join(folder, "ckpt")
		diag.Must(0, Write(prefix, map[string]*tensor.Tensor{"x": before}))
		w := newWriter(prefix, map[string]*tensor.Tensor{"x": after})
		for i, step := range w.overwrite(int64(len(before.Bytes()))) {
			diag.Must(0, step())
			want := after
			if i == 0 {
				want = before
			}
			reader := diag.Must(Open(files.Disk, prefix))
			got, err := reader.Read("x")
			reader.Close()
			if left := diag.Must(os.ReadDir(folder)); !want.Equal(got) || len(left) != 2 {
				t.Errorf("after step %d the tensor is %v (%v), and the folder holds %v", i, got, err, left)
			}
		}
		if data := diag.Must(os.ReadFile(w.shard)); !slices.Equal(data, after.Bytes()) {
			t.Errorf("the shard ends as %v", data)
		}
	}
}

func TestWriteRemovesOnlyItsOwnOldShards(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"ckpt.data-00001-of-00002", "ckpt-1.data-00000-of-00002", "ckpt.data-notes"} {
		diag.Must(0, os.WriteFile(filepath.Join(folder, name), nil, 0o666))
	}
	diag.Must(0, Write(filepath.Join(folder, "ckpt"), map[string]*tensor.Tensor{"x": tensor.Scalar(true)}))
	left := dense.Map(diag.Must(os.ReadDir(folder)), os.DirEntry.Name)
	want := []string{"ckpt-1.data-00000-of-00002", "ckpt.data-00000-of-00001", "ckpt.data-notes", "ckpt.index"}
	if !slices.Equal(left, want) {
		t.Errorf("the folder holds %q", left)
	}
}
