package cpu_test

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// In these programs a dimension of batch or length varies, and is the same in all inputs.
const batch, length = -2, -3

// dynamic builds a program whose dimensions vary.
type dynamic struct {
	*passtest.Graph
	shapes [][]int
}

func (g *dynamic) typed(elem *ir.Type, shape ...int) *ir.Value {
	g.shapes = append(g.shapes, shape)
	stated := make([]int, len(shape))
	for axis, dim := range shape {
		stated[axis] = max(dim, ir.Dynamic)
	}
	return g.Typed(elem, stated...)
}

func (g *dynamic) in(shape ...int) *ir.Value { return g.typed(ir.F32, shape...) }

// ids are from 0 to 4.
func (g *dynamic) ids(shape ...int) *ir.Value { return g.Op(tf.Abs, g.typed(ir.I32, shape...)) }

func (g *dynamic) dim(x *ir.Value, axis int) *ir.Value {
	return g.Op(tf.GatherV2, g.Op(tf.Shape, x), axis, 0)
}

func (g *dynamic) slice(x *ir.Value, begin, end any, steps []int, masks ir.Attrs) *ir.Value {
	return g.Op(tf.StridedSlice, x, begin, end, steps, masks)
}

// dense is a layer as tensordot writes it.
func (g *dynamic) dense(x *ir.Value, from, to int) *ir.Value {
	rows := g.Op(tf.Reshape, x, g.Op(tf.Pack, g.Op(tf.Mul, g.dim(x, 0), g.dim(x, 1)), from))
	product := g.Op(tf.Tanh, g.Op(tf.BiasAdd, g.Op(tf.MatMul, rows, g.Weights(from, to)), g.Weights(to)))
	return g.Op(tf.Reshape, product, g.Op(tf.Pack, g.dim(x, 0), g.dim(x, 1), to))
}

func (g *dynamic) attention(x *ir.Value, causal bool) *ir.Value {
	heads := func() *ir.Value {
		split := g.Op(tf.Reshape, g.dense(x, 8, 8), g.Op(tf.Pack, g.dim(x, 0), -1, 2, 4))
		return g.Op(tf.Transpose, split, []int{0, 2, 1, 3})
	}
	scores := g.Op(tf.BatchMatMulV2, heads(), heads(), ir.Attrs{"adj_y": true})
	if causal {
		ones := g.Op(tf.Fill, g.Op(tf.Pack, g.dim(x, 1), g.dim(x, 1)), 1.0)
		scores = g.Op(tf.SelectV2, g.Op(tf.Greater, g.Op(tf.MatrixBandPart, ones, -1, 0), 0.0), scores, -1e9)
	}
	mixed := g.Op(tf.Einsum, g.Op(tf.Softmax, scores), heads(), ir.Attrs{"equation": "bhqk,bhkd->bqhd"})
	return g.Op(tf.Reshape, mixed, g.Op(tf.Pack, g.dim(x, 0), g.dim(x, 1), -1))
}

func pool(padding string, size, stride int) ir.Attrs {
	return passtest.Window(padding, stride, stride).With("ksize", passtest.Spatial(size, size))
}

