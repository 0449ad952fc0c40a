package passes_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

// callChain returns a module whose function i calls function i+1 this many times.
func callChain(depth, calls int) ir.Module {
	m, typ := ir.NewModule(), ir.Tensor(ir.F32)
	for i := range depth {
		body := ir.NewBlock(typ)
		b := ir.AtEnd(body, diag.Node("node"))
		x := b.Make(tf.Neg, nil, body.Args()[0])
		for range calls {
			if i+1 < depth {
				x = b.MakeTyped(ir.Call, typ, ir.Attrs{"callee": ir.Symbol(strconv.Itoa(i + 1))}, x)
			}
		}
		b.Create(ir.State{Def: ir.Return, Operands: Values{x}})
		m.AddFunc(strconv.Itoa(i), body)
	}
	m.Body().First().Attrs = ir.Attrs{"sym_name": "0"}
	return m
}

func TestDeepCalls(t *testing.T) {
	m := callChain(20_000, 1)
	if run(t, m, pipeline.Prepare...); strings.Count(OpNames(m), "Neg") != 20_000 {
		t.Errorf("got %.80s...", OpNames(m))
	}
	err := fold.NewEnv(t.Context()).Run(callChain(60, 2), passes.InlineAll)
	if err == nil || !strings.Contains(err.Error(), "once its calls are expanded") {
		t.Errorf("calls that double at each level gave %v", err)
	}
}

func TestFoldingReadsNoWeights(t *testing.T) {
	reads := 0
	weights := ir.Lazy(ir.Tensor(ir.F32, 100, 100), func() (*tensor.Tensor, error) {
		reads++
		return tensor.Zeros(tensor.Float32, 100, 100)
	})
	m := must(Program(ir.F32, func(g *Graph) Values {
		shifted := g.Op(tf.AddV2, tf.Constant(g.Builder, weights), 1.0)
		w := g.Op(tf.Reshape, g.Op(tf.Transpose, shifted, []int{1, 0}), []int{50, 200})
		layer := g.Op(tf.Mul, g.Op(tf.MatMul, g.In(1, 50), w), g.Weights(200))
		return Values{layer, g.Op(tf.Fill, []int{100, 100}, 2.0)}
	}))
	before := m.Clone()
	if run(t, m, pipeline.Prepare...); OpNames(m) != "MatMul Fill" || reads != 0 {
		t.Errorf("got %s after %d reads", OpNames(m), reads)
	}
	Same(t, Results(t, m), Results(t, before))
}

func TestRecipesDoNotDouble(t *testing.T) {
	m := must(Program(ir.F32, func(g *Graph) Values {
		x := g.Weights(ir.SmallConstant + 1)
		for range 100 {
			x = g.Op(tf.Maximum, x, g.Op(tf.Neg, x))
		}
		return Values{x}
	}))
	if got := OpNames(Apply(t, m, passes.FoldConstants)); got != "" {
		t.Errorf("got %s", got)
	}
}
