package sparse

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var segmentKernels = host.Table{
	host.Bind(summing.sorted, tf.SegmentSum, tf.SparseSegmentSum, tf.SparseSegmentSumWithNumSegments),
	host.Bind(folding{combine: hlo.Add, power: 1}.sorted,
		tf.SegmentMean, tf.SparseSegmentMean, tf.SparseSegmentMeanWithNumSegments),
	host.Bind(folding{combine: hlo.Add, power: 0.5}.sorted,
		tf.SparseSegmentSqrtN, tf.SparseSegmentSqrtNWithNumSegments),
	host.Bind(folding{combine: hlo.Mul, empty: 1}.sorted, tf.SegmentProd),
	host.Bind(maximizing.sorted, tf.SegmentMax),
	host.Bind(folding{combine: hlo.Min}.sorted, tf.SegmentMin),
	host.Bind(sparseBincount, tf.SparseBincount),
	host.Bind(raggedBincount, tf.RaggedBincount),
}

// folding is a way to make one row of the rows of a segment.
type folding struct {
	combine *ir.Def
	empty   float64 // What a segment with no rows gives.
	power   float64 // The result is divided by the number of rows to this power.
}

var (
	summing    = folding{combine: hlo.Add}
	maximizing = folding{combine: hlo.Max}
)

// apply returns a row for each segment. ids has the segment of each row of data.
func (f folding) apply(c *host.Call, b hlo.Builder, data *ir.Value, ids []int, segments int) *ir.Value {
	fits := data.Rank() > 0 && data.Dim(0) == len(ids)
	diag.Require(fits, "%d segment ids are given for data of shape %v", len(ids), data.Shape())
	sizes, divisors := make([]int, c.CheckCount(segments, "segments")), make([]float64, segments)
	for _, id := range host.CheckIndices(ids, segments, "segment id") {
		sizes[id]++
	}
	for id, size := range sizes {
		divisors[id] = math.Pow(float64(max(size, 1)), f.power)
	}
	shape, elem := slices.Replace(data.Shape(), 0, 1, segments), data.Elem()
	perSegment := func(t *tensor.Tensor) *ir.Value { return b.BroadcastInDim(b.ConstantOf(t), shape, 0) }
	hasRows := perSegment(host.IntVector(tensor.Bool, sizes))
	start := b.Select(hasRows, b.Identity(f.combine, elem), b.Scalar(elem, f.empty))
	byRow := hlo.Indexing{Window: dense.Iota(len(shape))[1:], Collapsed: []int{0}, IndexMap: []int{0}, IndexVector: 1}
	totals := b.Scatter(start, b.Ints(ir.I64, ids...), data, byRow, f.combine)
	if f.power == 0 {
		return totals
	}
	return b.Div(totals, perSegment(dense.FromNumbers(elem.DType(), divisors, segments)))
}

func (f folding) sorted(c *host.Call) {
	data, ids := c.In(0), dense.Ints(c.Port("segment_ids")[0])
	diag.Require(slices.IsSorted(ids), "the segment ids are not in order")
	if tf.HasOperand(c.Op, "indices") {
		data = c.TakeRows(data, host.CheckIndices(c.Ints(1), data.Dim(0), "index"))
	}
	segments := slices.Max(append(ids, -1)) + 1
	if tf.HasOperand(c.Op, "num_segments") {
		segments = c.Int(3)
	}
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value { return f.apply(c, b, b.ConstantOf(data), ids, segments) }))
}

// countInRows gives a table with a row for each group, and a column for each value below the op's size.
func countInRows(c *host.Call, groups []int, groupShape ...int) {
	values, size, weights := dense.Ints(c.Port("values")[0]), c.CheckCount(c.Int(-2), "bins"), c.In(-1)
	fold := summing
	if c.Op.Bool("binary_output") {
		fold = maximizing
	}
	if fold == maximizing || weights.Len() == 0 {
		weights = c.BroadcastTo(dense.FromNumbers(c.DType(0), []int{1}), []int{len(values)})
	}
	fits := len(groups) == len(values) && weights.Len() == len(values)
	diag.Require(fits, "there must be one row and one weight for each of %d values", len(values))
	var kept, bins []int
	for i, value := range host.CheckIndices(values, math.MaxInt, "value") {
		if value < size {
			kept, bins = append(kept, i), append(bins, groups[i]*size+value)
		}
	}
	shape := append(groupShape, size)
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
		terms := b.ConstantOf(c.TakeRows(weights, kept))
		return b.Reshape(fold.apply(c, b, terms, bins, ir.Product(shape...)), shape...)
	}))
}

func sparseBincount(c *host.Call) {
	s := sparseOperand(c, 0)
	diag.Require(len(s.Shape) == 1 || len(s.Shape) == 2, "cannot count in a tensor of shape %v", s.Shape)
	rows := dense.Iota(len(s.Shape) - 1)
	countInRows(c, s.positions(rows), dense.Pick(s.Shape, rows)...)
}

func raggedBincount(c *host.Call) {
	splits := RowSplits(c.In(0), c.In(1).Len())
	countInRows(c, RowIDs(splits), len(splits)-1)
}
