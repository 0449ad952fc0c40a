package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var scatterRules = rules{
	tf.TensorScatterAdd: byRows(func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		return e.add(rows, e.do(tf.UnsortedSegmentSum, updates, ids, e.dim(rows, 0)))
	}),
	tf.TensorScatterSub: byRows(func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		return e.sub(rows, e.do(tf.UnsortedSegmentSum, updates, ids, e.dim(rows, 0)))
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
		depth, sizes := static(indices, -1), e.dims(x)
		diag.Require(depth <= x.Rank(), "indices of %d coordinates do not fit %s", depth, x.Type().Describe())
		ids, width := e.reshapeTo(e.flatIndices(indices, x), -1), e.product(sizes[depth:]...)
		rows := e.reshape(x, e.product(sizes[:depth]...), width)
		return e.reshape(combine(e, rows, ids, e.reshape(e.in(2), e.dim(ids, 0), width)), sizes...)
	})
}

// together reduces each row with its updates.
func together(def *ir.Def) func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
	return func(e expansion, rows, ids, updates *ir.Value) *ir.Value {
		count := e.dim(rows, 0)
		return e.do(def, e.concat(0, rows, updates), e.concat(0, e.iota(count), ids), count)
	}
}

// replaceRows finds, among the rows followed by the updates, the last one for each place.
func replaceRows(e expansion, rows, ids, updates *ir.Value) *ir.Value {
	all, count := e.concat(0, rows, updates), e.dim(rows, 0)
	last := e.do(tf.UnsortedSegmentMax, e.iota(e.dim(all, 0)), e.concat(0, e.iota(count), ids), count)
	return e.gather(all, last, 0, 0)
}

func histogram(e expansion, values, bounds *ir.Value) *ir.Value {
	bins, values := e.ints(2)[0], e.reshapeTo(values, -1)
	diag.Require(bins > 0 && slices.Equal(bounds.Shape(), []int{2}), "a histogram needs bins, and a range of two values")
	low := e.at(bounds, 0, 0)
	width := e.div(e.cast(e.sub(e.at(bounds, 0, 1), low), ir.F64), bins)
	ids := e.cast(e.min(e.div(e.cast(e.sub(e.max(values, low), low), ir.F64), width), bins-1), ir.I32)
	return e.do(tf.UnsortedSegmentSum, e.cast(e.do(tf.OnesLike, ids), e.elem()), ids, e.size(bins))
}
