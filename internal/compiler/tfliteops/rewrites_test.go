package tfliteops_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	//nolint:staticcheck // Programs read best without the prefix.
)

func unary(want string, shape []int, build func(g *Graph, x *ir.Value) *ir.Value) Case {
	return Case{Want: want, Build: func(g *Graph) Values { return Values{build(g, g.In(shape...))} }}
}

func TestFusions(t *testing.T) {
	rows := []int{-1, 4}
	hardSwish := func(g *Graph, x *ir.Value, three any) *ir.Value {
		return g.Op(tf.Mul, g.Op(tf.Mul, x, g.Op(tf.Relu6, g.Op(tf.AddV2, x, three))), 1.0/6)
	}
	norm := func(g *Graph, x *ir.Value, axis int) *ir.Value {
		squares := g.Op(tf.Sum, ir.Attrs{"keep_dims": true}, g.Op(tf.Square, x), []int{axis})
		return g.Op(tf.Mul, x, g.Op(tf.Rsqrt, g.Op(tf.Maximum, squares, 1e-12)))
	}
	Check(t, map[string]Case{
		"hard-swish": unary("hard_swish", rows, func(g *Graph, x *ir.Value) *ir.Value { return hardSwish(g, x, 3.0) }),
		"hard-swish that widens": unary("add mul mul", []int{4}, func(g *Graph, x *ir.Value) *ir.Value {
			return hardSwish(g, x, g.Op(tf.Fill, []int{2, 1}, 3.0))
		}),
		"gelu": unary("gelu", rows, func(g *Graph, x *ir.Value) *ir.Value {
			half := g.Op(tf.Mul, 0.5, x)
			return g.Op(tf.Mul, half, g.Op(tf.AddV2, 1.0, g.Op(tf.Erf, g.Op(tf.RealDiv, x, math.Sqrt2))))
		}),
		"prelu": unary("prelu", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.AddV2, g.Op(tf.Relu, x), g.Op(tf.Mul, g.Weights(4), g.Op(tf.Relu, g.Op(tf.Neg, x))))
		}),
		"l2 norm": unary("l2_normalization", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return norm(g, x, -1)
		}),
		"l2 norm of columns": unary("square sum maximum rsqrt mul", []int{3, 1}, func(g *Graph, x *ir.Value) *ir.Value {
			return norm(g, x, 0)
		}),
		"layer norm": unary("mean sub logistic mul add", rows, func(g *Graph, x *ir.Value) *ir.Value {
			mean := g.Op(tf.Mean, ir.Attrs{"keep_dims": true}, x, []int{1})
			scale := g.Op(tf.Sigmoid, x)
			scaled := g.Op(tf.Mul, x, scale)
			return g.Op(tf.AddV2, scaled, g.Op(tf.AddV2, g.Op(tf.Mul, g.Op(tf.Neg, mean), scale), g.Weights(4)))
		}),
		"dense layer on rows": unary("fully_connected", []int{-1, 1, 4}, func(g *Graph, x *ir.Value) *ir.Value {
			rows := g.Op(tf.Reshape, x, []int{-1, 4})
			return g.Op(tf.Reshape, g.Op(tf.MatMul, rows, g.Weights(4, 3)), []int{-1, 1, 3})
		}),
		"dense layer on regrouped rows": unary("reshape fully_connected reshape", []int{2, 3, 4},
			func(g *Graph, x *ir.Value) *ir.Value {
				regrouped := g.Op(tf.Reshape, x, []int{6, 4})
				return g.Op(tf.Reshape, g.Op(tf.MatMul, regrouped, g.Weights(4, 4)), []int{3, 2, 4})
			}),
		"axis restored": unary("mean", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.ExpandDims, g.Op(tf.Mean, x, []int{-1}), 1)
		}),
		"other axis added": unary("mean reshape", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.ExpandDims, g.Op(tf.Mean, x, []int{1}), 0)
		}),
		"layer": unary("fully_connected", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.Relu6, g.Op(tf.BiasAdd, g.Op(tf.MatMul, x, g.Weights(4, 1)), g.Weights(1)))
		}),
		"bias that widens": unary("fully_connected add", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.AddV2, g.Op(tf.MatMul, x, g.Weights(4, 1)), g.Weights(3))
		}),
		"bias that varies": unary("fully_connected add", rows, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.AddV2, g.Op(tf.MatMul, x, g.Weights(4, 3)), g.In(3))
		}),
		"result used twice": unary("fully_connected relu mul", rows, func(g *Graph, x *ir.Value) *ir.Value {
			y := g.Op(tf.MatMul, x, g.Weights(4, 3))
			return g.Op(tf.Mul, y, g.Op(tf.Relu, y))
		}),
	}, pipeline.ToTFLite...)
}

