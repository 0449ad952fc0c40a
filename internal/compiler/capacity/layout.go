package capacity

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func transpose(s site) *value {
	x := s.in[0]
	result := s.emit(s.tensor(x))
	return s.wrap(result, dense.Map(s.ints(1), func(axis int) *size { return x.dims[ir.Axis(axis, x.rank())] }))
}

func inserted(dims []*size, axis int, dim *size) []*size {
	return slices.Concat(dims[:axis], []*size{dim}, dims[axis:])
}

func without(dims []*size, axis int) []*size { return slices.Concat(dims[:axis], dims[axis+1:]) }

func expandDims(s site) *value {
	x := s.in[0]
	return s.wrap(s.emit(s.tensor(x)), inserted(x.dims, s.axis(1, x.rank()+1), s.constant(1)))
}

func squeeze(s site) *value {
	x := s.in[0]
	named := tf.Axes(s.op.Ints("squeeze_dims"), x.rank())
	var dims []*size
	for axis, dim := range x.dims {
		switch {
		case slices.Contains(named, axis) || len(named) == 0 && dim.example == 1:
			x = s.wrap(s.tensor(x), with(x.dims, axis, s.unify(dim, s.constant(1))))
			continue
		case len(named) == 0 && isLive(dim):
			s.requireAtMost(s.constant(2), dim)
		}
		dims = append(dims, dim)
	}
	result := s.relabel(x, dims)
	s.require(result != nil)
	return result
}

func pack(s site) *value {
	axes := dense.Iota(s.in[0].rank())
	s.require(!slices.ContainsFunc(s.in, func(v *value) bool { return v.rank() != len(axes) }))
	in, dims := s.align(s.in, slices.Repeat([][]int{axes}, len(s.in)))
	axis := ir.Axis(s.op.Int("axis"), len(axes)+1)
	return s.wrap(s.emit(s.tensors(in)...), inserted(pick(dims, axes), axis, s.constant(len(in))))
}

func unpack(s site) []*value {
	x := s.in[0]
	axis := ir.Axis(s.op.Int("axis"), x.rank())
	count := s.unify(x.dims[axis], s.constant(len(s.op.Results())))
	x = s.wrap(s.tensor(x), with(x.dims, axis, count))
	wrap := func(result *ir.Value) *value { return s.wrap(result, without(x.dims, axis)) }
	return dense.Map(s.emitAll(x.padded), wrap)
}

// split is the rule of Split and SplitV, whose operands are in different orders.
func split(data, axisOperand int) rule {
	return func(s site) (results []*value) {
		x := s.in[data]
		axis := s.axis(axisOperand, x.rank())
		start := s.constant(0)
		for _, length := range s.splitLengths(x.dims[axis]) {
			results = append(results, s.take(x, axis, start, length, 1))
			start = s.add(start, length)
		}
		s.unify(start, x.dims[axis])
		return results
	}
}

func (s site) splitLengths(whole *size) []*size {
	count := len(s.op.Results())
	if s.op.Is(tf.Split) {
		return slices.Repeat([]*size{s.div(whole, s.constant(count))}, count)
	}
	lengths := s.sizesOf(1)
	s.require(len(lengths) == count)
	if rest := slices.IndexFunc(lengths, func(length *size) bool { return length.is(-1) }); rest >= 0 {
		for _, length := range without(lengths, rest) {
			whole = s.sub(whole, length)
		}
		lengths[rest] = whole
	}
	return lengths
}

// granule divides the capacities along which a device can stop a reduction early.
const granule = 16

func concat(s site) *value {
	pieces := s.in[:len(s.in)-1]
	rank := pieces[0].rank()
	axis := s.axis(len(pieces), rank)
	labels := make([][]int, len(pieces))
	for i, piece := range pieces {
		s.require(piece.rank() == rank)
		labels[i] = with(dense.Iota(rank), axis, rank+i)
	}
	pieces, _ = s.align(pieces, labels)
	joined := s.Concatenate(axis, s.tensors(pieces)...)
	total := s.constant(0)
	for _, piece := range pieces {
		total = s.add(total, piece.dims[axis])
	}
	dims := with(pieces[0].dims, axis, total)
	if !slices.ContainsFunc(pieces[:len(pieces)-1], func(piece *value) bool { return piece.isLive(axis) }) {
		return s.wrap(joined, dims)
	}

	// Close the gaps: each position skips the padding of the pieces before its own.
	positions := s.Iota(ir.Tensor(ir.I32, dense.CeilDiv(joined.Dim(axis), granule)*granule), 0)
	everywhere := func(number *size) *ir.Value { return s.BroadcastInDim(s.scalar(number, ir.I32), positions.Shape()) }
	index, liveStart, paddedStart := positions, s.constant(0), 0
	for _, piece := range pieces {
		shifted := s.Add(positions, everywhere(s.sub(s.constant(paddedStart), liveStart)))
		index = s.Select(s.Ge(positions, everywhere(liveStart)), shifted, index)
		liveStart, paddedStart = s.add(liveStart, piece.dims[axis]), paddedStart+piece.padded.Dim(axis)
	}
	s.function.Skips = false
	return s.wrap(s.Take(s.Concatenate(axis, dense.Map(pieces, s.whole)...), index, axis), dims)
}

