package tfliteops

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that group or select rows, said with the unsorted segment reductions and WHERE.

func init() {
	alternative(one(sortedSegments), tf.SegmentSum, tf.SegmentMean, tf.SegmentProd, tf.SegmentMax, tf.SegmentMin,
		tf.SparseSegmentSum, tf.SparseSegmentMean, tf.SparseSegmentSqrtN,
		tf.SparseSegmentSumWithNumSegments, tf.SparseSegmentMeanWithNumSegments, tf.SparseSegmentSqrtNWithNumSegments)
	alternative(one(bincount), tf.Bincount, tf.DenseBincount)
	alternative(partition, tf.DynamicPartition)
	alternative(one(stitch), tf.DynamicStitch, tf.ParallelDynamicStitch)
	alternative(func(b builder, op *ir.Op) []*ir.Value {
		found := b.Create(ir.State{Def: tf.Unique, Operands: op.Operands(), Results: ir.Types(op.Results()[:2])}).Results()
		return append(found, b.cast(b.counts(found[1], b.dim(found[0], 0).value()), op.Out(2).Elem()))
	}, tf.UniqueWithCounts)
}

// counts returns how often each id occurs.
func (b builder) counts(ids, segments *ir.Value) *ir.Value {
	return b.op(tf.UnsortedSegmentSum, b.op(tf.OnesLike, b.int32(ids)), ids, segments)
}

// pastGreatest returns one more than the greatest of a vector of ids, or 0 if there are none.
func (b builder) pastGreatest(ids *ir.Value) *ir.Value {
	return b.add(b.reduce(tf.Max, b.concat(0, ids, b.ints(-1)), false, 0), 1)
}

func sortedSegments(b builder, op *ir.Op) *ir.Value {
	data, ids := op.In(0), b.int32(op.Port("segment_ids")[0])
	if tf.HasOperand(op, "indices") {
		data = b.gather(data, op.In(1), 0)
	}
	segments := b.pastGreatest(ids)
	if tf.HasOperand(op, "num_segments") {
		segments = b.int32(op.In(-1))
	}
	counts := b.along(b.counts(ids, segments), 0, rankOf(data))
	divisor := b.cast(b.op(tf.Maximum, counts, 1), data.Elem())
	reduced := func(def *ir.Def) *ir.Value { return b.op(def, data, ids, segments) }
	_, kind, _ := strings.Cut(strings.TrimSuffix(op.Name(), "WithNumSegments"), "Segment")
	switch kind {
	case "Mean":
		return b.div(reduced(tf.UnsortedSegmentSum), divisor)
	case "SqrtN":
		return b.div(reduced(tf.UnsortedSegmentSum), b.op(tf.Sqrt, divisor))
	case "Max", "Min":
		return b.choose(b.op(tf.Greater, counts, 0), reduced(ir.Lookup("tf.UnsortedSegment"+kind)), 0)
	}
	return reduced(ir.Lookup("tf.UnsortedSegment" + kind))
}

func bincount(b builder, op *ir.Op) *ir.Value {
	values, bins, weights := b.int32(op.In(0)), b.computed(op.In(1)), op.In(2)
	known(weights.Type().Count() >= 0)
	ids, shape := values, []size{bins}
	if op.Is(tf.DenseBincount) && rankOf(values) == 2 {
		shape = []size{b.dim(values, 0), bins}
		ids = b.add(ids, b.expand(b.mul(b.iota(shape[0]), bins.value()), 1))
	}
	ids = b.reshapeTo(b.choose(b.op(tf.Less, values, bins.value()), ids, -1), -1)
	segments := b.product(shape...).value()
	counts := b.counts(ids, segments)
	switch {
	case op.Attr("binary_output") == true:
		counts = b.op(tf.Minimum, counts, 1)
	case weights.Type().Count() > 0:
		counts = b.op(tf.UnsortedSegmentSum, b.reshapeTo(weights, -1), ids, segments)
	}
	return b.reshape(b.cast(counts, weights.Elem()), shape...)
}

// rows merges the first axes of x into one.
func (b builder) rows(x *ir.Value, merged int) *ir.Value {
	sizes := b.dims(x)
	return b.reshape(x, slices.Insert(slices.Clone(sizes[merged:]), 0, b.product(sizes[:merged]...))...)
}

func partition(b builder, op *ir.Op) (parts []*ir.Value) {
	rows, ids := b.rows(op.In(0), rankOf(op.In(1))), b.reshapeTo(op.In(1), -1)
	for i := range op.Results() {
		parts = append(parts, b.op(tf.GatherNd, rows, b.op(tf.Where, b.op(tf.Equal, ids, i))))
	}
	return parts
}

// stitch finds the last row that is meant for each place.
func stitch(b builder, op *ir.Op) *ir.Value {
	var ids, rows []*ir.Value
	for i, indices := range op.Port("indices") {
		ids, rows = append(ids, b.reshapeTo(indices, -1)), append(rows, b.rows(op.Port("data")[i], rankOf(indices)))
	}
	places := b.concat(0, ids...)
	last := b.op(tf.UnsortedSegmentMax, b.iota(b.dim(places, 0)), places, b.pastGreatest(places))
	return b.gather(b.concat(0, rows...), b.op(tf.Maximum, last, 0), 0)
}
