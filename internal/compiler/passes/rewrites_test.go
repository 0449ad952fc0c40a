package passes_test

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/passes"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func conv(g *Graph, x *ir.Value, channels int) *ir.Value {
	return g.Op(tf.Conv2D, Window("SAME", 1, 1), x, g.Weights(3, 3, x.Dim(3), channels))
}

func image(g *Graph) *ir.Value { return g.In(-1, 5, 6, 2) }

func pad(g *Graph, x *ir.Value, margins ...int) *ir.Value {
	return g.Op(tf.Pad, x, g.Ints(margins, len(margins)/2, 2))
}

func TestFoldAffine(t *testing.T) {
	Check(t, map[string]Case{
		"Keras 3 batch norm": {"Conv2D BiasAdd", func(g *Graph) Values {
			scale := g.Op(tf.Mul, g.Op(tf.Rsqrt, g.Op(tf.AddV2, g.Weights(1, 1, 1, 4), 3.0)), g.Weights(4))
			y := g.Op(tf.Mul, g.Op(tf.AddV2, conv(g, image(g), 4), g.Weights(1, 1, 1, 4)), scale)
			return Values{g.Op(tf.AddV2, y, g.Op(tf.Sub, g.Weights(4), g.Op(tf.Mul, g.Weights(4), scale)))}
		}},
		"fused batch norm after depthwise": {"DepthwiseConv2dNative BiasAdd", func(g *Graph) Values {
			y := g.Op(tf.DepthwiseConv2dNative, Window("VALID", 1, 1), image(g), g.Weights(2, 2, 2, 3))
			scale, offset, mean, variance := g.Weights(6), g.Weights(6), g.Weights(6), g.Op(tf.Abs, g.Weights(6))
			return Values{g.Op(tf.FusedBatchNormV3, ir.Attrs{"is_training": false}, y, scale, offset, mean, variance)}
		}},
		"batch norm far from zero": {"AddV2 Sub Mul AddV2", func(g *Graph) Values {
			ones, mean := g.Op(tf.Fill, []int{2}, 1.5), g.Op(tf.Fill, []int{2}, 1e6)
			x := g.Op(tf.AddV2, image(g), 1e6)
			return Values{g.Op(tf.FusedBatchNormV3, ir.Attrs{"is_training": false}, x, ones, g.Weights(2), mean, ones)}
		}},
		"the mean of a box": {"Conv2D RealDiv", func(g *Graph) Values {
			box := g.Op(tf.Fill, []int{3, 3, 2, 2}, 1.0)
			return Values{g.Op(tf.RealDiv, g.Op(tf.Conv2D, Window("SAME", 1, 1), image(g), box), 18.0)}
		}},
		"batch norm in training": {"FusedBatchNormV3", func(g *Graph) Values {
			return Values{g.Op(tf.FusedBatchNormV3, image(g), g.Weights(2), g.Weights(2), g.Weights(2), g.Weights(2))}
		}},
		"constant minus transposed convolution": {"Conv2DBackpropInput BiasAdd", func(g *Graph) Values {
			filter := g.Weights(3, 3, 3, 2)
			y := g.Op(tf.Conv2DBackpropInput, Window("SAME", 2, 2), []int{1, 4, 4, 3}, filter, g.In(1, 2, 2, 2))
			return Values{g.Op(tf.Sub, g.Weights(3), g.Op(tf.Sub, y, g.Weights(3)))}
		}},
		"both sides of a square dense layer": {"MatMul", func(g *Graph) Values {
			scaled := g.Op(tf.Mul, g.Weights(3), g.In(-1, 3))
			y := g.Op(tf.MatMul, ir.Attrs{"transpose_b": true}, scaled, g.Weights(3, 3))
			return Values{g.Op(tf.RealDiv, y, g.Weights(3))}
		}},
		"through a reshape that splits the channels": {"MatMul BiasAdd Relu Reshape", func(g *Graph) Values {
			y := g.Op(tf.Reshape, g.Op(tf.MatMul, g.In(-1, 3), g.Weights(3, 6)), []int{-1, 2, 3})
			return Values{g.Op(tf.Relu, g.Op(tf.AddV2, g.Op(tf.Mul, y, g.Weights(2, 1)), g.Weights(2, 3)))}
		}},
		"a reshape that mixes rows": {"MatMul Reshape AddV2", func(g *Graph) Values {
			product := g.Op(tf.MatMul, g.In(2, 3), g.Weights(3, 3))
			return Values{g.Op(tf.AddV2, g.Op(tf.Reshape, product, []int{3, 2}), g.Weights(2))}
		}},
		"a constant along another axis": {"Conv2D AddV2", func(g *Graph) Values {
			return Values{g.Op(tf.AddV2, conv(g, image(g), 6), g.Weights(6, 1))}
		}},
		"a constant that raises the rank": {"MatMul AddV2", func(g *Graph) Values {
			return Values{g.Op(tf.AddV2, g.Op(tf.MatMul, g.In(2, 3), g.Weights(3, 4)), g.Weights(1, 1, 4))}
		}},
		"a constant that widens one channel": {"Conv2D Mul", func(g *Graph) Values {
			return Values{g.Op(tf.Mul, conv(g, image(g), 1), g.Weights(4))}
		}},
		"a scale that widens the input": {"Mul MatMul", func(g *Graph) Values {
			return Values{g.Op(tf.MatMul, g.Op(tf.Mul, g.In(2, 1), g.Weights(3)), g.Weights(3, 4))}
		}},
		"a product that is used twice": {"Conv2D Mul", func(g *Graph) Values {
			y := conv(g, image(g), 3)
			return Values{y, g.Op(tf.Mul, y, g.Weights(3))}
		}},
		"a shift before padding": {"AddV2 Conv2D", func(g *Graph) Values {
			return Values{conv(g, g.Op(tf.AddV2, image(g), 1.0), 3)}
		}},
		"a divisor of zero": {"Conv2D RealDiv", func(g *Graph) Values {
			return Values{g.Op(tf.RealDiv, conv(g, image(g), 3), 0.0)}
		}},
	}, passes.FoldConstants, passes.ExpandBatchNorm, passes.FoldAffine)
}

