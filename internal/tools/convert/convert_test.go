package convert

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	//nolint:staticcheck // Programs read best without the prefix.
)

func TestDroppedChecksAreListed(t *testing.T) {
	m := must(Program(ir.F32, func(g *Graph) Values {
		x := g.In(3)
		g.Loc = diag.Node("is_small")
		g.Ops(tf.Assert, g.Op(tf.All, g.Op(tf.Less, x, 1e6), []int{0}), x)
		g.Loc = diag.Node("is_finite")
		x = g.Op(tf.CheckNumerics, ir.Attrs{"message": "logits"}, x)
		g.Loc = diag.Node("guarded")
		return Values{g.Op(tf.GatherV2, x, g.Op(tf.ArgMax, x, 0), 0)}
	}))
	want := []DroppedCheck{{"Assert", "is_small"}, {"CheckNumerics", "is_finite"}}
	for _, name := range []string{"m.tflite", "m.mlir"} {
		report, err := File(t.Context(), modelOf(m), filepath.Join(t.TempDir(), name), Options{})
		if err != nil || !slices.Equal(report.DroppedChecks, want) {
			t.Errorf("%s: got %v, %v, want %v", name, report.DroppedChecks, err, want)
		}
	}
}

func TestAKerasExportIsWrittenOnce(t *testing.T) {
	for _, c := range []struct {
		model format.Model
		other string
		def   *ir.Def
		kept  bool
	}{
		{format.Model{Kind: format.SavedModel}, kerasKey, tf.Neg, false},
		{format.Model{Kind: format.SavedModel}, kerasKey, tf.Abs, true},
		{format.Model{Kind: format.SavedModel}, "predict", tf.Neg, true},
		{format.Model{Kind: format.SavedModel, Chosen: true}, kerasKey, tf.Neg, true},
		{format.Model{Kind: format.TFLite}, kerasKey, tf.Neg, true},
	} {
		c.model.Module = ir.NewModule()
		for key, def := range map[string]*ir.Def{defaultKey: tf.Neg, c.other: c.def} {
			program := must(Program(ir.F32, func(g *Graph) Values { return Values{g.Op(def, g.In(3))} }))
			fn := c.model.Module.AddFunc(key, saved.Signatures(program)[0].Func.Body().Clone(ir.Mapping{}))
			saved.Export(saved.Signature{Key: key, Func: fn, Inputs: []string{"x"}, Outputs: []string{"y"}})
		}
		path := filepath.Join(t.TempDir(), "m.tflite")
		must(File(t.Context(), &c.model, path, Options{}))
		file := must(tflite.Read(must(os.ReadFile(path))))
		keys := dense.Map(saved.Signatures(file), func(s saved.Signature) string { return s.Key })
		if !slices.Contains(keys, defaultKey) || slices.Contains(keys, c.other) != c.kept {
			t.Errorf("%+v: the signatures are %q", c, keys)
		}
	}
}

func TestAGraphOfUnknownRankIsChecked(t *testing.T) {
	m := must(Program(ir.F32, func(g *Graph) Values {
		x := g.In()
		x.SetType(ir.Unranked(ir.F32))
		return Values{g.Op(tf.Abs, g.Op(tf.Conv2D, Window("SAME", 1, 1), x, g.Weights(3, 3, 3, 2)))}
	}))
	fault := replacing("drop-abs", tf.Abs, func(_ *ir.Rewriter, op *ir.Op) *ir.Value { return op.In(0) })
	_, file, err := withPlanted(t, m, fault, Options{})
	if wantWords(t, err, wrongResults); file != "old" {
		t.Error("the wrong file was written")
	}
}
