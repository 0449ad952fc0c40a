package tostablehlo

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var gatherRules = rules{
	tf.Gather: pairwise(func(l lowering, x, indices *ir.Value) *ir.Value { return gather(l, x, indices, 0) }),
	tf.GatherV2: pairwise(func(l lowering, x, indices *ir.Value) *ir.Value {
		return gather(l, x, indices, l.ints(2)[0])
	}),
	tf.GatherNd: pairwise(gatherNd),
}

func gather(l lowering, x, indices *ir.Value, statedAxis int) *ir.Value {
	axis, batch := tf.GatherAxes(l.op, statedAxis)
	l.requireWithin(indices, 0, x.Dim(axis), "an index")
	if x.Dim(axis) == 0 {
		return l.Full(l.typ(), 0)
	}
	batchAxes, axes := dense.Iota(batch), dense.Iota(l.typ().Rank())
	sizes := with(x.Shape(), axis, 1)
	copy(sizes, slices.Repeat([]int{1}, batch))
	return l.Gather(x, l.asIndex(indices), hlo.Indexing{
		Window: slices.Concat(axes[batch:axis], axes[axis+indices.Rank()-batch:]), Collapsed: []int{axis},
		OperandBatching: batchAxes, IndicesBatching: batchAxes, IndexMap: []int{axis}, IndexVector: indices.Rank(),
	}, sizes)
}

// leading returns the numbers for index vectors, along the last axis of indices, that name slices of a
// tensor of this rank by their leading coordinates.
func leading(indices *ir.Value, rank int) hlo.Indexing {
	positions, named := indices.Rank()-1, dense.Iota(indices.Dim(-1))
	window := dense.Iota(positions + rank - len(named))[positions:]
	return hlo.Indexing{Window: window, Collapsed: named, IndexMap: named, IndexVector: positions}
}

// inShape returns whether each coordinate of index vectors lies within a shape.
func (l lowering) inShape(indices *ir.Value, shape []int) *ir.Value {
	return l.And(l.Ge(indices, l.Like(indices, 0)), l.Lt(indices, l.Ints(indices.Elem(), shape[:indices.Dim(-1)]...)))
}

// requireInShape fails the call unless index vectors lie within a shape, or the op forgives that. It
// reports whether the op does.
func (l lowering) requireInShape(indices *ir.Value, shape []int) (forgiven bool) {
	if tf.IgnoresBadIndices(l.op) {
		return true
	}
	l.Guard(l.inShape(indices, shape), fmt.Sprintf("an index lies outside the shape %v", shape))
	return false
}

func gatherNd(l lowering, x, indices *ir.Value) *ir.Value {
	indices = l.asIndex(indices)
	depth, positions := indices.Dim(-1), indices.Rank()-1
	if depth == 0 {
		return l.BroadcastTo(x, l.shape()...)
	}
	forgiven, zeros := l.requireInShape(indices, x.Shape()), l.Full(l.typ(), 0)
	if x.Type().Count() == 0 {
		return zeros
	}
	box := append(slices.Repeat([]int{1}, depth), x.Shape()[depth:]...)
	picked := l.Gather(x, indices, leading(indices, x.Rank()), box)
	if forgiven {
		valid := l.Reduce(hlo.And, l.inShape(indices, x.Shape()), positions)
		return l.Select(l.BroadcastInDim(valid, l.shape(), dense.Iota(positions)...), picked, zeros)
	}
	return picked
}
