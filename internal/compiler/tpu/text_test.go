package tpu_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

var update = flag.Bool("update", false, "rewrite what the text tests expect")

// after returns the text of a module once some passes have run, or their error.
func after(t *testing.T, text []byte, names ...string) (string, error) {
	t.Helper()
	m, err := mlirtext.Read("input", text)
	if err != nil {
		t.Fatal(err)
	}
	env := fold.NewEnv(t.Context())
	env.VerifyEach = true
	if err := env.Run(m, diag.Must(pipeline.Named(names...))...); err != nil {
		return "", err
	}
	var printed strings.Builder
	err = mlirtext.Print(&printed, m)
	return printed.String(), err
}

// TestText reads archives that name some passes. Each NAME.mlir is followed by NAME.out or NAME.error.
// scripts/compare_bridge.py holds the same files against TensorFlow's passes.
func TestText(t *testing.T) {
	for _, path := range diag.Must(filepath.Glob("testdata/*.txtar")) {
		archive := diag.Must(txtar.ParseFile(path))
		passes := strings.Split(strings.Fields(string(archive.Comment))[1], ",")
		var files []txtar.File
		for _, file := range archive.Files {
			name, isInput := strings.CutSuffix(file.Name, ".mlir")
			if !isInput {
				continue
			}
			text, err := after(t, file.Data, passes...)
			got := txtar.File{Name: name + ".out", Data: []byte(text)}
			if err != nil {
				got = txtar.File{Name: name + ".error", Data: []byte(err.Error() + "\n")}
			}
			files = append(files, file, got)
			expected := slices.ContainsFunc(archive.Files, func(want txtar.File) bool {
				return want.Name == got.Name && string(want.Data) == string(got.Data)
			})
			if !expected && !*update {
				t.Errorf("%s does not expect this %s:\n%s", path, got.Name, got.Data)
			}
		}
		if archive.Files = files; *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}
