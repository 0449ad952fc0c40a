package tostablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var createRules = rules{
	tf.Const:     one(func(l lowering) *ir.Value { return l.Constant(l.op.Out(0).Constant()) }),
	tf.Fill:      one(func(l lowering) *ir.Value { return l.BroadcastTo(l.scalar(1), l.shape()...) }),
	tf.Empty:     filled(0),
	tf.ZerosLike: filled(0),
	tf.OnesLike:  filled(1),
	tf.Range: one(func(l lowering) *ir.Value {
		return l.Add(l.scalar(0), l.Mul(l.Iota(l.typ(), 0), l.scalar(2)))
	}),
	tf.OneHot: one(oneHot),

	tf.Shape: shapes, tf.ShapeN: shapes,
	tf.Size:                  measuring(func(x *ir.Value) int { return x.Type().Count() }),
	tf.Rank:                  measuring((*ir.Value).Rank),
	tf.BroadcastArgs:         pairwise(broadcastArgs),
	tf.BroadcastGradientArgs: broadcastAxes,
	tf.ConcatOffset:          concatOffsets,
}

func filled(value float64) rule {
	return one(func(l lowering) *ir.Value { return l.Full(l.typ(), value) })
}

func oneHot(l lowering) *ir.Value {
	shape, indices := l.shape(), l.asIndex(l.in(0))
	axis := ir.Axis(l.op.Int("axis"), len(shape))
	hot := l.Eq(l.restored(indices, shape, axis), l.Iota(ir.Tensor(indices.Elem(), shape...), axis))
	return l.Select(hot, l.scalar(2), l.scalar(3))
}

func shapes(l lowering) []*ir.Value {
	return l.eachResult(func(i int, typ *ir.Type) *ir.Value { return l.Ints(typ.Elem(), l.in(i).Shape()...) })
}

func measuring(measure func(*ir.Value) int) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.ConstantOf(dense.FromNumbers(l.typ().DType(), []int{measure(x)}))
	})
}

func broadcastArgs(l lowering, x, y *ir.Value) *ir.Value {
	rank, one := max(x.Dim(0), y.Dim(0)), l.Scalar(x.Elem(), 1)
	x, y = l.Pad(x, one, []int{rank - x.Dim(0)}, nil, nil), l.Pad(y, one, []int{rank - y.Dim(0)}, nil, nil)
	l.Guard(l.Or(l.Eq(x, y), l.Or(l.Eq(x, one), l.Eq(y, one))), "the shapes do not broadcast")
	return l.Select(l.Eq(x, one), y, x)
}

func broadcastAxes(l lowering) []*ir.Value {
	axes, _ := tf.BroadcastAxes(l.ints(0), l.ints(1))
	return l.eachResult(func(i int, typ *ir.Type) *ir.Value { return l.Ints(typ.Elem(), axes[i]...) })
}

func concatOffsets(l lowering) []*ir.Value {
	offset := l.Full(l.typ(), 0)
	axis := ir.Axis(l.ints(0)[0], offset.Dim(0))
	joined := l.Eq(l.Iota(l.typ(), 0), l.Like(offset, float64(axis)))
	return l.eachResult(func(i int, _ *ir.Type) *ir.Value {
		start := offset
		offset = l.Select(joined, l.Add(offset, l.in(i+1)), offset)
		return start
	})
}
