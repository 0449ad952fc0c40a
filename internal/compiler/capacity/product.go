package capacity

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// contract is the rule of a product whose axes have these labels. Both factors are masked along an axis that is
// summed, since zero times the padding may be NaN.
func (s site) contract(inputs [][]int, output []int) *value {
	in, dims := s.align(s.in, inputs)
	operands := make([]*ir.Value, len(in))
	for i, v := range in {
		isKept := func(axis int) bool { return slices.Contains(output, inputs[i][axis]) }
		operands[i] = s.mask(v, s.Scalar(v.elem, 0), slices.DeleteFunc(dense.Iota(v.rank()), isKept)...)
	}
	return s.wrap(s.emit(operands...), pick(dims, output))
}

func einsum(s site) *value {
	// The equation is read against the operands' ranks, which the source may not state.
	ranked := ir.NewOp(ir.State{Def: s.op.Def, Attrs: s.op.Attrs, Operands: s.tensors(s.in)})
	defer ranked.Erase()
	equation := tf.EquationOf(ranked)
	return s.contract(equation.Inputs, equation.Output)
}

func matMul(s site) *value {
	const row, term, column = 0, 1, 2
	x, y := s.in[0], s.in[1]
	s.require(x.rank() >= 2 && y.rank() >= 2)
	left, right := []int{row, term}, []int{term, column}
	flipsLeft, flipsRight := tf.Transposed(s.op)
	if flipsLeft {
		slices.Reverse(left)
	}
	if flipsRight {
		slices.Reverse(right)
	}
	inputs := [][]int{append(trailing(x.rank()-2), left...), append(trailing(y.rank()-2), right...)}
	return s.contract(inputs, append(trailing(max(x.rank(), y.rank())-2), row, column))
}

// windowed is the rule of a convolution or a pool. Beyond the edge it sees the identity of combine. Without one, the
// edge must not move.
func windowed(combine *ir.Def) rule {
	return one(func(s site) *value {
		x, w := s.in[0], tf.WindowOf(s.op)
		s.require(x.rank() == len(w.Sizes)+2 && !x.isLive(w.ChannelAxis(x.rank())))
		_, axes, _ := w.Split(dense.Iota(x.rank()))
		dims, padded := slices.Clone(x.dims), s.tensor(x)
		for i, axis := range axes {
			if !x.isLive(axis) {
				continue
			}
			s.require(w.Sizes[i] > 0 && (combine != nil || w.Padding == "VALID"))
			var length int
			dims[axis], length = s.windows(w, i, x.dims[axis], padded.Dim(axis))
			padded = s.resize(padded, axis, length)
		}
		if combine != nil && w.Padding != "VALID" {
			padded = s.mask(s.wrap(padded, x.dims), s.Identity(combine, x.elem), axes...)
		}
		return s.alongside(s.emit(padded), dims)
	})
}

// windows returns how many windows a live spatial axis has, and a length for it at which they lie in the same places.
func (s site) windows(w tf.Window, i int, live *size, capacity int) (count *size, length int) {
	span, stride := w.Span(i), w.Strides[i]
	if w.Padding != "SAME" {
		return s.ceilDiv(s.plus(live, w.Low[i]+w.High[i]+1-span), stride), max(capacity, span)
	}
	remainder := s.mod(s.plus(live, -1), s.constant(stride))
	total := s.max(s.sub(s.constant(span-1), remainder), s.constant(0))
	before := s.pin(s.div(total, s.constant(2)))
	for length = capacity; ; length++ {
		if low, _ := tf.SamePadding(length, span, stride); low == before {
			return s.ceilDiv(live, stride), length
		}
		s.require(length < capacity+stride)
	}
}

// transposedConvolution takes a live batch.
func transposedConvolution(s site) *value {
	dims, x := s.sizesOf(0), s.in[2]
	s.require(len(dims) == x.rank() && !slices.ContainsFunc(slices.Concat(dims[1:], x.dims[1:]), isLive))
	dims[0] = s.unify(dims[0], x.dims[0])
	shape := with(examples(dims), 0, s.tensor(x).Dim(0))
	return s.wrap(s.emit(s.indices(0, shape...), nil, x.padded), dims)
}