func TestFoldPadding(t *testing.T) {
	for name, c := range map[string]struct {
		size, stride, before, after int
		want                        string
	}{
		"stride 1": {5, 1, 1, 1, "SAME"}, "even size": {6, 2, 0, 1, "SAME"}, "odd size": {5, 2, 1, 1, "SAME"},
		"shifted": {6, 2, 1, 1, "EXPLICIT"}, "unused margin": {6, 2, 0, 2, "SAME"}, "wider": {5, 1, 2, 2, "EXPLICIT"},
		"dynamic size, stride 1": {-1, 1, 1, 1, "SAME"}, "dynamic size, stride 2": {-1, 2, 1, 1, "EXPLICIT"},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := Program(ir.F32, func(g *Graph) Values {
				x := pad(g, g.In(1, c.size, c.size, 2), 0, 0, c.before, c.after, c.before, c.after, 0, 0)
				return Values{g.Op(tf.Conv2D, Window("VALID", c.stride, c.stride), x, g.Weights(3, 3, 2, 2))}
			})
			after := Apply(t, m, passes.FoldPadding)
			got := after.Symbols().Func("main").Body().Returned()[0].Producer().Str("padding")
			if got != c.want || OpNames(after) != "Conv2D" {
				t.Errorf("got %s with %s padding, want %s", OpNames(after), got, c.want)
			}
		})
	}
	pool := func(g *Graph, x *ir.Value, margin int) Values {
		padded := pad(g, x, 0, 0, margin, 1, 1, 0, 0, 0)
		return Values{g.Op(tf.MaxPool, Window("VALID", 2, 2).With("ksize", Spatial(2, 2)), padded)}
	}
	Check(t, map[string]Case{
		"pool of a ReLU":   {"Relu MaxPool", func(g *Graph) Values { return pool(g, g.Op(tf.Relu, image(g)), 1) }},
		"pool of any sign": {"Pad MaxPool", func(g *Graph) Values { return pool(g, image(g), 1) }},
		"window of only margin": {"Relu Pad MaxPool", func(g *Graph) Values {
			return pool(g, g.Op(tf.Relu, image(g)), 2)
		}},
		"padded channels": {"Pad Conv2D", func(g *Graph) Values {
			padded := pad(g, image(g), 0, 0, 1, 1, 1, 1, 0, 1)
			return Values{g.Op(tf.Conv2D, Window("VALID", 1, 1), padded, g.Weights(3, 3, 3, 2))}
		}},
	}, passes.FoldPadding)
}

