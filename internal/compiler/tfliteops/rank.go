package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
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
		operands[i] = b.ReshapeTo(operands[i], -1)
	}
	return b.Op(tf.Reshape, b.MakeTyped(op.Def, ir.Unranked(op.Out(0).Elem()), op.Attrs, operands...), shape)
}

// onAxis applies change to x as a tensor of rank 3, whose middle axis is x's axis.
func (b builder) onAxis(x *ir.Value, axis int, change func(*ir.Value) *ir.Value) *ir.Value {
	sizes := b.Dims(x)
	return b.unfolded(change(b.folded(x, sizes, axis)), sizes, axis)
}

// folded gives x, which has these sizes, one axis before an axis and one after it.
func (b builder) folded(x *ir.Value, sizes []tfbuild.Size, axis int) *ir.Value {
	return b.Reshape(x, b.Product(sizes[:axis]...), sizes[axis], b.Product(sizes[axis+1:]...))
}

// unfolded undoes folded, but for the size of the middle axis.
func (b builder) unfolded(y *ir.Value, sizes []tfbuild.Size, axis int) *ir.Value {
	sizes = slices.Clone(sizes)
	sizes[axis] = b.Dim(y, 1)
	return b.Reshape(y, sizes...)
}

func concatOnAxis(b builder, op *ir.Op) *ir.Value {
	axis := ir.Axis(constantInts(op.In(-1))[0], tfbuild.Rank(op.In(0)))
	var pieces []*ir.Value
	for _, x := range op.Operands()[:len(op.Operands())-1] {
		pieces = append(pieces, b.folded(x, b.Dims(x), axis))
	}
	return b.unfolded(b.Concat(1, pieces...), b.Dims(op.In(0)), axis)
}

func splitOnAxis(b builder, op *ir.Op) (pieces []*ir.Value) {
	x := op.In(1)
	axis, sizes := ir.Axis(constantInts(op.In(0))[0], tfbuild.Rank(x)), b.Dims(x)
	for _, part := range b.Results(tf.Split, op.Attrs, b.Int32(1), b.folded(x, sizes, axis)) {
		pieces = append(pieces, b.unfolded(part, sizes, axis))
	}
	return pieces
}

func softmaxOfRows(b builder, op *ir.Op) *ir.Value {
	sizes := b.Dims(op.In(0))
	last := len(sizes) - 1
	rows := b.Reshape(op.In(0), b.Product(sizes[:last]...), sizes[last])
	return b.Reshape(b.Op(tf.Softmax, rows), sizes...)
}

func reduceInSteps(b builder, op *ir.Op) *ir.Value {
	x, axes := op.In(0), constantInts(op.In(1))
	var kept []int
	for axis := range tfbuild.Rank(x) {
		reduced := slices.Contains(axes, axis) || slices.Contains(axes, axis-x.Rank())
		if reduced {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value { return b.Reduce(op.Def, x, true, 1) })
		}
		if !reduced || op.Bool("keep_dims") {
			kept = append(kept, axis)
		}
	}
	return b.Reshape(x, dense.Pick(b.Dims(x), kept)...)
}

// transposeInSteps brings each run of axes to its place by swapping two groups of them.
func transposeInSteps(b builder, op *ir.Op) *ir.Value {
	x, permutation := op.In(0), tf.Permutation(constantInts(op.In(1)))
	sizes, order := b.Dims(x), dense.Iota(len(permutation))
	for place := range permutation {
		from := slices.Index(order, permutation[place])
		if from == place {
			continue
		}
		to := from + 1
		for to < len(order) && order[to] == permutation[place+to-from] {
			to++
		}
		group := func(first, end int) tfbuild.Size { return b.Product(dense.Pick(sizes, order[first:end])...) }
		grouped := b.Reshape(x, group(0, place), group(place, from), group(from, to), group(to, len(order)))
		x = b.Transpose(grouped, 0, 2, 1, 3)
		order = slices.Concat(order[:place], order[from:to], order[place:from], order[to:])
	}
	return b.Reshape(x, dense.Pick(sizes, permutation)...)
}

func padInSteps(b builder, op *ir.Op) *ir.Value {
	x, fill := op.In(0), (*ir.Value)(nil)
	if op.Is(tf.PadV2) {
		fill = op.In(2)
	}
	low, high := tf.Pairs(constantInts(op.In(1)))
	for axis := range low {
		if low[axis]+high[axis] > 0 {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value { return b.PadAxis(x, 1, low[axis], high[axis], fill) })
		}
	}
	return x
}

func boxInSteps(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	for axis := range tfbuild.Rank(x) {
		middle := func(v *ir.Value, outer int) *ir.Value {
			return b.PadAxis(b.Slice(b.int32(v), 0, axis, axis+1, 1), 0, 1, 1, b.Int32(outer))
		}
		if x.Dim(axis) < 0 || x.Dim(axis) != op.Out(0).Dim(axis) {
			x = b.onAxis(x, axis, func(x *ir.Value) *ir.Value {
				typ := x.Type().WithShape(x.Dim(0), op.Out(0).Dim(axis), x.Dim(2))
				return b.MakeTyped(tf.Slice, typ, nil, x, middle(op.In(1), 0), middle(op.In(2), -1))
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
				return b.ExpandDims(y, 1)
			}
			return y
		})
	}
	return b.Reshape(x, dense.Pick(b.Dims(x), kept)...)
}

func oneBatchAxis(b builder, op *ir.Op) *ir.Value {
	batch := make([]tfbuild.Size, tfbuild.Rank(op.Out(0))-2)
	for axis := range batch {
		batch[axis] = b.Fixed(1)
		for _, x := range op.Operands() {
			if own := axis - len(batch) + tfbuild.Rank(x) - 2; own >= 0 {
				batch[axis] = b.BroadcastSize(batch[axis], b.Dim(x, own))
			}
		}
	}
	matrix := func(x *ir.Value) []tfbuild.Size { return b.Dims(x)[x.Rank()-2:] }
	flat := func(x *ir.Value) *ir.Value {
		if x.Rank() == 2 {
			return x
		}
		whole := b.Op(tf.BroadcastTo, x, b.ShapeVector(slices.Concat(batch, matrix(x))...))
		return b.Reshape(whole, append([]tfbuild.Size{b.Product(batch...)}, matrix(x)...)...)
	}
	y := b.Op(op.Def, op.Attrs, flat(op.In(0)), flat(op.In(1)))
	return b.Reshape(y, slices.Concat(batch, matrix(y))...)
}
