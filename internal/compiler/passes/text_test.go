package passes_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

var update = flag.Bool("update", false, "rewrite the expected text of each test")

// Each file's first line names passes, and the rest of its comment says what it shows. Then come a
// program, and either the program after the passes or their refusal.
func TestText(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive := must(txtar.ParseFile(path))
			names, _, _ := strings.Cut(string(archive.Comment), "\n")
			passes := must(pipeline.Named(strings.Fields(names)...))
			m := must(mlirtext.Parse("before", archive.Files[0].Data))
			want := &archive.Files[1]
			var got string
			if want.Name == "after" {
				got = passtest.Text(t, passtest.Apply(t, m, passes...))
			} else if err := fold.NewEnv(t.Context()).Run(m, passes...); err != nil {
				got = err.Error() + "\n"
			}
			if *update {
				want.Data = []byte(got)
				must(0, os.WriteFile(path, txtar.Format(archive), 0o666))
			}
			if got != string(want.Data) {
				t.Errorf("got\n%s\nwant\n%s", got, want.Data)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, m ir.Module, passes ...*ir.Pass) {
	t.Helper()
	if err := fold.NewEnv(t.Context()).Run(m, passes...); err != nil {
		t.Fatal(err)
	}
}