// lstm builds a loop as Keras does. Its gates lie in the given order, and it returns the results that keep picks.
func lstm(g *Graph, batch, length int, order [4]int, keep ...int) (results Values) {
	const steps, units = 3, 5
	x, zeros := g.In(steps, batch, 4), g.Op(tf.Fill, []int{batch, units}, 0.0)
	weights, recurrent, bias := g.Weights(4, 4*units), g.Weights(units, 4*units), g.Weights(4*units)
	initial := Values{g.Ints([]int{0}), g.Op(tf.Fill, []int{steps, batch, units}, 0.0), zeros, zeros}
	test := g.Region(ir.Types(initial), func(g *Graph, v Values) Values { return Values{g.Op(tf.Less, v[0], length)} })
	step := g.Region(ir.Types(initial), func(g *Graph, v Values) Values {
		memory := g.Op(tf.Squeeze, g.Op(tf.MatMul, v[2], recurrent))
		sum := g.Op(tf.AddV2, g.Op(tf.MatMul, g.Op(tf.GatherV2, x, v[0], 0), weights), memory)
		pieces := g.Ops(tf.Split, ir.Attrs{"num_split": 4}, 1, g.Op(tf.AddV2, sum, bias))
		gate := func(i int) *ir.Value { return g.Op(tf.Sigmoid, pieces[order[i]]) }
		cell := g.Op(tf.AddV2, g.Op(tf.Mul, gate(1), v[3]), g.Op(tf.Mul, gate(0), g.Op(tf.Tanh, pieces[order[2]])))
		output := g.Op(tf.Mul, gate(3), g.Op(tf.Tanh, cell))
		place := g.Op(tf.Reshape, v[0], []int{1, 1})
		outputs := g.Op(tf.TensorScatterUpdate, v[1], place, g.Op(tf.ExpandDims, output, 0))
		return Values{g.Op(tf.AddV2, v[0], 1), outputs, output, cell}
	})
	regions := []*ir.Block{test, step}
	loop := g.Create(ir.State{Def: tf.WhileRegion, Operands: initial, Results: ir.Types(initial), Regions: regions})
	for _, i := range keep {
		results = append(results, loop.Out(i))
	}
	return results
}

func TestFuseLSTM(t *testing.T) {
	usual := [4]int{0, 1, 2, 3}
	for name, c := range map[string]struct {
		fused bool
		build func(g *Graph) Values
	}{
		"sequence":         {true, func(g *Graph) Values { return lstm(g, 2, 3, usual, 1) }},
		"batch of one":     {true, func(g *Graph) Values { return lstm(g, 1, 3, usual, 1, 2) }},
		"last output":      {true, func(g *Graph) Values { return lstm(g, 2, 3, usual, 2, 1) }},
		"other gate order": {true, func(g *Graph) Values { return lstm(g, 2, 3, [4]int{0, 2, 1, 3}, 1) }},
		"stops early":      {false, func(g *Graph) Values { return lstm(g, 2, 2, usual, 1) }},
		"last cell":        {false, func(g *Graph) Values { return lstm(g, 2, 3, usual, 3) }},
	} {
		t.Run(name, func(t *testing.T) {
			source := must(Program(ir.F32, c.build))
			file := written(t, source, append(slices.Clone(pipeline.ToTFLite), tfliteops.FuseLSTM)...)
			ops := OpNames(file)
			if strings.Contains(ops, "lstm") != c.fused || strings.Contains(ops, "while") == c.fused {
				t.Errorf("the ops are %s", ops)
			}
			Same(t, Results(t, file), Results(t, source)) // The second call shows that no state is left over.
		})
	}
}

