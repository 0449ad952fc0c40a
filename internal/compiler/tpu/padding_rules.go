package tpu

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A paddingRule masks what an op must not see, and returns the padded axes of its result. It may replace the op.
type paddingRule func(p *padder, op *ir.Op) axes

var paddingRules = map[*ir.Def]paddingRule{
	tf.XlaSetDynamicDimensionSize: (*padder).bound, tf.Shape: (*padder).shape, tf.Size: (*padder).size,

	tf.Sum: reduction(hlo.Add), tf.Prod: reduction(hlo.Mul), tf.Max: reduction(hlo.Max), tf.Min: reduction(hlo.Min),
	tf.Any: reduction(hlo.Or), tf.All: reduction(hlo.And), tf.ArgMax: reduction(hlo.Max),
	tf.ArgMin: reduction(hlo.Min), tf.Mean: (*padder).mean,
	tf.Softmax: (*padder).softmax, tf.LogSoftmax: (*padder).softmax,

	tf.MatMul:        product("transpose_a", "transpose_b"),
	tf.BatchMatMul:   product("adj_x", "adj_y"),
	tf.BatchMatMulV2: product("adj_x", "adj_y"),
	tf.Conv2D:        batched, tf.DepthwiseConv2dNative: batched, tf.MaxPool: batched, tf.AvgPool: batched,

	tf.BiasAdd: like, tf.Cast: like, tf.ZerosLike: like, tf.OnesLike: like, tf.XlaSharding: like, tf.Identity: like,
	tf.Transpose: (*padder).transpose, tf.Reshape: (*padder).reshape,
	tf.ExpandDims: (*padder).expand, tf.GatherV2: (*padder).gather,
}

func (p *padder) bound(op *ir.Op) axes {
	stated, ok := op.In(1).Ints()
	diag.Require(ok && len(stated) == 1, "XlaSetDynamicDimensionSize needs a constant axis")
	// The same value may be read elsewhere at its full size, so the padded one is a copy.
	padded, sizes := p.Make(tf.Identity, nil, op.In(0)), axes{}
	maps.Copy(sizes, p.sizes[op.In(0)])
	sizes[ir.Axis(stated[0], padded.Rank())], p.sizes[padded] = op.In(2), sizes
	op.Replace(padded)
	return nil
}

func (p *padder) shape(op *ir.Op) axes {
	var sizes []*ir.Value
	for axis := range op.In(0).Rank() {
		sizes = append(sizes, p.trueSize(op.In(0), axis))
	}
	op.Replace(p.cast(p.Make(tf.Pack, nil, sizes...), op.Out(0).Elem()))
	return nil
}

func (p *padder) size(op *ir.Op) axes {
	op.Replace(p.trueCount(op.In(0), dense.Iota(op.In(0).Rank()), op.Out(0).Elem()))
	return nil
}

// like is the rule of ops that work on each element of their first operand, and on no other that is padded.
func like(p *padder, op *ir.Op) axes {
	if slices.ContainsFunc(op.Operands()[1:], p.isPadded) {
		refusePadding(op)
	}
	return p.sizes[op.In(0)]
}

func batched(p *padder, op *ir.Op) axes {
	if padded := like(p, op); len(padded) != 1 || padded[0] == nil {
		refusePadding(op)
	}
	return p.sizes[op.In(0)]
}

// elementwise relies on what XLA does: operands whose axes are both padded have the same true size.
func (p *padder) elementwise(op *ir.Op) axes {
	padded, rank := axes{}, 0
	for _, operand := range op.Operands() {
		rank = max(rank, operand.Rank())
	}
	for _, operand := range op.Operands() {
		for axis, size := range p.sizes[operand] {
			padded[axis+rank-operand.Rank()] = size
		}
	}
	return padded
}

func reducedAxes(op *ir.Op) []int { return tf.Axes(op.In(1).Constant().Ints(), op.In(0).Rank()) }

