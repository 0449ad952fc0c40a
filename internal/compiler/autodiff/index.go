package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var indexRules = rules{hlo.Gather: gatherGradient, hlo.Scatter: scatterGradient, hlo.Sort: sortGradient}

// perCoordinate returns a constant like the index vectors, with a number for the axis that each item names.
func perCoordinate(b hlo.Builder, indices *ir.Value, d hlo.Indexing, byAxis []int) *ir.Value {
	numbers := b.Ints(indices.Elem(), dense.Pick(byAxis, d.IndexMap)...)
	if d.IndexVector == indices.Rank() {
		return b.Reshape(numbers)
	}
	return b.BroadcastInDim(numbers, indices.Shape(), d.IndexVector)
}

// wide returns indices in a type that holds any size, and its negation.
func wide(b hlo.Builder, indices *ir.Value) *ir.Value {
	switch indices.Elem() {
	case ir.I32:
		return indices
	case ir.U64:
		indices = b.Min(indices, b.LikeInt(indices, 1<<62))
	}
	return b.Convert(indices, ir.I64)
}

// gatherGradient clamps the starts itself, since a scatter would drop what a gather clamps.
func gatherGradient(s step) *ir.Value {
	d, sizes, indices := hlo.IndexingOf(s.op), s.op.Ints("slice_sizes"), wide(s.Builder, s.in(1))
	last := mapped(s.x.Shape(), func(axis, size int) int { return size - sizes[axis] })
	indices = s.Clamp(s.Like(indices, 0), indices, perCoordinate(s.Builder, indices, d, last))
	return s.Scatter(s.Like(s.x, 0), indices, s.dy, d, hlo.Add)
}

// destinations reads, for each element of a scatter's updates, the element of a tensor at the place that
// it goes to. One that is dropped reads a margin of zeros.
func (s step) destinations(x *ir.Value) *ir.Value {
	d, indices := hlo.IndexingOf(s.op), wide(s.Builder, s.in(1))
	box, margins := slices.Repeat([]int{1}, x.Rank()), make([]int, x.Rank())
	for i, axis := range d.BoxAxes(x.Rank()) {
		box[axis] = s.in(2).Dim(d.Window[i])
	}
	for _, axis := range d.IndexMap {
		margins[axis] = box[axis]
	}
	clamped := s.Min(indices, perCoordinate(s.Builder, indices, d, x.Shape()))
	shifted := s.Add(clamped, perCoordinate(s.Builder, indices, d, margins))
	return s.Gather(s.Pad(x, s.Scalar(x.Elem(), 0), margins, margins, nil), shifted, d, box)
}

func scatterGradient(s step) *ir.Value {
	region := s.op.Regions()[0]
	switch combine, _ := hlo.Combiner(region); {
	case s.in(-1).Type().Count() == 0 || s.index == 0 && (combine == hlo.Add || combine == hlo.Sub):
		return s.sweep.total(s.op.Out(s.index))
	case combine == hlo.Add:
		return s.destinations(s.dy)
	case combine == hlo.Sub:
		return s.Neg(s.destinations(s.dy))
	case combine == hlo.Max || combine == hlo.Min:
		return scatterExtremeGradient(s)
	case !hlo.Replaces(region):
		refuse(s.op, " unless it adds, subtracts, replaces, or takes a maximum or a minimum")
	}
	d, indices, updates := hlo.IndexingOf(s.op), s.in(1), s.in(2)
	if s.index == 0 {
		return s.Scatter(s.dy, indices, s.Like(updates, 0), d, nil)
	}
	reached := s.destinations(s.dy)
	if indices.Type().Count() == len(d.IndexMap) {
		return reached
	}
	// Of the updates for one place only one stays, and scattering their numbers shows which.
	count := ir.Tensor(ir.I32, updates.Type().Count())
	numbers := s.Reshape(s.Iota(count, 0), updates.Shape()...)
	stayed := s.destinations(s.Scatter(s.Full(s.y.Type().WithElem(ir.I32), -1), indices, numbers, d, nil))
	return s.Select(s.Eq(stayed, numbers), reached, s.number(0))
}

// scatterExtremeGradient shares the gradient evenly among the values that tie.
func scatterExtremeGradient(s step) *ir.Value {
	kept := s.Convert(s.Eq(s.in(0), s.y), s.x.Elem())
	won := s.Convert(s.Eq(s.in(2), s.destinations(s.y)), s.x.Elem())
	share := s.Div(s.dy, s.Scatter(kept, s.in(1), won, hlo.IndexingOf(s.op), hlo.Add))
	if s.index == 0 {
		return s.Mul(kept, share)
	}
	return s.Mul(won, s.destinations(share))
}

// sortGradient sorts again to learn where each element came from, and sorts the gradient back by that.
func sortGradient(s step) *ir.Value {
	gradient := s.sweep.gradients[s.op.Out(s.index)]
	if gradient == nil {
		return nil
	}
	axis, comparator := ir.Axis(s.op.Int("dimension"), s.x.Rank()), s.op.Regions()[0].Clone(ir.Mapping{})
	comparator.AddArg(ir.Tensor(ir.I32))
	comparator.AddArg(ir.Tensor(ir.I32))
	sorted := s.Create(ir.State{
		Def:      hlo.Sort,
		Attrs:    s.op.Attrs,
		Operands: append(s.op.Operands(), s.Iota(s.x.Type().WithElem(ir.I32), axis)),
		Regions:  []*ir.Block{comparator},
	}).Results()
	return s.Sort(axis, hlo.Builder.Lt, sorted[len(sorted)-1], gradient)[1]
}
