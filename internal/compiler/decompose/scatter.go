package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var scatterRules = rules{
	tf.TensorScatterAdd: byRows(func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		return e.Add(rows, e.Op(tf.UnsortedSegmentSum, updates, ids, e.Dim(rows, 0)))
	}),
	tf.TensorScatterSub: byRows(func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		return e.Sub(rows, e.Op(tf.UnsortedSegmentSum, updates, ids, e.Dim(rows, 0)))
	}),
	tf.TensorScatterMax:    byRows(together(tf.UnsortedSegmentMax)),
	tf.TensorScatterMin:    byRows(together(tf.UnsortedSegmentMin)),
	tf.TensorScatterUpdate: byRows(replaceRows),

	tf.HistogramFixedWidth: pairwise(histogram),
}

// byRows is the rule of a scatter that sees its tensor and its updates as matrices, with a row for each slice.
func byRows(combine func(e expansion, rows, ids, updates *ir.Value) *ir.Value) rule {
	return pairwise(func(e expansion, x, indices *ir.Value) *ir.Value {
		need(indices.Rank() > 1 && e.op.Str("bad_indices_policy") != "IGNORE")
		depth, sizes := static(indices, -1), e.Dims(x)
		diag.Require(depth <= x.Rank(), "indices of %d coordinates do not fit %s", depth, x.Type().Describe())
		ids, width := e.ReshapeTo(e.flatIndices(indices, x), -1), e.Product(sizes[depth:]...)
		rows := e.Reshape(x, e.Product(sizes[:depth]...), width)
		return e.Reshape(combine(e, rows, ids, e.Reshape(e.in(2), e.Dim(ids, 0), width)), sizes...)
	})
}

// together reduces each row with its updates.
func together(def *ir.Def) func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
	return func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		count := e.Dim(rows, 0)
		return e.Op(def, e.Concat(0, rows, updates), e.Concat(0, e.Iota(count), ids), count)
	}
}

// replaceRows finds, among the rows followed by the updates, the last one for each place.
func replaceRows(e expansion, rows, ids, updates *ir.Value) *ir.Value {
	all, count := e.Concat(0, rows, updates), e.Dim(rows, 0)
	last := e.Op(tf.UnsortedSegmentMax, e.Iota(e.Dim(all, 0)), e.Concat(0, e.Iota(count), ids), count)
	return e.Gather(all, last, 0)
}

func histogram(e expansion, values, bounds *ir.Value) *ir.Value {
	bins, values := e.ints(2)[0], e.ReshapeTo(values, -1)
	diag.Require(bins > 0 && slices.Equal(bounds.Shape(), []int{2}),
		"a histogram needs bins, and a range of two values")
	low := e.at(bounds, 0, 0)
	width := e.RealDiv(e.Cast(e.Sub(e.at(bounds, 0, 1), low), ir.F64), bins)
	ids := e.Cast(e.Min(e.RealDiv(e.Cast(e.Sub(e.Max(values, low), low), ir.F64), width), bins-1), ir.I32)
	return e.Op(tf.UnsortedSegmentSum, e.Cast(e.Op(tf.OnesLike, ids), e.elem()), ids, e.Int32(bins))
}
