package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// lowerRank does an op whose rank is past its kernel's limit on tensors with fewer axes.
func lowerRank(b builder, op *ir.Op) []*ir.Value {
	var y *ir.Value
	switch {
	case op.Has(ir.Elementwise):
		y = onVectors(b, op)
	case op.Is(tf.Transpose):
		y = transposeInSteps(b, op)
	case op.Is(tf.Pad, tf.PadV2):
		y = padInSteps(b, op)
	case op.Is(tf.StridedSlice):
		y = sliceInSteps(b, op)
	case op.Is(tf.Slice):
		y = boxInSteps(b, op)
	case op.Is(tf.BatchMatMulV2):
		y = oneBatchAxis(b, op)
	case op.Is(tf.Softmax):
		y = softmaxOfRows(b, op)
	case op.Is(tf.Sum, tf.Mean):
		y = reduceInSteps(b, op)
	case op.Is(tf.ConcatV2):
		y = concatOnAxis(b, op)
	case op.Is(tf.Split):
		return splitOnAxis(b, op)
	}
	only(y != nil)
	return []*ir.Value{y}
}

func onVectors(b builder, op *ir.Op) *ir.Value {
	operands, shape := b.broadcastAll(op)
	for i, x := range operands {
		if operands[i] = op.In(i); op.In(i).Type().Count() != 1 {
			operands[i] = x
		}
		operands[i] = b.reshapeTo(operands[i], -1)
	}
	return b.op(tf.Reshape, b.MakeTyped(op.Def, ir.Unranked(op.Out(0).Elem()), op.Attrs, operands...), shape)
}

// onAxis applies change to x as a tensor of rank 3, whose middle axis is x's axis.
func (b builder) onAxis(x *ir.Value, axis int, change func(*ir.Value) *ir.Value) *ir.Value {
	sizes := b.dims(x)
	return b.unfolded(change(b.folded(x, sizes, axis)), sizes, axis)
}

// folded gives x, which has these sizes, one axis before an axis and one after it.
func (b builder) folded(x *ir.Value, sizes []size, axis int) *ir.Value {
	return b.reshape(x, b.product(sizes[:axis]...), sizes[axis], b.product(sizes[axis+1:]...))
}

// unfolded undoes folded, but for the size of the middle axis.
func (b builder) unfolded(y *ir.Value, sizes []size, axis int) *ir.Value {
	sizes = slices.Clone(sizes)
	sizes[axis] = b.dim(y, 1)
	return b.reshape(y, sizes...)
}

func concatOnAxis(b builder, op *ir.Op) *ir.Value {
	axis := ir.Axis(constantInts(op.In(-1))[0], rankOf(op.In(0)))
	var parts []*ir.Value
	for _, x := range op.Operands()[:len(op.Operands())-1] {
		parts = append(parts, b.folded(x, b.dims(x), axis))
	}
	return b.unfolded(b.concat(1, parts...), b.dims(op.In(0)), axis)
}

func splitOnAxis(b builder, op *ir.Op) (parts []*ir.Value) {
	x := op.In(1)
	axis, sizes := ir.Axis(constantInts(op.In(0))[0], rankOf(x)), b.dims(x)
	for _, part := range b.ops(tf.Split, op.Attrs, b.index(1), b.folded(x, sizes, axis)) {
		parts = append(parts, b.unfolded(part, sizes, axis))
	}
	return parts
}

func softmaxOfRows(b builder, op *ir.Op) *ir.Value {
	sizes := b.dims(op.In(0))
	last := len(sizes) - 1
	rows := b.reshape(op.In(0), b.product(sizes[:last]...), sizes[last])
	return b.reshape(b.op(tf.Softmax, rows), sizes...)
}

func reduceInSteps(b builder, op *ir.Op) *ir.Value {
	x, axes := op.In(0), constantInts(op.In(1))
	var kept []int
	for axis := range rankOf(x) {
		reduced := slices.Contains(axes, axis) || slices.Contains(axes, axis-x.Rank())
		if reduced {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value { return b.reduce(op.Def, x, true, 1) })
		}
		if !reduced || op.Bool("keep_dims") {
			kept = append(kept, axis)
		}
	}
	return b.reshape(x, dense.Pick(b.dims(x), kept)...)
}