func pad(s site) *value {
	x, margins := s.in[0], s.sizesOf(1)
	s.require(len(margins) == 2*x.rank() && s.in[1].rank() == 2)
	filler := s.Scalar(x.elem, 0)
	if len(s.in) > 2 {
		s.require(s.in[2].rank() == 0)
		filler = s.tensor(s.in[2])
	}
	dims := slices.Clone(x.dims)
	var amounts, shown []int
	for axis, dim := range x.dims {
		low, high := s.pin(margins[2*axis]), margins[2*axis+1]
		s.requireAtMost(s.constant(0), high)
		dims[axis] = s.add(s.plus(dim, low), high)
		amounts = append(amounts, low, max(s.capacityOf(dims[axis])-low-s.tensor(x).Dim(axis), 0))
		if !high.is(0) {
			shown = append(shown, axis)
		}
	}
	return s.wrap(s.emit(s.mask(x, filler, shown...), s.indices(1, amounts...)), dims)
}

func tile(s site) *value {
	x, multiples := s.in[0], s.sizesOf(1)
	s.require(len(multiples) == x.rank())
	dims := make([]*size, x.rank())
	for axis, multiple := range multiples {
		s.require(!x.isLive(axis) || multiple.is(1))
		dims[axis] = s.mul(x.dims[axis], multiple)
	}
	return s.wrap(s.emit(s.tensor(x), s.indices(1, dense.Map(multiples, s.capacityOf)...)), dims)
}

func broadcastTo(s site) *value {
	x, dims := s.in[0], s.sizesOf(1)
	s.require(x.rank() <= len(dims))
	shape := dense.Map(dims, s.capacityOf)
	for axis, dim := range x.dims {
		if to := len(dims) - x.rank() + axis; !dim.is(1) {
			dims[to], shape[to] = s.unify(dims[to], dim), s.tensor(x).Dim(axis)
		}
	}
	return s.wrap(s.BroadcastTo(s.tensor(x), shape...), dims)
}

func fill(s site) *value {
	dims := s.sizesOf(0)
	return s.wrap(s.emit(s.indices(0, dense.Map(dims, s.capacityOf)...)), dims)
}

// count is the rule of Range.
func count(s site) *value {
	start, limit, step := s.wholeNumber(0), s.wholeNumber(1), s.pin(s.wholeNumber(2))
	s.require(step != 0)
	distance := s.sub(limit, start)
	if step < 0 {
		distance = s.times(distance, -1)
	}
	s.requireAtMost(s.constant(0), distance)
	length := s.ceilDiv(distance, max(step, -step))
	return s.wrap(s.progression(start, length, step, s.in[0].elem), []*size{length})
}

// wholeNumber returns a scalar operand that is a size, or a float constant with no fraction.
func (s site) wholeNumber(operand int) *size {
	v := s.in[operand]
	s.require(v.rank() == 0)
	if v.elements != nil {
		return v.elements[0]
	}
	constant := s.tensor(v).Constant()
	s.require(constant != nil && v.elem == ir.F32)
	number := dense.Numbers[float64](constant.Must())[0]
	s.require(number == math.Trunc(number) && math.Abs(number) <= maxExactFloat)
	return s.constant(int(number))
}

// progression returns start, start+step and so on, with room for a length.
func (p *padder) progression(start, length *size, step int, elem *ir.Type) *ir.Value {
	positions := p.Iota(ir.Tensor(elem, p.capacityOf(length)), 0)
	steps := p.Mul(positions, p.Like(positions, float64(step)))
	return p.Add(steps, p.BroadcastInDim(p.scalar(start, elem), positions.Shape()))
}

func oneHot(s site) *value {
	x, depth := s.in[0], s.sizesOf(1)[0]
	result := s.emit(s.tensor(x), s.indices(1, s.capacityOf(depth)))
	return s.wrap(result, inserted(x.dims, ir.Axis(s.op.Int("axis"), x.rank()+1), depth))
}
