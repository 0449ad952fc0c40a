package capacity

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func reshape(s site) *value {
	x, dims := s.in[0], s.sizesOf(1)
	if x.unflattened != nil {
		x = x.unflattened
	}
	if inferred := slices.IndexFunc(dims, func(dim *size) bool { return dim.is(-1) }); inferred >= 0 {
		dims[inferred] = s.quotientOf(x.dims, slices.Delete(slices.Clone(dims), inferred, inferred+1))
	}
	for _, dim := range dims {
		s.requireAtMost(s.constant(0), dim)
	}
	if result := s.relabel(x, dims); result != nil {
		return result
	}
	s.unify(s.product(x.dims), s.product(dims))
	last := x.rank() - 1
	if len(dims) == 2 && last > 0 && !x.isLive(last) && dims[1] == x.dims[last] {
		return &value{elem: x.elem, dims: dims, unflattened: x}
	}
	return s.repack(x, dims)
}

// quotientOf divides two products, and cancels what they have in common.
func (p *padder) quotientOf(above, below []*size) *size {
	factorize := func(dims []*size) (constant int, live []*size) {
		constant = 1
		for _, dim := range dims {
			factor, others := p.canonical(dim).factors()
			constant, live = ir.Product(constant, factor), append(live, dense.Map(others, p.canonical)...)
		}
		return constant, live
	}
	top, left := factorize(above)
	bottom, divisors := factorize(below)
	var uncancelled []*size
	for _, divisor := range divisors {
		p.requireAtMost(p.constant(1), divisor)
		i := slices.Index(left, divisor)
		if i < 0 { // It may be the same size of another input.
			i = slices.IndexFunc(left, func(s *size) bool { return s.example == divisor.example })
		}
		if i < 0 {
			uncancelled = append(uncancelled, divisor)
			continue
		}
		p.unify(left[i], divisor)
		left = slices.Delete(left, i, i+1)
	}
	return p.div(p.times(p.product(left), top), p.times(p.product(uncancelled), bottom))
}

// segment is a live axis with the constant ones after it. Its live elements come first, with no gaps.
type segment struct{ axis, inner int }

func segmentsOf(dims []*size) (leading int, segments []segment) {
	leading = 1
	for axis, dim := range dims {
		switch {
		case isLive(dim):
			segments = append(segments, segment{axis: axis, inner: 1})
		case segments == nil:
			leading = ir.Product(leading, dim.constant)
		default:
			last := &segments[len(segments)-1]
			last.inner = ir.Product(last.inner, dim.constant)
		}
	}
	return leading, segments
}

// relabel reshapes without moving an element. It returns nil unless the two shapes have the same segments.
func (p *padder) relabel(x *value, dims []*size) *value {
	leading, from := segmentsOf(x.dims)
	newLeading, to := segmentsOf(dims)
	sameLength := func(a, b segment) bool {
		return a.inner*b.inner > 0 && x.dims[a.axis].example*a.inner == dims[b.axis].example*b.inner
	}
	if leading != newLeading || !slices.EqualFunc(from, to, sameLength) {
		return nil
	}
	padded, shape := p.tensor(x), examples(dims)
	for i, a := range from {
		b := to[i]
		p.unify(p.times(x.dims[a.axis], a.inner), p.times(dims[b.axis], b.inner))
		step := b.inner / dense.GCD(a.inner, b.inner)
		length := dense.CeilDiv(padded.Dim(a.axis), step) * step
		padded, shape[b.axis] = p.resize(padded, a.axis, length), length*a.inner/b.inner
	}
	return p.wrap(p.Reshape(padded, shape...), dims)
}

