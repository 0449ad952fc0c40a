package passes_test

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func TestGateFilters(t *testing.T) {
	excited := func(image, axes, filter []int, stride int) func(g *Graph) Values {
		return func(g *Graph) Values {
			x := g.In(image...)
			gate := g.Op(tf.Sigmoid, g.Op(tf.Mean, ir.Attrs{"keep_dims": true}, x, axes))
			return Values{g.Op(tf.Conv2D, Window("SAME", stride, stride), g.Op(tf.Mul, gate, x), g.Weights(filter...))}
		}
	}
	gatedBy := func(def *ir.Def, number float64) func(g *Graph) Values {
		return func(g *Graph) Values {
			x, gate := g.In(1, 8, 6, 5), g.Op(def, g.Op(tf.Relu6, g.In(1, 1, 1, 5)), number)
			return Values{x, g.Op(tf.Conv2D, Window("SAME", 1, 1), g.Op(tf.Mul, x, gate), g.Weights(1, 1, 5, 3))}
		}
	}
	const moved, kept = "Mean Sigmoid Reshape Mul Reshape BatchMatMulV2 Reshape", "Mean Sigmoid Mul Conv2D"
	pixels := []int{1, 2}
	Check(t, map[string]Case{
		"two images":                   {moved, excited([]int{2, 8, 6, 5}, pixels, []int{1, 1, 5, 3}, 1)},
		"axes of size 1":               {moved, excited([]int{1, 1, 16, 1}, pixels, []int{1, 1, 1, 1}, 1)},
		"few pixels":                   {kept, excited([]int{2, 4, 6, 5}, pixels, []int{1, 1, 5, 3}, 1)},
		"a window":                     {kept, excited([]int{2, 8, 6, 5}, pixels, []int{3, 1, 5, 3}, 1)},
		"strides":                      {kept, excited([]int{2, 8, 6, 5}, pixels, []int{1, 1, 5, 3}, 2)},
		"groups":                       {kept, excited([]int{2, 8, 6, 4}, pixels, []int{1, 1, 2, 2}, 1)},
		"a gate of pixels":             {kept, excited([]int{2, 8, 6, 5}, []int{3}, []int{1, 1, 5, 3}, 1)},
		"a hard sigmoid":               {"Relu6 RealDiv Reshape Mul Reshape BatchMatMulV2 Reshape", gatedBy(tf.RealDiv, 6)},
		"as a product":                 {"Relu6 Mul Reshape Mul Reshape BatchMatMulV2 Reshape", gatedBy(tf.Mul, 1.0/6)},
		"a factor that might overflow": {"Relu6 Mul Mul Conv2D", gatedBy(tf.Mul, 1e30)},
		"an image with no other use": {"Sigmoid Mul Conv2D", func(g *Graph) Values {
			gated := g.Op(tf.Mul, g.In(1, 8, 6, 5), g.Op(tf.Sigmoid, g.In(1, 1, 1, 5)))
			return Values{g.Op(tf.Conv2D, Window("SAME", 1, 1), gated, g.Weights(1, 1, 5, 3))}
		}},
	}, passes.GateFilters)
}