func TestFuseDilation(t *testing.T) {
	planar := func(margins, crops []int) func(g *Graph) Values {
		return func(g *Graph) Values {
			x := g.Op(tf.SpaceToBatchND, image(g), []int{2, 3}, g.Ints(margins, 2, 2))
			y := g.Op(tf.BiasAdd, g.Op(tf.Conv2D, Window("VALID", 1, 1), x, g.Weights(3, 2, 2, 4)), g.Weights(4))
			return Values{g.Op(tf.BatchToSpaceND, y, []int{2, 3}, g.Ints(crops, 2, 2))}
		}
	}
	Check(t, map[string]Case{
		"same":   {"Conv2D BiasAdd", planar([]int{2, 3, 1, 5}, []int{0, 1, 0, 3})},
		"causal": {"Conv2D BiasAdd", planar([]int{4, 1, 3, 0}, []int{0, 1, 1, 0})},
		"crops past the padding": {"SpaceToBatchND Conv2D BiasAdd BatchToSpaceND",
			planar([]int{2, 3, 0, 0}, []int{0, 1, 1, 0})},
		"one axis": {"ExpandDims Conv2D Squeeze", func(g *Graph) Values {
			x := g.Op(tf.ExpandDims, g.Op(tf.SpaceToBatchND, g.In(-1, 9, 2), []int{2}, g.Ints([]int{2, 3}, 1, 2)), -3)
			conv := g.Op(tf.Conv2D, Window("VALID", 1, 1), x, g.Weights(1, 3, 2, 4))
			y := g.Op(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(-3)}, conv)
			return Values{g.Op(tf.BatchToSpaceND, y, []int{2}, g.Ints([]int{0, 1}, 1, 2))}
		}},
	}, passes.FuseDilation)
}

func TestTransposesCancel(t *testing.T) {
	first := func(attrs ir.Attrs) ir.Attrs { return attrs.With("data_format", "NCHW") }
	convFirst := func(g *Graph, x *ir.Value) *ir.Value {
		attrs := ir.Attrs{
			"padding":           "EXPLICIT",
			"strides":           ir.ListOf(1, 1, 1, 1),
			"explicit_paddings": ir.ListOf(0, 0, 0, 0, 1, 0, 0, 2),
		}
		return g.Op(tf.Conv2D, first(attrs), x, g.Weights(2, 3, x.Dim(1), 3))
	}
	Check(t, map[string]Case{
		"a network with its channels first": {"Transpose Conv2D BiasAdd Sigmoid Mul Conv2D AddV2 Mul " +
			"Pad ConcatV2 MaxPool Mean",
			func(g *Graph) Values {
				x := g.Op(tf.BiasAdd, first(nil), convFirst(g, g.In(-1, 2, 4, 5)), g.Weights(3))
				x = g.Op(tf.Mul, x, g.Op(tf.Sigmoid, x))
				x = pad(g, g.Op(tf.Mul, g.Op(tf.AddV2, x, convFirst(g, x)), g.Weights(3, 1, 5)), 0, 0, 0, 1, 2, 0, 0, 1)
				pool := ir.Attrs{"padding": "VALID", "strides": ir.ListOf(1, 1, 2, 1), "ksize": ir.ListOf(1, 1, 2, 3)}
				return Values{g.Op(tf.Mean, g.Op(tf.MaxPool, first(pool), g.Op(tf.ConcatV2, x, x, 1)), []int{2, -1})}
			}},
		"a reduction that leaves the order changed": {"Sum Transpose", func(g *Graph) Values {
			return Values{g.Op(tf.Sum, g.Op(tf.Transpose, g.In(2, 3, 4, 5), []int{3, 0, 2, 1}), []int{1})}
		}},
		"an operand that is a reshape away": {"Reshape Mul Transpose", func(g *Graph) Values {
			return Values{g.Op(tf.Mul, g.Op(tf.Transpose, g.In(3, 3, 3), []int{1, 2, 0}), g.In(3, 1))}
		}},
		"different permutations": {"Transpose Transpose Sub", func(g *Graph) Values {
			x := g.In(3, 3, 3)
			return Values{g.Op(tf.Sub, g.Op(tf.Transpose, x, []int{1, 2, 0}), g.Op(tf.Transpose, x, []int{2, 0, 1}))}
		}},
	}, passes.ChannelsLast, passes.SinkTransposes)
}

