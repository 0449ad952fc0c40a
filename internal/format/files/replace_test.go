package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/internal/diag"
)

func TestReplaceIsAllOrNothing(t *testing.T) {
	folder := t.TempDir()
	path, full := filepath.Join(folder, "out"), errors.New("the disk is full")
	for _, step := range []struct {
		text  string
		fault error
		want  string
	}{{"first", nil, "first"}, {"second", full, "first"}, {"third", nil, "third"}} {
		err := Replace(path, func(w io.Writer) error {
			diag.Must(io.WriteString(w, step.text))
			return step.fault
		})
		got, left := string(diag.Must(os.ReadFile(path))), diag.Must(os.ReadDir(folder))
		if !errors.Is(err, step.fault) || got != step.want || len(left) != 1 {
			t.Errorf("writing %q gives %v, and leaves %q among %v", step.text, err, got, left)
		}
	}
}