var dynamicPrograms = map[string]func(g *dynamic) passtest.Values{
	"stored weights": func(g *dynamic) passtest.Values {
		stored := tf.Constant(g.Builder, newGraph(1).encoded(storedForms["int4 in blocks"], 200, 96))
		x := g.Op(tf.GatherV2, stored, g.Op(tf.Cast, g.ids(batch, length), ir.I64), 0)
		return passtest.Values{g.Op(tf.BatchMatMulV2, x, stored, ir.Attrs{"adj_y": true})}
	},
	"encoder": func(g *dynamic) passtest.Values {
		ids := g.ids(batch, length)
		places := g.slice(g.Weights(70, 8), []int{0}, g.Op(tf.Pack, g.dim(ids, 1)), []int{1}, nil)
		x := g.Op(tf.AddV2, g.Op(tf.GatherV2, g.Weights(5, 8), ids, 0), places)
		x = g.Op(tf.AddV2, x, g.attention(x, false))
		x = g.Op(tf.Sub, x, g.Op(tf.Mean, x, []int{2}, ir.Attrs{"keep_dims": true}))
		return passtest.Values{x, g.Op(tf.Mean, g.dense(g.dense(x, 8, 70), 70, 3), []int{1})}
	},
	"causal attention, last token": func(g *dynamic) passtest.Values {
		x := g.attention(g.in(3, length, 8), true)
		last := ir.Attrs{"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
		return passtest.Values{g.slice(x, []int{0, -1}, []int{0, 0}, []int{1, 1}, last)}
	},
	"first token": func(g *dynamic) passtest.Values {
		x := g.attention(g.in(batch, length, 8), false)
		return passtest.Values{g.Op(tf.Slice, x, []int{0, 0, 0}, []int{-1, 1, -1})}
	},
	"reductions": func(g *dynamic) (results passtest.Values) {
		x := g.Op(tf.Tanh, g.in(batch, length, 3))
		for _, def := range []*ir.Def{tf.Sum, tf.Max, tf.Min, tf.Prod, tf.Mean, tf.EuclideanNorm} {
			results = append(results, g.Op(def, x, []int{1}), g.Op(def, x, []int{0, 1}, ir.Attrs{"keep_dims": true}))
		}
		positive := g.Op(tf.Greater, x, -0.9)
		return append(results, g.Op(tf.All, positive, []int{1}), g.Op(tf.Any, positive, []int{0}))
	},
	"rows": func(g *dynamic) passtest.Values {
		x := g.in(batch, length)
		backwards := ir.Attrs{"reverse": true, "exclusive": true}
		return passtest.Values{
			g.Op(tf.Softmax, x), g.Op(tf.LogSoftmax, x), g.Op(tf.Sum, g.Op(tf.Sin, x), []int{1}),
			g.Op(tf.Cumsum, x, 1), g.Op(tf.Cumsum, x, 1, backwards), g.Op(tf.ReverseV2, x, []int{1}),
		}
	},
	"best": func(g *dynamic) passtest.Values {
		x := g.in(batch, length)
		x = g.Op(tf.SelectV2, g.Op(tf.Less, x, 0.0), math.Inf(-1), x)
		x = g.Op(tf.SelectV2, g.Op(tf.Greater, x, 1.0), math.Copysign(math.NaN(), -1), x)
		top := g.Ops(tf.TopKV2, x, g.Op(tf.Minimum, g.dim(x, 1), 5))
		return append(top, g.Op(tf.ArgMax, x, 1), g.Op(tf.ArgMin, x, 1))
	},
	"products over a live axis": func(g *dynamic) passtest.Values {
		x, y := g.in(length, 5), g.in(length, batch)
		whole := func(v *ir.Value) *ir.Value { return g.Op(tf.Cast, g.Op(tf.Mul, v, 50.0), ir.I32) }
		flipped := ir.Attrs{"transpose_a": true}
		return passtest.Values{g.Op(tf.MatMul, x, y, flipped), g.Op(tf.MatMul, whole(x), whole(y), flipped)}
	},
	"text convolution": func(g *dynamic) passtest.Values {
		x := g.Op(tf.ExpandDims, g.in(batch, length, 5), 1)
		x = g.Op(tf.Relu, g.Op(tf.Conv2D, x, g.Weights(1, 3, 5, 18), passtest.Window("SAME", 1, 1)))
		x = g.Op(tf.Conv2D, x, g.Weights(1, 2, 18, 4), passtest.Window("VALID", 1, 2))
		return passtest.Values{g.Op(tf.Max, g.Op(tf.Squeeze, x, ir.Attrs{"squeeze_dims": ir.ListOf(1)}), []int{1})}
	},
	"images of any size": func(g *dynamic) passtest.Values {
		x := g.Op(tf.Conv2D, g.in(2, batch, length, 3), g.Weights(3, 3, 3, 17), passtest.Window("SAME", 1, 2))
		x = g.Op(tf.DepthwiseConv2dNative, x, g.Weights(3, 3, 17, 1), passtest.Window("SAME", 1, 1))
		return passtest.Values{g.Op(tf.MaxPool, x, pool("SAME", 2, 2)), g.Op(tf.AvgPool, x, pool("VALID", 2, 1))}
	},
	"a batch in strips": func(g *dynamic) passtest.Values {
		x := g.Op(tf.Conv2D, g.in(length, 6, 6, 2), g.Weights(1, 1, 2, 32), passtest.Window("SAME", 1, 1))
		x = g.Op(tf.DepthwiseConv2dNative, x, g.Weights(3, 3, 32, 1), passtest.Window("SAME", 1, 1))
		x = g.Op(tf.Conv2D, g.Op(tf.Relu, x), g.Weights(1, 1, 32, 2), passtest.Window("SAME", 1, 1))
		return passtest.Values{g.Op(tf.Reshape, x, []int{-1, 72}), g.Op(tf.ResizeBilinear, x, []int{3, 4})}
	},
	"slices": func(g *dynamic) passtest.Values {
		x := g.Op(tf.Exp, g.in(batch, length, 4))
		whole := ir.Attrs{"begin_mask": 1, "end_mask": 1}
		return passtest.Values{
			g.slice(x, []int{0, 1}, []int{0, -1}, []int{1, 2}, whole),
			g.slice(x, []int{0, -3}, []int{0, 1 << 30}, []int{1, 1}, whole),
			g.slice(x, []int{0, 20}, []int{0, 2}, []int{-1, -3}, whole),
			g.slice(x, []int{0, 0, 1}, []int{0, 0, 2}, []int{1, 1, 1},
				ir.Attrs{"ellipsis_mask": 1, "new_axis_mask": 2, "shrink_axis_mask": 4}),
			g.Ops(tf.Split, 2, x, ir.Attrs{"num_split": 2})[1],
		}
	},
	"joins and pads": func(g *dynamic) passtest.Values {
		x, y := g.Op(tf.Neg, g.in(2, length, 3)), g.in(2, batch, 3)
		joined := g.Op(tf.ConcatV2, x, g.Weights(2, 1, 3), y, 1)
		toEighty := g.Op(tf.Reshape, g.Op(tf.Pack, 0, 0, 0, g.Op(tf.Sub, 80, g.dim(x, 1)), 0, 0), []int{3, 2})
		return passtest.Values{
			joined, g.Op(tf.Sum, joined, []int{1}), g.Op(tf.ConcatV2, g.Weights(2, 1, 3), x, 1), g.Op(tf.Pack, x, x),
			g.Op(tf.PadV2, x, g.Ints([]int{0, 1, 2, 3, 0, 0}, 3, 2), 7.0), g.Op(tf.Pad, x, toEighty),
		}
	},
	"reshapes that move the padding": func(g *dynamic) passtest.Values {
		x := g.Op(tf.Neg, g.in(batch, length, 6))
		return passtest.Values{
			g.Op(tf.Reshape, x, []int{-1}), g.Op(tf.Sum, g.Op(tf.Reshape, x, []int{-1, 6}), []int{0}),
			g.Op(tf.Reshape, x, g.Op(tf.Pack, g.dim(x, 1), 3, g.dim(x, 0), 2)),
			g.Op(tf.Reshape, x, g.Op(tf.Pack, g.dim(x, 0), -1, 2)),
		}
	},
	"indices": func(g *dynamic) passtest.Values {
		x, ids := g.Op(tf.Neg, g.in(length, 3)), g.ids(batch)
		return passtest.Values{
			g.Op(tf.GatherV2, x, ids, 0), g.Op(tf.GatherNd, x, g.Op(tf.ExpandDims, ids, 1)),
			g.Op(tf.OneHot, ids, g.dim(x, 0), 1.0, 0.0), g.Op(tf.FloorDiv, 100, ids),
			g.Op(tf.UnsortedSegmentSum, g.in(batch, 2), ids, g.dim(x, 0)),
		}
	},
	"sizes as values": func(g *dynamic) passtest.Values {
		x := g.in(batch, length)
		count := g.Op(tf.Cast, g.dim(x, 1), ir.F32)
		return passtest.Values{
			g.Op(tf.Shape, x), g.Op(tf.RealDiv, g.Op(tf.Range, 0.0, count, 1.0), count),
			g.Op(tf.Range, g.dim(x, 1), 0, -2), g.Op(tf.Tile, g.Weights(1, 2), g.Op(tf.Shape, x)),
			g.Op(tf.BroadcastTo, g.Op(tf.Sum, x, []int{0}), g.Op(tf.Shape, x)),
			g.Op(tf.CheckNumerics, x, ir.Attrs{"message": "x"}),
		}
	},
}
