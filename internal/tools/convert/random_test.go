package convert

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

var (
	graphs = flag.Int("graphs", 100, "how many random graphs to try")
	first  = flag.Int("first-graph", 0, "the seed of the first random graph")
)

func same(t *testing.T, what string, got, want ir.Module) {
	t.Helper()
	results := passtest.Results(t, got)
	for i, wanted := range passtest.Results(t, want) {
		// A chain of rewrites moves more roundings than one does.
		sameType := ir.TypeOf(results[i]) == ir.TypeOf(wanted)
		if !sameType || !passtest.Near(passtest.Numbers(results[i]), passtest.Numbers(wanted), 2e-4) {
			t.Fatalf("%s changes result %d from %v to %v\n%s\n%s",
				what, i, wanted, results[i], passtest.Text(t, want), passtest.Text(t, got))
		}
	}
}

// TestRandomGraphs runs each graph before and after each pass that rewrites it, and then from the written file.
func TestRandomGraphs(t *testing.T) {
	for seed := *first; seed < *first+*graphs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source := passtest.RandomProgram(uint64(seed))
			m, env := source.Clone(), fold.NewEnv(t.Context())
			env.VerifyEach = true
			rewrote := false
			env.OnRewrite = func(*ir.Pass, string, location) { rewrote = true }
			for _, pass := range pipeline.ToTFLite {
				if err := env.Run(m, pass); err != nil {
					t.Fatalf("%v\n%s", err, passtest.Text(t, source))
				}
				if rewrote || pass == passes.ChannelsLast {
					same(t, pass.Name, m, source)
				}
				rewrote = false
			}
			path := filepath.Join(t.TempDir(), "model.tflite")
			if _, err := File(t.Context(), modelOf(source), path, Options{NoCheck: true}); err != nil {
				t.Fatal(err)
			}
			same(t, "the conversion", must(tflite.Read(must(os.ReadFile(path)))), source)
		})
	}
}
