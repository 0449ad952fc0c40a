package tfliteops

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that group or select rows, lowered to the unsorted segment reductions and WHERE.

func init() {
	alternative(one(sortedSegments), tf.SegmentSum, tf.SegmentMean, tf.SegmentProd, tf.SegmentMax, tf.SegmentMin,
		tf.SparseSegmentSum, tf.SparseSegmentMean, tf.SparseSegmentSqrtN,
		tf.SparseSegmentSumWithNumSegments, tf.SparseSegmentMeanWithNumSegments, tf.SparseSegmentSqrtNWithNumSegments)
	alternative(one(bincount), tf.Bincount, tf.DenseBincount)
	alternative(partition, tf.DynamicPartition)
	alternative(one(stitch), tf.DynamicStitch, tf.ParallelDynamicStitch)
	alternative(func(b builder, op *ir.Op) []*ir.Value {
		types := ir.Types(op.Results()[:2])
		found := b.Create(ir.State{Def: tf.Unique, Operands: op.Operands(), Results: types}).Results()
		return append(found, b.Cast(b.counts(found[1], b.Dim(found[0], 0).Value()), op.Out(2).Elem()))
	}, tf.UniqueWithCounts)
}

// counts returns how often each id occurs.
func (b builder) counts(ids, segments *ir.Value) *ir.Value {
	return b.Op(tf.UnsortedSegmentSum, b.Op(tf.OnesLike, b.int32(ids)), ids, segments)
}

// pastGreatest returns one more than the greatest of a vector of ids, or 0 if there are none.
func (b builder) pastGreatest(ids *ir.Value) *ir.Value {
	return b.Add(b.Reduce(tf.Max, b.Concat(0, ids, b.Int32s(-1)), false, 0), 1)
}

func sortedSegments(b builder, op *ir.Op) *ir.Value {
	data, ids := op.In(0), b.int32(op.Port("segment_ids")[0])
	if tf.HasOperand(op, "indices") {
		data = b.Gather(data, op.In(1), 0)
	}
	segments := b.pastGreatest(ids)
	if tf.HasOperand(op, "num_segments") {
		segments = b.int32(op.In(-1))
	}
	counts := b.Along(b.counts(ids, segments), 0, tfbuild.Rank(data))
	divisor := b.Cast(b.Max(counts, 1), data.Elem())
	reduced := func(def *ir.Def) *ir.Value { return b.Op(def, data, ids, segments) }
	_, kind, _ := strings.Cut(strings.TrimSuffix(op.Name(), "WithNumSegments"), "Segment")
	switch kind {
	case "Mean":
		return b.Div(reduced(tf.UnsortedSegmentSum), divisor)
	case "SqrtN":
		return b.Div(reduced(tf.UnsortedSegmentSum), b.Sqrt(divisor))
	case "Max", "Min":
		return b.Select(b.Op(tf.Greater, counts, 0), reduced(ir.Lookup("tf.UnsortedSegment"+kind)), 0)
	}
	return reduced(ir.Lookup("tf.UnsortedSegment" + kind))
}

func bincount(b builder, op *ir.Op) *ir.Value {
	values, bins, weights := b.int32(op.In(0)), b.computed(op.In(1)), op.In(2)
	known(weights.Type().Count() >= 0)
	ids, shape := values, []tfbuild.Size{bins}
	if op.Is(tf.DenseBincount) && tfbuild.Rank(values) == 2 {
		shape = []tfbuild.Size{b.Dim(values, 0), bins}
		ids = b.Add(ids, b.ExpandDims(b.Mul(b.Iota(shape[0]), bins.Value()), 1))
	}
	ids = b.ReshapeTo(b.Select(b.Less(values, bins.Value()), ids, -1), -1)
	segments := b.Product(shape...).Value()
	counts := b.counts(ids, segments)
	switch {
	case op.Attr("binary_output") == true:
		counts = b.Min(counts, 1)
	case weights.Type().Count() > 0:
		counts = b.Op(tf.UnsortedSegmentSum, b.ReshapeTo(weights, -1), ids, segments)
	}
	return b.Reshape(b.Cast(counts, weights.Elem()), shape...)
}

// rows merges the first axes of x into one.
func (b builder) rows(x *ir.Value, merged int) *ir.Value {
	sizes := b.Dims(x)
	return b.Reshape(x, slices.Insert(slices.Clone(sizes[merged:]), 0, b.Product(sizes[:merged]...))...)
}

func partition(b builder, op *ir.Op) (pieces []*ir.Value) {
	rows, ids := b.rows(op.In(0), tfbuild.Rank(op.In(1))), b.ReshapeTo(op.In(1), -1)
	for i := range op.Results() {
		pieces = append(pieces, b.Op(tf.GatherNd, rows, b.Op(tf.Where, b.Equal(ids, i))))
	}
	return pieces
}

// stitch finds the last row that is meant for each place.
func stitch(b builder, op *ir.Op) *ir.Value {
	var ids, rows []*ir.Value
	for i, indices := range op.Port("indices") {
		ids = append(ids, b.ReshapeTo(indices, -1))
		rows = append(rows, b.rows(op.Port("data")[i], tfbuild.Rank(indices)))
	}
	places := b.Concat(0, ids...)
	last := b.Op(tf.UnsortedSegmentMax, b.Iota(b.Dim(places, 0)), places, b.pastGreatest(places))
	return b.Gather(b.Concat(0, rows...), b.Max(last, 0), 0)
}
