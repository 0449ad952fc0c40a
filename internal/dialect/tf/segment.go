package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Reductions of the rows that share a segment id.
var (
	UnsortedSegmentSum  = unsortedSegment("UnsortedSegmentSum", "The sum of each segment.")
	UnsortedSegmentProd = unsortedSegment("UnsortedSegmentProd", "The product of each segment.")
	UnsortedSegmentMax  = unsortedSegment("UnsortedSegmentMax",
		"The maximum of each segment, or the lowest finite value.")
	UnsortedSegmentMin = unsortedSegment("UnsortedSegmentMin",
		"The minimum of each segment, or the highest finite value.")
	SegmentSumV2  = unsortedSegment("SegmentSumV2", "The sum of each segment.")
	SegmentProdV2 = unsortedSegment("SegmentProdV2", "The product of each segment.")
	SegmentMaxV2  = unsortedSegment("SegmentMaxV2", "The maximum of each segment, or the lowest finite value.")
	SegmentMinV2  = unsortedSegment("SegmentMinV2", "The minimum of each segment, or the highest finite value.")

	SegmentSum  = sortedSegment("SegmentSum", "", "The sum of each segment, by sorted ids.")
	SegmentMean = sortedSegment("SegmentMean", "", "The mean of each segment, by sorted ids; 0 for an empty one.")
	SegmentProd = sortedSegment("SegmentProd", "", "The product of each segment, by sorted ids.")
	SegmentMax  = sortedSegment("SegmentMax", "", "The maximum of each segment, by sorted ids; 0 for an empty one.")
	SegmentMin  = sortedSegment("SegmentMin", "", "The minimum of each segment, by sorted ids; 0 for an empty one.")

	SparseSegmentSum = sortedSegment("SparseSegmentSum", "indices: Tidx, ",
		"SegmentSum of the rows that indices pick.")
	SparseSegmentMean = sortedSegment("SparseSegmentMean", "indices: Tidx, ",
		"SegmentMean of the rows that indices pick.")
	SparseSegmentSqrtN = sortedSegment("SparseSegmentSqrtN", "indices: Tidx, ",
		"SparseSegmentSum, over the root of each segment's size.")

	SparseSegmentSumWithNumSegments   = countedSegment("SparseSegmentSum")
	SparseSegmentMeanWithNumSegments  = countedSegment("SparseSegmentMean")
	SparseSegmentSqrtNWithNumSegments = countedSegment("SparseSegmentSqrtN")
)

// Counts of integers, or sums of their weights if there are any. Those at or above size are dropped.
var (
	Bincount = pure(ir.Def{
		Name:   "Bincount",
		Doc:    "How often each integer occurs.",
		Ports:  "arr: int32, size: int32, weights: T -> bins: T",
		Static: []string{"size"},
		Infer:  func(c *ir.Inference) { c.Set(0, sizeIn(c, 1)) },
	})
	DenseBincount = pure(ir.Def{
		Name:   "DenseBincount",
		Doc:    "Bincount of a vector, or of each row of a matrix.",
		Ports:  "input: Tidx, size: Tidx, weights: T -> output: T",
		Attrs:  bincountAttrs,
		Static: []string{"size"},
		Infer: withShape(func(c *ir.Inference, shape []int) {
			c.Set(0, append(shape[:max(len(shape)-1, 0)], sizeIn(c, 1))...)
		}),
	})
	SparseBincount = pureHost(ir.Def{
		Name:  "SparseBincount",
		Doc:   "DenseBincount of a sparse tensor.",
		Ports: "indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T -> output: T",
		Attrs: bincountAttrs,
		Infer: func(c *ir.Inference) {
			if rank := c.ShapeOfRank(2, 1)[0]; rank > 0 {
				c.Set(0, append(ir.DynamicShape(rank-1), sizeIn(c, 3))...)
			}
		},
	})
	RaggedBincount = pureHost(ir.Def{
		Name:  "RaggedBincount",
		Doc:   "Bincount of each row of a ragged matrix.",
		Ports: "splits: int64, values: Tidx, size: Tidx, weights: T -> output: T",
		Attrs: bincountAttrs,
		Infer: func(c *ir.Inference) { c.Set(0, difference(c.ShapeOfRank(0, 1)[0], 1), sizeIn(c, 2)) },
	})
	HistogramFixedWidth = pure(ir.Def{
		Name:   "HistogramFixedWidth",
		Doc:    "Counts of values in equal bins. The outer bins take what lies outside the range.",
		Ports:  "values: T, value_range: T, nbins: int32 -> out: dtype",
		Attrs:  ir.Attrs{"dtype": ir.I32},
		Static: []string{"nbins"},
		Infer:  func(c *ir.Inference) { c.Set(0, sizeIn(c, 2)) },
	})
)

var bincountAttrs = ir.Attrs{"binary_output": false}

func unsortedSegment(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc + " Rows with a negative id are dropped.",
		Ports:  "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T",
		Static: []string{"num_segments"},
		Infer:  withShape(inferSegments),
	})
}

func inferSegments(c *ir.Inference, shape []int) {
	if ids, ranked := c.Shape(1); ranked {
		requireRank(c, shape, len(ids))
		ir.SameShape(shape[:len(ids)], ids)
		c.Set(0, slices.Insert(shape[len(ids):], 0, sizeIn(c, 2))...)
	}
}

// withRows gives a result the shape of the first operand, with this many rows.
func withRows(c *ir.Inference, result, rows int) {
	if shape, ranked := c.Shape(0); ranked {
		requireRank(c, shape, 1)
		shape[0] = rows
		c.Set(result, shape...)
	}
}

func sortedSegment(name, indices, doc string) *ir.Def {
	return pureHost(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "data: T, " + indices + "segment_ids: Tsegmentids -> output: T",
		Infer: func(c *ir.Inference) { withRows(c, 0, ir.Dynamic) },
	})
}

func countedSegment(plain string) *ir.Def {
	return pureHost(ir.Def{
		Name:  plain + "WithNumSegments",
		Doc:   plain + " with a stated number of segments.",
		Ports: "data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: Tnumsegments -> output: T",
		Infer: func(c *ir.Inference) { withRows(c, 0, sizeIn(c, 3)) },
	})
}