// The stock kernels fail, or give wrong results, on the most direct form of each of these.
func TestFaultsOfKernelsAreAvoided(t *testing.T) {
	loop := func(g *Graph, step func(g *Graph, x, y *ir.Value) Values, x, y *ir.Value) Values {
		types := []*ir.Type{ir.Tensor(ir.I32), ir.Tensor(ir.F32, 2), ir.Join(x.Type(), y.Type())}
		test := g.Region(types, func(g *Graph, v Values) Values { return Values{g.Op(tf.Less, v[0], 3)} })
		body := g.Region(types, func(g *Graph, v Values) Values {
			return append(Values{g.Op(tf.AddV2, v[0], 1)}, step(g, v[1], v[2])...)
		})
		initial := Values{g.Ints([]int{0}), x, y}
		while := ir.State{Def: tf.WhileRegion, Operands: initial, Results: types, Regions: []*ir.Block{test, body}}
		return g.Create(while).Results()[1:]
	}
	Check(t, map[string]Case{
		"no axes": unary("neg", []int{2}, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.Neg, g.Op(tf.Sum, x, []int{}))
		}),
		"no terms": unary("", []int{2, 0}, func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.MatMul, x, g.In(0, 3))
		}),
		"six axes": unary("shape gather equal shape gather select_v2 gather pack "+
			"broadcast_to reshape pack broadcast_to reshape batch_matmul pack reshape",
			[]int{-1, 1, 2, -1, 2, 3}, func(g *Graph, x *ir.Value) *ir.Value {
				return g.Op(tf.BatchMatMulV2, x, g.In(2, 1, -1, 3, 1))
			}),
		"swap": {Want: "while less add reshape reshape", Build: func(g *Graph) Values {
			return loop(g, func(_ *Graph, x, y *ir.Value) Values { return Values{y, x} }, g.In(2), g.In(2))
		}},
	}, pipeline.ToTFLite...)

	growing := Apply(t, must(Program(ir.F32, func(g *Graph) Values {
		step := func(g *Graph, x, y *ir.Value) Values { return Values{g.Op(tf.Neg, x), g.Op(tf.ConcatV2, y, x, 0)} }
		return loop(g, step, g.In(2), g.In(0))
	})), pipeline.ToTFLite...)
	for op := range growing.Walk() {
		if op.Is(tfl.While) && op.In(-1).Dim(0)+op.Regions()[1].Last().In(-1).Dim(0) != 3 {
			t.Errorf("the loop has no value whose change of shape the kernel sees:\n%s", Text(t, growing))
		}
	}
}

func TestAllRefusalsComeAtOnce(t *testing.T) {
	m := must(Program(ir.F64, func(g *Graph) (results Values) {
		for _, node := range []string{"first", "second"} {
			g.Loc = diag.Node(node)
			results = append(results, g.Op(tf.Sin, g.In(2)))
		}
		g.Loc = diag.Node("third")
		return append(results, g.Op(tf.StringLength, g.Typed(ir.String, 2)))
	}))
	err := fold.NewEnv(t.Context()).Run(m, pipeline.ToTFLite...)
	wanted := []string{
		"first: cannot write Sin", "does not take float64", "the same holds of second", "in float32",
		"third: cannot write StringLength",
	}
	for _, words := range wanted {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q in it", err, words)
		}
	}
}