// transposeInSteps brings each run of axes to its place by swapping two groups of them.
func transposeInSteps(b builder, op *ir.Op) *ir.Value {
	x, permutation := op.In(0), tf.Permutation(constantInts(op.In(1)))
	sizes, order := b.dims(x), dense.Iota(len(permutation))
	for place := range permutation {
		from := slices.Index(order, permutation[place])
		if from == place {
			continue
		}
		to := from + 1
		for to < len(order) && order[to] == permutation[place+to-from] {
			to++
		}
		group := func(first, end int) size { return b.product(dense.Pick(sizes, order[first:end])...) }
		x = b.transpose(b.reshape(x, group(0, place), group(place, from), group(from, to), group(to, len(order))), 0, 2, 1, 3)
		order = slices.Concat(order[:place], order[from:to], order[place:from], order[to:])
	}
	return b.reshape(x, dense.Pick(sizes, permutation)...)
}

func padInSteps(b builder, op *ir.Op) *ir.Value {
	x, fill := op.In(0), (*ir.Value)(nil)
	if op.Is(tf.PadV2) {
		fill = op.In(2)
	}
	low, high := tf.Pairs(constantInts(op.In(1)))
	for axis := range low {
		if low[axis]+high[axis] > 0 {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value { return b.padAxis(x, 1, low[axis], high[axis], fill) })
		}
	}
	return x
}

func boxInSteps(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	for axis := range rankOf(x) {
		middle := func(v *ir.Value, outer int) *ir.Value {
			return b.padAxis(b.slice(b.int32(v), 0, axis, axis+1, 1), 0, 1, 1, b.index(outer))
		}
		if x.Dim(axis) < 0 || x.Dim(axis) != op.Out(0).Dim(axis) {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value {
				return b.MakeTyped(tf.Slice, x.Type().WithShape(x.Dim(0), op.Out(0).Dim(axis), x.Dim(2)), nil, x, middle(op.In(1), 0), middle(op.In(2), -1))
			})
		}
	}
	return x
}

func sliceInSteps(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	slicing, ok := tf.SlicingOf(op, x.Shape())
	known(ok)
	var kept []int
	for axis, taken := range slicing.Axes {
		if !taken.Shrink {
			kept = append(kept, axis)
		}
		if taken.Item < 0 || taken.Start == 0 && taken.Stride == 1 && taken.Count >= 0 && taken.Count == x.Dim(axis) {
			continue
		}
		x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value {
			y := b.sliceItems(op, x, []int{-1, taken.Item})
			if taken.Shrink {
				return b.expand(y, 1)
			}
			return y
		})
	}
	return b.reshape(x, dense.Pick(b.dims(x), kept)...)
}

func oneBatchAxis(b builder, op *ir.Op) *ir.Value {
	batch := make([]size, rankOf(op.Out(0))-2)
	for axis := range batch {
		batch[axis] = b.fixed(1)
		for _, x := range op.Operands() {
			if own := axis - len(batch) + rankOf(x) - 2; own >= 0 {
				batch[axis] = b.broadcastSize(batch[axis], b.dim(x, own))
			}
		}
	}
	matrix := func(x *ir.Value) []size { return b.dims(x)[x.Rank()-2:] }
	flat := func(x *ir.Value) *ir.Value {
		if x.Rank() == 2 {
			return x
		}
		whole := b.op(tf.BroadcastTo, x, b.vector(slices.Concat(batch, matrix(x))...))
		return b.reshape(whole, append([]size{b.product(batch...)}, matrix(x)...)...)
	}
	y := b.op(op.Def, op.Attrs, flat(op.In(0)), flat(op.In(1)))
	return b.reshape(y, slices.Concat(batch, matrix(y))...)
}