func reduction(combine *ir.Def) paddingRule {
	return func(p *padder, op *ir.Op) axes {
		x, reduced, left := op.In(0), reducedAxes(op), axes{}
		for position, axis := range hlo.OtherAxes(x.Rank(), slices.Compact(slices.Sorted(slices.Values(reduced)))) {
			if op.Attr("keep_dims") == true {
				position = axis
			}
			if size := p.sizes[x][axis]; size != nil {
				left[position] = size
			}
		}
		op.SetIn(0, p.masked(x, p.identity(combine, x), reduced...))
		return left
	}
}

func (p *padder) mean(op *ir.Op) axes {
	count := p.trueCount(op.In(0), reducedAxes(op), op.In(0).Elem())
	left := reduction(hlo.Add)(p, op)
	mean := p.Make(tf.Div, nil, p.Make(tf.Sum, op.Attrs, op.Operands()...), count)
	p.sizes[mean] = left
	op.Replace(mean)
	return nil
}

func (p *padder) softmax(op *ir.Op) axes {
	x := op.In(0)
	op.SetIn(0, p.masked(x, p.identity(hlo.Max, x), x.Rank()-1))
	return p.sizes[x]
}

// product zeroes both sides of the axis that it sums over, since padding may hold NaN.
func product(flipsLeft, flipsRight string) paddingRule {
	return func(p *padder, op *ir.Op) axes {
		padded, rank := axes{}, max(op.In(0).Rank(), op.In(1).Rank())
		operands, summed := slices.Clone(op.Operands()), make([]int, 2)
		var depth *ir.Value
		for side, x := range operands {
			if summed[side] = x.Rank() - 1; op.Bool([]string{flipsLeft, flipsRight}[side]) == (side == 0) {
				summed[side]--
			}
			for axis, size := range p.sizes[x] {
				switch {
				case axis == summed[side]:
					depth = size
				case axis >= x.Rank()-2:
					padded[rank-2+side] = size
				default:
					padded[axis+rank-x.Rank()] = size
				}
			}
		}
		for side, x := range operands {
			if depth != nil {
				view := p.Make(tf.Identity, nil, x)
				p.sizes[view] = axes{summed[side]: depth}
				op.SetIn(side, p.masked(view, p.identity(hlo.Add, x), summed[side]))
			}
		}
		return padded
	}
}

// moved returns the padded axes of x at their new places.
func (p *padder) moved(x *ir.Value, to func(axis int) int) axes {
	padded := axes{}
	for axis, size := range p.sizes[x] {
		padded[to(axis)] = size
	}
	return padded
}

func (p *padder) transpose(op *ir.Op) axes {
	order := tf.Axes(op.In(1).Constant().Ints(), op.In(0).Rank())
	return p.moved(op.In(0), func(axis int) int { return slices.Index(order, axis) })
}

func (p *padder) expand(op *ir.Op) axes {
	added := ir.Axis(op.In(1).Constant().Ints()[0], op.In(0).Rank()+1)
	return p.moved(op.In(0), func(axis int) int {
		if axis >= added {
			return axis + 1
		}
		return axis
	})
}

// reshape takes a padded first axis that stays first, as a batch does.
func (p *padder) reshape(op *ir.Op) axes {
	x, shape := op.In(0), op.Out(0).Shape()
	sizes := batched(p, op)
	if len(shape) == 0 || shape[0] >= 0 || ir.Product(shape[1:]...) != dense.Count(x.Shape()[1:]) {
		refusePadding(op)
	}
	shape[0] = x.Dim(0)
	op.SetIn(1, tf.Int32s(p.Builder, shape...))
	return sizes
}

// gather looks up padded indices, with 0 for the padding, which could otherwise be out of range.
func (p *padder) gather(op *ir.Op) axes {
	indices := op.In(1)
	axis, batch := tf.GatherAxes(op, op.In(2).Constant().Ints()[0])
	if p.isPadded(op.In(0)) || batch != 0 {
		refusePadding(op)
	}
	op.SetIn(1, p.masked(indices, p.identity(hlo.Add, indices), p.sizes[indices].sorted()...))
	return p.moved(indices, func(own int) int { return axis + own })
}
