package tfliteops_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/internal/tools/compare"
)

// builtins holds a signature for each builtin, with the results of the stock interpreter.
const builtins = "../../../testdata/builtins"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readBuiltins() ir.Module {
	return must(tflite.Read(must(os.ReadFile(filepath.Join(builtins, "model.tflite")))))
}

// written returns what a file holds that is made of a module by these passes.
func written(t *testing.T, m ir.Module, passes ...*ir.Pass) ir.Module {
	t.Helper()
	m, env := m.Clone(), fold.NewEnv(t.Context())
	if err := env.Run(m, passes...); err != nil {
		t.Fatal(err)
	}
	file, err := tflite.Encode(m)
	if err != nil {
		t.Fatal(err)
	}
	var data bytes.Buffer
	must(0, file.Write(t.Context(), &data, nil))
	return must(tflite.Read(data.Bytes()))
}

func givesStockResults(t *testing.T, m ir.Module) { givesResultsOf(t, builtins, m) }

func givesResultsOf(t *testing.T, folder string, m ir.Module) {
	model, err := compare.Load(t.Context(), m, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	fixture.Replay(t, folder, func(key string, inputs compare.Tensors) (compare.Tensors, error) {
		return model.Run(t.Context(), key, inputs)
	})
}

func TestLiftedBuiltins(t *testing.T) { givesStockResults(t, readBuiltins()) }

// With lifting held to the interpreter, a wrong choice of builtin or of options cannot give its results.
func TestSelectedBuiltins(t *testing.T) {
	givesStockResults(t, written(t, readBuiltins(), pipeline.ToTFLite...))
}

func TestRewrittenBuiltins(t *testing.T) {
	givesStockResults(t, written(t, readBuiltins(), passes.InlineAll, tfliteops.Select))
}

func TestBuiltinsFromStableHLO(t *testing.T) {
	const folder = "../../../testdata/borrowed"
	m := must(tflite.Read(must(os.ReadFile(filepath.Join(folder, "model.tflite")))))
	givesResultsOf(t, folder, m.Clone())
	must(0, pipeline.Builtins(fold.NewEnv(t.Context()), m))
	givesResultsOf(t, folder, written(t, m))
}

func TestEveryBuiltinHasAFixture(t *testing.T) {
	covered := map[*ir.Def]bool{}
	for op := range readBuiltins().Walk() {
		covered[op.Def] = true
	}
	for _, def := range ir.Definitions(tfl.Const.Dialect()) {
		if !covered[def] && def != tfl.Unreadable {
			t.Errorf("scripts/make_tflite_fixtures.py has no case for %s", def.Name)
		}
	}
}
