package state

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// UpdateKernel returns a kernel that overwrites a part of an op's first operand in place, or nil if the op has none.
func UpdateKernel(op *ir.Op) host.Kernel {
	if len(op.Operands()) == 0 || !op.In(0).Type().IsNumeric() || op.In(0).Type().DType() == 0 {
		return nil
	}
	switch op.Def {
	case tf.XlaDynamicUpdateSlice, stablehlo.DynamicUpdateSlice:
		return updateSlice
	case tf.TensorStridedSliceUpdate:
		return updateStridedSlice
	}
	combine := combinerOf(op.Def, op.In(0).Type().DType())
	if combine == nil {
		return nil
	}
	return func(c *host.Call) { scatter(c, combine) }
}

// combiner merges the elements of an update into those of a target.
type combiner func(target, update []byte)

func replace(target, update []byte) { copy(target, update) }

func combinerOf(def *ir.Def, dtype tensor.DType) combiner {
	if def == tf.TensorScatterUpdate {
		return replace
	}
	switch dtype {
	case tensor.Float32:
		return arithmetic[float32](def)
	case tensor.Float64:
		return arithmetic[float64](def)
	case tensor.Int32:
		return arithmetic[int32](def)
	case tensor.Int64:
		return arithmetic[int64](def)
	}
	return nil
}

func arithmetic[T float32 | float64 | int32 | int64](def *ir.Def) combiner {
	var apply func(x, y T) T
	switch def {
	case tf.TensorScatterAdd:
		apply = func(x, y T) T { return x + y }
	case tf.TensorScatterSub:
		apply = func(x, y T) T { return x - y }
	case tf.TensorScatterMin:
		apply = func(x, y T) T { return min(x, y) }
	case tf.TensorScatterMax:
		apply = func(x, y T) T { return max(x, y) }
	default:
		return nil
	}
	return func(target, update []byte) {
		elements := dense.View[T](target)
		for i, y := range dense.View[T](update) {
			elements[i] = apply(elements[i], y)
		}
	}
}

// writeRuns merges an update into the first operand. The update is a run of elements for each start, and a run whose
// start is negative is left out.
func writeRuns(c *host.Call, update *tensor.Tensor, starts []int, combine combiner) {
	x := c.In(0)
	if update.DType() != x.DType() {
		diag.Throwf("cannot write %v into a tensor of %v", update.DType(), x.DType())
	}
	if update.Len() == 0 {
		c.Return(x)
		return
	}
	source, size := update.Bytes(), x.DType().Size()
	length := len(source) / len(starts)
	c.Return(c.State.Edit(x, c.LastUse, len(starts), length, func(e host.Editor) {
		for i, start := range starts {
			if start >= 0 {
				combine(e.Span(start*size, length), source[i*length:][:length])
			}
		}
	}))
}

func scatter(c *host.Call, combine combiner) {
	x, indices, updates := c.In(0), c.In(1), c.In(2)
	if updates.Len() == 0 && indices.Len() == 0 {
		c.Return(x)
		return
	}
	diag.Require(indices.Rank() > 0, "the indices of a scatter cannot be a scalar")
	shape, batch, depth := x.Shape(), indices.Shape(), 1
	if indices.Rank() > 1 { // TensorFlow reads a vector as one coordinate for each update.
		batch, depth = batch[:len(batch)-1], batch[len(batch)-1]
	}
	if depth > len(shape) {
		diag.Throwf("indices of %d coordinates do not fit %v%v", depth, x.DType(), shape)
	}
	ir.SameShape(updates.Shape(), slices.Concat(batch, shape[depth:]))

	coordinates, strides := dense.Ints(indices), dense.Strides(shape)
	starts := make([]int, dense.Count(batch))
	for i := range starts {
		starts[i] = position(coordinates[i*depth:][:depth], shape, strides)
	}
	if slices.Contains(starts, outside) && !tf.IgnoresBadIndices(c.Op) {
		diag.Throwf("an index lies outside the shape %v", []int(shape))
	}
	writeRuns(c, updates, starts, combine)
}

const outside = -1

func position(index, shape, strides []int) (flat int) {
	for axis, coordinate := range index {
		if coordinate < 0 || coordinate >= shape[axis] {
			return outside
		}
		flat += coordinate * strides[axis]
	}
	return flat
}

// updateSlice clamps its starts, so that the update fits.
func updateSlice(c *host.Call) {
	x, update := c.In(0), c.In(1)
	var starts []int
	for i := 2; i < len(c.Inputs); i++ {
		starts = append(starts, saturatedInts(c.In(i))...)
	}
	if len(starts) != x.Rank() || update.Rank() != x.Rank() {
		diag.Throwf("an update of shape %v at %d indices does not fit the shape %v",
			update.Shape(), len(starts), x.Shape())
	}
	box := make([]tf.SliceAxis, x.Rank())
	for axis := range box {
		room := x.Dim(axis) - update.Dim(axis)
		if room < 0 {
			diag.Throwf("an update of shape %v does not fit the shape %v", update.Shape(), x.Shape())
		}
		box[axis] = tf.SliceAxis{Start: min(max(starts[axis], 0), room), Count: update.Dim(axis), Stride: 1}
	}
	writeRuns(c, update, runsOf(box, x.Shape()), replace)
}

// saturatedInts is dense.Ints, except that an unsigned number never wraps around.
func saturatedInts(t *tensor.Tensor) []int {
	if t.DType() != tensor.Uint64 {
		return dense.Ints(t)
	}
	return dense.Map(dense.Values[uint64](t), func(n uint64) int { return int(min(n, math.MaxInt)) })
}

func updateStridedSlice(c *host.Call) {
	shape, update := c.In(0).Shape(), c.In(4)
	slicing := tf.SlicingAt(c.Op, shape, c.Ints(1), c.Ints(2), c.Ints(3))
	if !slices.Equal(update.Shape(), slicing.Shape) {
		update = c.BroadcastTo(update, slicing.Shape)
	}
	writeRuns(c, update, runsOf(slicing.Axes, shape), replace)
}

// runsOf returns where each contiguous run of a box starts, in the order of the box's elements.
func runsOf(box []tf.SliceAxis, shape []int) []int {
	strides, first := dense.Strides(shape), 0
	for axis, a := range box {
		if a.Count == 0 {
			return nil
		}
		first += a.Start * strides[axis]
	}
	outer := len(box)
	for outer > 0 && (box[outer-1].Stride == 1 || box[outer-1].Count == 1) {
		outer--
		if box[outer].Count < shape[outer] {
			break
		}
	}
	counts, steps := make([]int, outer), make([]int, outer)
	for axis, a := range box[:outer] {
		counts[axis], steps[axis] = a.Count, a.Stride*strides[axis]
	}
	starts := make([]int, dense.Count(counts))
	for i := range starts {
		starts[i] = first + dense.Locate(i, counts, steps)
	}
	return starts
}