// repack reshapes by gathering, for shapes in which the padding lies elsewhere. It moves the longest runs that the
// constant axes at the end of both shapes allow.
func (p *padder) repack(x *value, dims []*size) *value {
	from, fromRun := splitRun(x.dims)
	to, toRun := splitRun(dims)
	run := dense.GCD(fromRun, toRun)
	from, to = append(from, p.constant(fromRun/max(run, 1))), append(to, p.constant(toRun/max(run, 1)))

	// Each run of the result finds its position among the live ones, and from that its index in x.
	grid := ir.Tensor(ir.I32, dense.Map(to, p.capacityOf)...)
	everywhere := func(s *size) *ir.Value { return p.BroadcastInDim(p.scalar(s, ir.I32), grid.Shape()) }
	position := p.Full(grid, 0)
	for axis, dim := range to {
		position = p.Add(p.Mul(position, everywhere(dim)), p.Iota(grid, axis))
	}
	source := p.whole(x)
	strides := dense.Strides(append(source.Shape()[:len(from)-1], from[len(from)-1].constant))
	index := p.Full(grid, 0)
	for axis, dim := range slices.Backward(from) {
		divisor := everywhere(p.max(dim, p.constant(1)))
		index = p.Add(index, p.Mul(p.Rem(position, divisor), everywhere(p.constant(strides[axis]))))
		position = p.Div(position, divisor)
	}
	runs := p.Take(p.Reshape(source, source.Type().Count()/max(run, 1), run), index, 0)
	p.function.Skips = false
	return p.wrap(p.Reshape(runs, dense.Map(dims, p.capacityOf)...), dims)
}

// splitRun returns a shape up to its last live axis, and the count of the axes after that.
func splitRun(dims []*size) (leading []*size, run int) {
	end := len(dims)
	for end > 0 && !isLive(dims[end-1]) {
		end--
	}
	return slices.Clone(dims[:end]), ir.Product(examples(dims[end:])...)
}

// onRows applies an op that treats each row of a matrix alike to the tensors that were flattened into its operands.
// A dense layer is written that way, and would otherwise repack twice. It returns nil for any other op.
func (p *padder) onRows(op *ir.Op, in []*value) *value {
	first := slices.IndexFunc(in, func(v *value) bool { return v.unflattened != nil })
	if first < 0 {
		return nil
	}
	rows := in[first].unflattened
	leading := rows.dims[:rows.rank()-1]
	operands := slices.Clone(in)
	for i, v := range in {
		switch {
		case v.unflattened != nil && slices.Equal(v.unflattened.dims[:v.unflattened.rank()-1], leading):
			operands[i] = v.unflattened
		case op.Is(tf.MatMul) && i == 1 && !v.isPadded():
		case v.rank() > 2 || v.rank() == 2 && !v.dims[0].is(1) || v.isPadded():
			return nil
		}
	}
	result := site{padder: p, op: op, in: operands}.unflattenedResult()
	if result == nil {
		return nil
	}
	return &value{elem: result.elem, dims: []*size{in[first].dims[0], result.dims[len(leading)]}, unflattened: result}
}

func (s site) unflattenedResult() *value {
	x := s.in[0]
	switch {
	case s.op.Has(ir.Elementwise):
		return elementwise(s)
	case s.op.Is(tf.BiasAdd) && !tf.FormatOf(s.op).ChannelsFirst && x.rank() > 2:
		return eachElement(s)
	case s.op.Is(tf.MatMul) && !s.op.Bool("transpose_a") && x.isPadded() && !s.in[1].isPadded():
		// Rows that are padding do no harm, so the product can have them all.
		shape := s.tensor(x).Shape()
		last := len(shape) - 1
		result := s.emit(s.Reshape(x.padded, dense.Count(shape[:last]), shape[last]))
		dims := with(x.dims, last, s.constant(result.Dim(1)))
		return s.wrap(s.Reshape(result, with(shape, last, result.Dim(1))...), dims)
	case s.op.Is(tf.Sum, tf.Mean, tf.Max, tf.Min) && s.op.Bool("keep_dims") && x.isPadded():
		if axes := s.ints(1); len(axes) == 1 && ir.Axis(axes[0], 2) == 1 {
			return s.alongside(s.emit(s.tensor(x), s.indices(1, -1)), x.dims)
		}
	}
	return nil
}
