package cost_test

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	//nolint:staticcheck // Programs read best without the prefix.
)

func of(m ir.Module) cost.Cost { return cost.OfBlock(saved.Signatures(m)[0].Func.Body()) }

func TestProductsCountAlikeInBothDialects(t *testing.T) {
	for name, c := range map[string]struct {
		build        func(g *Graph) *ir.Value
		multiplyAdds int64
	}{
		"matmul": {func(g *Graph) *ir.Value { return g.Op(tf.MatMul, g.In(3, 5), g.Weights(5, 7)) }, 3 * 5 * 7},
		"batched": {func(g *Graph) *ir.Value {
			return g.Op(tf.BatchMatMulV2, g.In(2, 1, 3, 5), g.In(4, 5, 7))
		}, 2 * 4 * 3 * 5 * 7},
		"dynamic batch": {func(g *Graph) *ir.Value { return g.Op(tf.MatMul, g.In(-1, 5), g.Weights(5, 7)) }, 5 * 7},
		"strided": {func(g *Graph) *ir.Value {
			return g.Op(tf.Conv2D, g.In(2, 8, 8, 3), g.Weights(3, 3, 3, 5), Window("SAME", 2, 2))
		}, 2 * 4 * 4 * 5 * 3 * 3 * 3},
		"depthwise": {func(g *Graph) *ir.Value {
			return g.Op(tf.DepthwiseConv2dNative, g.In(1, 8, 8, 3), g.Weights(3, 3, 3, 2), Window("VALID", 1, 1))
		}, 6 * 6 * 3 * 2 * 3 * 3},
	} {
		m := diag.Must(Program(ir.F32, func(g *Graph) Values { return Values{c.build(g)} }))
		source, builtins := of(m).Products, of(Apply(t, m, pipeline.ToTFLite...)).Products
		if source != 2*c.multiplyAdds || builtins != source {
			t.Errorf("%s: %d in tf and %d in tfl, want %d", name, source, builtins, 2*c.multiplyAdds)
		}
	}
}

func TestALookupMovesOnlyItsRows(t *testing.T) {
	m := diag.Must(Program(ir.F32, func(g *Graph) Values {
		return Values{g.Op(tf.GatherV2, g.Weights(1000, 4), g.Typed(ir.I32, 2), g.Ints([]int{0}))}
	}))
	if err := pipeline.Builtins(fold.NewEnv(t.Context()), m); err != nil {
		t.Fatal(err)
	}
	if c := of(m); c.Bytes < 2*2*4*4 || c.Bytes > 100 || c.Weights < 1000*4*4 || c.Flops != 0 {
		t.Errorf("got %+v", c)
	}
}
