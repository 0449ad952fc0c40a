package transform_test

import (
	"math"
	"testing"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	. "github.com/tensorlathe/lathe/internal/pipeline/passtest"
	"github.com/tensorlathe/lathe/internal/transform"
)

func TestCheapenGELU(t *testing.T) {
	tail := func(g *Graph, x *ir.Value) *ir.Value {
		return g.Op(tf.Erfc, g.Op(tf.Mul, g.Op(tf.Neg, x), 1/math.Sqrt2))
	}
	layer := func(g *Graph) *ir.Value {
		return g.Op(tf.AddV2, g.Op(tf.MatMul, g.In(-1, 3), g.Weights(3, 1)), g.Weights(9))
	}
	Check(t, map[string]Case{
		"after a layer": {"MatMul AddV2 Mul Neg Mul Erf Sub Mul", func(g *Graph) Values {
			x := layer(g)
			return Values{g.Op(tf.Mul, g.Op(tf.Mul, 0.5, x), tail(g, x))}
		}},
		"alone": {"Neg Mul Erfc Mul", func(g *Graph) Values {
			x := g.In(5)
			return Values{g.Op(tf.Mul, x, tail(g, x))}
		}},
		"a tail that is used twice": {"MatMul AddV2 Neg Mul Erfc Mul", func(g *Graph) Values {
			x := layer(g)
			y := tail(g, x)
			return Values{y, g.Op(tf.Mul, x, y)}
		}},
	}, transform.CheapenGELU)
}
