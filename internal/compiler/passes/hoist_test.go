package passes_test

import (
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// recurrent sums what step makes of each row of a sequence, from the last to the first.
func recurrent(g *Graph, sequence, state *ir.Value, step func(g *Graph, row, state *ir.Value) *ir.Value) Values {
	dynamic := []int{-1, -1}
	list, last := g.Op(tf.TensorListFromTensor, sequence, dynamic), g.Ints([]int{sequence.Dim(0) - 1})
	carried := []*ir.Type{last.Type(), state.Type()}
	return g.Create(ir.State{Def: tf.WhileRegion, Operands: Values{last, state}, Results: carried, Regions: []*ir.Block{
		g.Region(carried, func(g *Graph, args Values) Values { return Values{g.Op(tf.GreaterEqual, args[0], 0)} }),
		g.Region(carried, func(g *Graph, args Values) Values {
			row := g.Op(tf.TensorListGetItem, g.Elem, list, args[0], dynamic)
			return Values{g.Op(tf.Sub, args[0], 1), g.Op(tf.AddV2, g.Op(tf.Tanh, args[1]), step(g, row, args[1]))}
		}),
	}}).Results()[1:]
}

func TestHoistProjections(t *testing.T) {
	for name, c := range map[string]struct {
		hoisted int
		build   func(g *Graph) Values
	}{
		"a dynamic batch, and a row that is used twice": {2, func(g *Graph) Values {
			given := g.In(2, 4)
			return recurrent(g, g.In(5, -1, 2), g.In(-1, 4), func(g *Graph, row, _ *ir.Value) *ir.Value {
				return g.Op(tf.Mul, g.Op(tf.MatMul, row, given), g.Op(tf.MatMul, row, g.Weights(2, 1)))
			})
		}},
		"one step": {1, func(g *Graph) Values {
			project := func(g *Graph, row, _ *ir.Value) *ir.Value { return g.Op(tf.MatMul, row, g.Weights(1, 2)) }
			return recurrent(g, g.In(1, 1, 1), g.In(3, 2), project)
		}},
		"weights that change": {0, func(g *Graph) Values {
			project := func(g *Graph, row, state *ir.Value) *ir.Value { return g.Op(tf.MatMul, row, state) }
			return recurrent(g, g.In(3, 2, 2), g.In(2, 2), project)
		}},
		"a transposed row": {0, func(g *Graph) Values {
			return recurrent(g, g.In(3, 2, 2), g.In(2, 2), func(g *Graph, row, _ *ir.Value) *ir.Value {
				return g.Op(tf.MatMul, ir.Attrs{"transpose_a": true}, row, g.Weights(2, 2))
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			ops := OpNames(Apply(t, must(Program(ir.F32, c.build)), passes.HoistProjections))
			if before, _, _ := strings.Cut(ops, "WhileRegion"); strings.Count(before, "MatMul") != c.hoisted {
				t.Errorf("the ops are %q, want %d products before the loop", ops, c.hoisted)
			}
		})
	}
}
