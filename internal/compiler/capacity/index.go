package capacity

import (
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// take returns length elements of an axis, from start on, step apart. They must all be live.
func (p *padder) take(x *value, axis int, start, length *size, step int) *value {
	dims, padded := with(x.dims, axis, length), p.tensor(x)
	if isLive(start) || step < 0 {
		p.function.Skips = p.function.Skips && !x.isPadded()
		return p.wrap(p.Take(p.whole(x), p.progression(start, length, step, ir.I32), axis), dims)
	}
	if start.is(0) && step == 1 && length == x.dims[axis] {
		return x
	}
	first := min(start.constant, padded.Dim(axis))
	count := min(p.capacityOf(length), dense.CeilDiv(padded.Dim(axis)-first, step))
	starts := with(make([]int, x.rank()), axis, first)
	limits := with(padded.Shape(), axis, max(first+(count-1)*step+1, first))
	steps := with(slices.Repeat([]int{1}, x.rank()), axis, step)
	return p.wrap(p.Slice(padded, starts, limits, steps), dims)
}

func slice(s site) *value {
	x, starts, lengths := s.in[0], s.sizesOf(1), s.sizesOf(2)
	s.require(len(starts) == x.rank() && len(lengths) == x.rank())
	for axis, start := range starts {
		length := lengths[axis]
		if length.is(-1) {
			length = s.sub(x.dims[axis], start)
		}
		s.requireAtMost(s.constant(0), start)
		s.requireAtMost(s.add(start, length), x.dims[axis])
		x = s.take(x, axis, start, length, 1)
	}
	return x
}

func reverse(s site) *value {
	x := s.in[0]
	axes := tf.Axes(s.ints(1), x.rank())
	if !slices.ContainsFunc(axes, x.isLive) {
		return s.wrap(s.emit(s.tensor(x)), x.dims)
	}
	s.require(len(s.ints(1)) == len(axes))
	for _, axis := range axes {
		x = s.take(x, axis, s.plus(x.dims[axis], -1), x.dims[axis], -1)
	}
	return x
}

func stridedSlice(s site) *value {
	x, steps := s.in[0], s.ints(3)
	has := func(mask string, item int) bool { return s.op.Int(mask)>>item&1 == 1 }
	items := 1<<len(steps) - 1
	indexed := len(steps) - bits.OnesCount(uint((s.op.Int("ellipsis_mask")|s.op.Int("new_axis_mask"))&items))
	s.require(indexed <= x.rank() && bits.OnesCount(uint(s.op.Int("ellipsis_mask")&items)) <= 1)

	var dims []*size
	axis := 0
	for item, step := range steps {
		switch {
		case has("ellipsis_mask", item):
			whole := x.rank() - indexed
			dims, axis = append(dims, x.dims[axis:][:whole]...), axis+whole
		case has("new_axis_mask", item):
			dims = append(dims, s.constant(1))
		case has("shrink_axis_mask", item):
			s.require(step > 0)
			x = s.index(x, axis, item)
			axis++
		default:
			var begin, end *size
			if !has("begin_mask", item) {
				begin = s.item(1, item)
			}
			if !has("end_mask", item) {
				end = s.item(2, item)
			}
			s.require(step != 0)
			start, length := s.resolveRange(x.dims[axis], begin, end, step)
			x = s.take(x, axis, start, length, step)
			dims, axis = append(dims, length), axis+1
		}
	}
	result := s.relabel(x, append(dims, x.dims[axis:]...))
	s.require(result != nil)
	return result
}

func (s site) item(operand, item int) *size {
	sizes := s.sizesOf(operand)
	s.require(item < len(sizes))
	return sizes[item]
}

// index takes the one element of an axis that an item of a strided slice names. That may be data.
func (s site) index(x *value, axis, item int) *value {
	dim, one := x.dims[axis], s.constant(1)
	if s.in[1].elements != nil {
		index := s.fromEnd(s.item(1, item), dim)
		s.requireAtMost(s.constant(0), index)
		s.requireAtMost(s.add(index, one), dim)
		return s.take(x, axis, index, one, 1)
	}
	index := s.SliceAxis(s.tensor(s.in[1]), 0, item, item+1)
	zero, end := s.Like(index, 0), s.BroadcastInDim(s.scalar(dim, index.Elem()), index.Shape())
	index = s.Select(s.Lt(index, zero), s.Add(index, end), index)
	s.Guard(s.And(s.Ge(index, zero), s.Lt(index, end)), "an index is out of range")
	s.function.Skips = false
	return s.wrap(s.Take(s.whole(x), index, axis), with(x.dims, axis, one))
}

func (p *padder) fromEnd(index, dim *size) *size {
	if p.isNegative(index) {
		return p.add(p.max(index, p.constant(-dim.high-1)), dim)
	}
	return index
}

// resolveRange follows Python's rules for a range, whose bounds may be nil.
func (p *padder) resolveRange(dim, begin, end *size, step int) (start, length *size) {
	first, last := p.constant(0), dim
	if step < 0 {
		first, last = p.plus(dim, -1), p.constant(-1)
	}
	clamp := func(bound, farthest *size) *size {
		switch {
		case bound == nil:
			return farthest
		case step < 0:
			return p.max(p.min(p.fromEnd(bound, dim), first), last)
		}
		return p.min(p.max(p.fromEnd(bound, dim), first), last)
	}
	start, stop := clamp(begin, first), clamp(end, last)
	if step > 0 && begin != nil && begin.isConstant() && begin.constant >= 0 {
		start = p.min(begin, p.constant(dim.high)) // Past the end it gives no elements, and so needs no clamp.
	}
	distance := p.sub(stop, start)
	if step < 0 {
		distance = p.times(distance, -1)
	}
	return start, p.ceilDiv(p.max(distance, p.constant(0)), max(step, -step))
}

// checked returns indices for a padded axis: one that names padding is out of range, and their own padding is safe.
func (p *padder) checked(indices *value, dim *size, capacity int, safe float64) *ir.Value {
	x := p.tensor(indices)
	if isLive(dim) {
		end := p.BroadcastInDim(p.scalar(dim, x.Elem()), x.Shape())
		x = p.Select(p.Lt(x, end), x, p.LikeInt(x, int64(capacity)))
	}
	return p.filled(p.wrap(x, indices.dims), safe)
}

func gather(s site) *value {
	x, indices := s.in[0], s.in[1]
	axis, batch := 0, 0
	if s.op.Is(tf.GatherV2) {
		axis, batch = s.axis(2, x.rank()), s.op.Int("batch_dims")
	}
	if batch < 0 {
		batch += indices.rank()
	}
	s.require(batch >= 0 && batch <= min(axis, indices.rank()) && axis < x.rank())
	s.require(isIndex(indices.elem) || !x.isLive(axis))
	labels := dense.Iota(x.rank() + indices.rank())
	in, _ := s.align(s.in[:2], [][]int{labels[:x.rank()], slices.Concat(labels[:batch], labels[x.rank()+batch:])})
	x, indices = in[0], in[1]
	s.function.Skips = s.function.Skips && !x.isPadded()
	result := s.emit(s.whole(x), s.checked(indices, x.dims[axis], x.padded.Dim(axis), 0))
	return s.wrap(result, slices.Concat(x.dims[:axis], indices.dims[batch:], x.dims[axis+1:]))
}

func gatherNd(s site) *value {
	x, indices := s.in[0], s.in[1]
	last := ir.Axis(-1, indices.rank())
	s.require(!indices.isLive(last) && isIndex(indices.elem))
	depth := indices.dims[last].constant
	s.require(depth > 0 && depth <= x.rank())
	var coordinates []*ir.Value
	for axis, dim := range x.dims[:depth] {
		coordinate := s.take(indices, last, s.constant(axis), s.constant(1), 1)
		coordinates = append(coordinates, s.checked(coordinate, dim, s.tensor(x).Dim(axis), 0))
	}
	s.function.Skips = s.function.Skips && !x.isPadded()
	result := s.emit(s.whole(x), s.Concatenate(last, coordinates...))
	return s.wrap(result, slices.Concat(indices.dims[:last], x.dims[depth:]))
}

// segments gives the padding a negative id, whose rows are dropped.
func segments(s site) *value {
	count := s.sizesOf(2)[0]
	labels := dense.Iota(s.in[0].rank())
	s.require(s.in[1].rank() <= len(labels) && isIndex(s.in[1].elem))
	in, _ := s.align(s.in[:2], [][]int{labels, labels[:s.in[1].rank()]})
	data, ids, capacity := in[0], in[1], s.capacityOf(count)
	s.function.Skips = false
	result := s.emit(s.whole(data), s.checked(ids, count, capacity, -1), s.indices(2, capacity))
	return s.wrap(result, slices.Concat([]*size{count}, data.dims[ids.rank():]))
}
