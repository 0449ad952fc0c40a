package convert

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	//nolint:staticcheck // Programs read best without the prefix.
)

type location = diag.Location

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func modelOf(m ir.Module) *format.Model { return &format.Model{Module: m} }

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want %q in it", err, word)
		}
	}
}

// withPlanted converts to a file that holds "old", with one more pass in the pipeline.
func withPlanted(t *testing.T, m ir.Module, planted *ir.Pass, options Options) (Report, string, error) {
	path := filepath.Join(t.TempDir(), "model.tflite")
	must(0, os.WriteFile(path, []byte("old"), 0o666))
	j := must(newJob(modelOf(m), path, options))
	list := slices.Insert(slices.Clone(pipeline.ToTFLite), slices.Index(pipeline.ToTFLite, passes.Simplify), planted)
	j.target.lower = func(env *ir.Env, m ir.Module) error { return env.Run(m, list...) }
	report, err := j.run(t.Context(), path)
	return report, string(must(os.ReadFile(path))), err
}

func replacing(name string, on *ir.Def, by func(r *ir.Rewriter, op *ir.Op) *ir.Value) *ir.Pass {
	return &ir.Pass{Name: "planted", Optional: true, Patterns: []ir.Pattern{{Name: name, On: []*ir.Def{on}, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		return r.Replace(op, by(r, op))
	}}}}
}

func TestPlantedFaultIsBlamed(t *testing.T) {
	// Dropping Abs is right after a ReLU, and wrong at one node.
	m := must(Program(ir.F32, func(g *Graph) Values {
		x := g.In(-1, 4)
		for _, node := range []string{"one", "two", "guilty", "four", "five"} {
			g.Loc = diag.Node(node)
			if x = g.Op(tf.MatMul, x, g.Weights(4, 4)); node != "guilty" {
				x = g.Op(tf.Relu, x)
			}
			x = g.Op(tf.AddV2, g.Op(tf.Abs, x), 0.5)
		}
		return Values{x}
	}))
	planted := replacing("drop-abs", tf.Abs, func(_ *ir.Rewriter, op *ir.Op) *ir.Value { return op.In(0) })
	_, file, err := withPlanted(t, m, planted, Options{})
	wantWords(t, err,
		"guilty: nothing is written", "drop-abs, in the pass planted", "--disable-pass planted", `"result0"`)
	if file != "old" {
		t.Error("the old file is gone")
	}

	planted.Optional = false
	_, _, err = withPlanted(t, m, planted, Options{})
	if wantWords(t, err, "guilty: ", "drop-abs"); err != nil && strings.Contains(err.Error(), "--disable-pass") {
		t.Errorf("a needed pass cannot be turned off: %v", err)
	}
	if _, file, err := withPlanted(t, m, planted, Options{NoCheck: true}); err != nil || file == "old" {
		t.Errorf("without the check: %v", err)
	}
}

func TestFaultAtTheSecondSize(t *testing.T) {
	m := must(Program(ir.F32, func(g *Graph) Values { return Values{g.Op(tf.Mean, g.In(-1, 3), []int{0})} }))
	asSum := replacing("as-sum", tf.Mean, func(r *ir.Rewriter, op *ir.Op) *ir.Value {
		return r.Make(tf.Sum, op.Attrs, op.Operands()...)
	})
	_, _, err := withPlanted(t, m, asSum, Options{})
	wantWords(t, err, "as-sum")
}

func TestGivenInputsReachWhatGeneratedOnesDoNot(t *testing.T) {
	m := must(Program(ir.F32, func(g *Graph) Values { return Values{g.Op(tf.Relu6, g.In(2))} }))
	planted := replacing("as-relu", tf.Relu6, func(r *ir.Rewriter, op *ir.Op) *ir.Value {
		return r.Make(tf.Relu, nil, op.In(0))
	})
	_, _, err := withPlanted(t, m, planted, Options{Inputs: compare.Tensors{"arg0": dense.Vector[float32](1, 9)}})
	wantWords(t, err, "element [1] is 9, not 6")
	_, _, err = withPlanted(t, m, planted, Options{Inputs: compare.Tensors{"x": dense.Vector[float32](1, 9)}})
	wantWords(t, err, "fits no signature", `takes ["arg0"]`)
	_, _, err = withPlanted(t, m, planted, Options{Inputs: compare.Tensors{"arg0": dense.Vector[float32](1)}})
	wantWords(t, err, "does not run on the inputs", "float32[2]")
}

func TestUndecidedChecksWarn(t *testing.T) {
	nothing := &ir.Pass{Name: "nothing"}
	for name, c := range map[string]struct {
		build   func(g *Graph) Values
		planted *ir.Pass
		words   []string
	}{
		"random": {func(g *Graph) Values {
			return Values{g.Op(tf.AddV2, g.In(9), g.Op(tf.RandomUniform, ir.Attrs{"dtype": ir.F32}, []int{9}))}
		}, nothing, []string{"RandomUniform gives other values"}},
		"rejected": {func(g *Graph) Values { return Values{g.Op(tf.Reshape, g.In(-1), []int{17, 19})} }, nothing, []string{"does not run on generated inputs", "--inputs"}},
		"ill-conditioned": {func(g *Graph) Values { return Values{g.Op(tf.Sin, g.Op(tf.RealDiv, g.In(50), 3e-6))} },
			replacing("reciprocal", tf.RealDiv, func(r *ir.Rewriter, op *ir.Op) *ir.Value {
				return r.Make(tf.Mul, nil, op.In(0), r.Make(tf.Reciprocal, nil, op.In(1)))
			}), []string{"rounding alone"}},
	} {
		t.Run(name, func(t *testing.T) {
			report, file, err := withPlanted(t, must(Program(ir.F32, c.build)), c.planted, Options{})
			if err != nil || file == "old" || len(report.Warnings) != 1 {
				t.Fatalf("got %v and the warnings %v", err, report.Warnings)
			}
			wantWords(t, report.Warnings[0], c.words...)
		})
	}
}