func TestSimplify(t *testing.T) {
	whole := ir.Attrs{"begin_mask": 5, "end_mask": 5, "new_axis_mask": 2}
	Check(t, map[string]Case{
		"a flatten that computes its shape": {"Reshape", func(g *Graph) Values {
			x := g.In(-1, 2, 3)
			expanded := g.Op(tf.ExpandDims, x, 1)
			batch := g.Op(tf.GatherV2, g.Op(tf.Shape, x), 0, 0)
			return Values{g.Op(tf.Reshape, expanded, g.Op(tf.Pack, batch, 6))}
		}},
		"views that undo each other": {"Neg", func(g *Graph) Values {
			expanded := g.Op(tf.ExpandDims, g.In(-1, 3), 1)
			return Values{g.Op(tf.Neg, g.Op(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(1)}, expanded))}
		}},
		"a new axis": {"Reshape", func(g *Graph) Values {
			return Values{g.Op(tf.StridedSlice, whole, g.In(-1, 3), []int{0, 0, 0}, []int{0, 0, 0}, []int{1, 1, 1})}
		}},
		"a reversal": {"StridedSlice", func(g *Graph) Values {
			return Values{g.Op(tf.StridedSlice, whole, g.In(2, 3), []int{0, 0, 0}, []int{0, 0, 0}, []int{1, 1, -1})}
		}},
		"neutral operands": {"", func(g *Graph) Values {
			return Values{g.Op(tf.Mul, 1.0, g.Op(tf.Sub, g.Op(tf.Cast, ir.F32, pad(g, g.In(-1), 0, 0)), 0.0))}
		}},
		"zero minus x": {"Sub", func(g *Graph) Values { return Values{g.Op(tf.Sub, 0.0, g.In(3))} }},
		"ones that widen": {"Mul", func(g *Graph) Values {
			return Values{g.Op(tf.Mul, g.In(-1, 1), g.Op(tf.Fill, []int{3}, 1.0))}
		}},
		"clamps": {"Mul Relu6 Relu6 Relu", func(g *Graph) Values {
			x := g.Op(tf.Mul, g.In(20), 9.0)
			clamped := g.Op(tf.Minimum, g.Op(tf.Maximum, x, 0.0), 6.0)
			return Values{clamped, g.Op(tf.ClipByValue, x, 0.0, 6.0), g.Op(tf.Maximum, 0.0, x)}
		}},
		"a squared difference": {"SquaredDifference", func(g *Graph) Values {
			return Values{g.Op(tf.Pow, g.Op(tf.Sub, g.In(2, 1), g.In(3)), 2.0)}
		}},
		"transposes of unit axes": {"Reshape Transpose", func(g *Graph) Values {
			dynamic := g.Op(tf.Transpose, g.In(-1, 1, 3), []int{1, 0, 2})
			return Values{dynamic, g.Op(tf.Transpose, g.In(2, 1, 3), []int{2, 1, 0})}
		}},
		"a transposed matrix": {"BatchMatMulV2", func(g *Graph) Values {
			return Values{g.Op(tf.BatchMatMulV2, g.In(2, 3, 3), g.Op(tf.Transpose, g.In(2, 3, 3), []int{0, 2, 1}))}
		}},
		"two broadcasts keep one": {"BroadcastTo AddV2", func(g *Graph) Values {
			rows := g.Op(tf.BroadcastTo, g.In(3), []int{2, 3})
			return Values{g.Op(tf.AddV2, rows, g.Op(tf.BroadcastTo, g.In(1), []int{2, 3}))}
		}},
		"an empty part": {"", func(g *Graph) Values { return Values{g.Op(tf.ConcatV2, g.In(2, 0), g.In(2, 3), -1)} }},
	}, passes.InferShapes, passes.Simplify)
}
