package tostablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var scatterRules = rules{
	tf.ScatterNd: one(func(l lowering) *ir.Value { return l.scatterNd(l.Full(l.typ(), 0), l.in(0), l.in(1), hlo.Add) }),

	tf.TensorScatterUpdate: scattering(nil),
	tf.TensorScatterAdd:    scattering(hlo.Add), tf.TensorScatterSub: scattering(hlo.Sub),
	tf.TensorScatterMax: scattering(hlo.Max), tf.TensorScatterMin: scattering(hlo.Min),

	tf.UnsortedSegmentSum: segmenting(hlo.Add), tf.UnsortedSegmentProd: segmenting(hlo.Mul),
	tf.UnsortedSegmentMax: segmenting(hlo.Max), tf.UnsortedSegmentMin: segmenting(hlo.Min),

	tf.SparseToDense:     one(sparseToDense),
	tf.InvertPermutation: mapping(invertPermutation),
	tf.Bincount:          mapping(bincount),
	tf.DenseBincount:     mapping(bincount),
}

func scattering(combine *ir.Def) rule {
	return one(func(l lowering) *ir.Value { return l.scatterNd(l.in(0), l.in(1), l.in(2), combine) })
}

func (l lowering) scatterNd(x, indices, updates *ir.Value, combine *ir.Def) *ir.Value {
	if indices.Rank() == 1 {
		indices = l.Reshape(indices, indices.Dim(0), 1) // TensorFlow reads a vector as one coordinate for each update.
	}
	if updates.Type().Count() == 0 && indices.Type().Count() == 0 {
		return x
	}
	depth := indices.Dim(-1)
	diag.Require(depth <= x.Rank(), "indices of %d coordinates do not fit %s", depth, x.Type().Describe())
	ir.SameShape(updates.Shape(), append(indices.Shape()[:indices.Rank()-1], x.Shape()[depth:]...))
	indices = l.asIndex(indices)
	l.requireInShape(indices, x.Shape())
	return l.Scatter(x, indices, updates, leading(indices, x.Rank()), combine)
}

// scatterRows combines the slices of updates into the rows of x that indices name, if x has them.
func (l lowering) scatterRows(x, indices, updates *ir.Value, combine *ir.Def) *ir.Value {
	vectors := l.Reshape(l.asIndex(indices), append(indices.Shape(), 1)...)
	return l.Scatter(x, vectors, updates, leading(vectors, x.Rank()), combine)
}

func segmenting(combine *ir.Def) rule {
	return pairwise(func(l lowering, data, ids *ir.Value) *ir.Value {
		start := l.Identity(combine, data.Elem())
		if end := data.Elem().GreatestFinite(); end > 0 && combine == hlo.Max {
			start = l.Scalar(data.Elem(), -end)
		} else if end > 0 && combine == hlo.Min {
			start = l.Scalar(data.Elem(), end)
		}
		ids = l.asIndex(ids)
		l.Guard(l.Lt(ids, l.LikeInt(ids, int64(l.shape()[0]))), "a segment id is not below the number of segments")
		return l.scatterRows(l.BroadcastTo(start, l.shape()...), ids, data, combine)
	})
}

func sparseToDense(l lowering) *ir.Value {
	shape, indices := l.shape(), l.asIndex(l.in(0))
	count := append(indices.Shape(), 1)[0]
	indices = l.Reshape(indices, count, len(shape))
	l.requireInShape(indices, shape)
	if l.op.Bool("validate_indices") && count > 1 {
		flat := l.Reduce(hlo.Add, l.Mul(l.Convert(indices, ir.I64), l.Ints(ir.I64, dense.Strides(shape)...)), 1)
		increasing := l.Lt(l.SliceAxis(flat, 0, 0, count-1), l.SliceAxis(flat, 0, 1, count))
		l.Guard(increasing, "the indices are repeated or out of order")
	}
	background := l.BroadcastTo(l.scalar(3), shape...)
	return l.Scatter(background, indices, l.BroadcastTo(l.in(2), count), leading(indices, len(shape)), nil)
}

func invertPermutation(l lowering, x *ir.Value) *ir.Value {
	inverse := l.scatterRows(l.Like(x, -1), x, l.Iota(x.Type(), 0), nil)
	l.Guard(l.Ge(inverse, l.Like(x, 0)), "the vector is not a permutation")
	return inverse
}

func bincount(l lowering, values *ir.Value) *ir.Value {
	weights, combine := l.in(2), hlo.Add
	binary := l.op.Attr("binary_output") == true
	if binary {
		combine = nil
	}
	if binary || weights.Type().Count() == 0 {
		weights = l.Full(values.Type().WithElem(l.elem()), 1)
	}
	ir.SameShape(weights.Shape(), values.Shape())
	l.Guard(l.Ge(values, l.Like(values, 0)), "a value to count is negative")
	indexing := hlo.Indexing{Collapsed: []int{0}, IndexMap: []int{0}, IndexVector: values.Rank()}
	if l.typ().Rank() == 2 {
		indexing = hlo.Indexing{
			Collapsed: []int{1}, IndexMap: []int{1}, IndexVector: 2,
			OperandBatching: []int{0}, IndicesBatching: []int{0},
		}
	}
	return l.Scatter(l.Full(l.typ(), 0), values, weights, indexing, combine)
}
