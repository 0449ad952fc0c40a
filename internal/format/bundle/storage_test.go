package bundle

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/tensor"
)

func TestScanChecksTheSumOfAllPieces(t *testing.T) {
	prefix, want := filepath.Join(t.TempDir(), "ckpt"), dense.Vector[int32](1, 2, 3, 4, 5)
	diag.Must(0, Write(prefix, map[string]*tensor.Tensor{"x": want}))
	scan := func() (got []byte, err error) {
		defer diag.Catch(&err)
		reader := diag.Must(Open(files.Disk, prefix))
		defer reader.Close()
		storage := Storage{Reader: reader, Name: "x", Box: Box{Start: []int{0}, Size: []int{5}}}
		storage.Scan(8, func(piece []byte) { got = append(got, piece...) })
		return got, nil
	}
	if got, err := scan(); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("got %v and %v", got, err)
	}
	diag.Must(0, os.WriteFile(prefix+".data-00000-of-00001", dense.Bytes([]int32{9, 2, 3, 4, 5}), 0o666))
	if _, err := scan(); !errors.Is(err, diag.Damaged) {
		t.Errorf("a changed first piece gives %v", err)
	}
}
