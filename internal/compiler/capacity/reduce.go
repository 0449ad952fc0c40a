package capacity

import (
	"bytes"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func (s site) reducedAxes() []int {
	return tf.Axes(s.ints(1), s.in[0].rank())
}

// reducedDims returns the dimensions that are left of the first operand.
func (s site) reducedDims(axes []int) (dims []*size) {
	for axis, dim := range s.in[0].dims {
		if !slices.Contains(axes, axis) {
			dims = append(dims, dim)
		} else if s.op.Attr("keep_dims") == true {
			dims = append(dims, s.constant(1))
		}
	}
	return dims
}

func reduction(combine *ir.Def) rule {
	return one(func(s site) *value {
		x, axes := s.in[0], s.reducedAxes()
		return s.wrap(s.emit(s.mask(x, s.Identity(combine, x.elem), axes...)), s.reducedDims(axes))
	})
}

// argument relies on ties going to the first index, which is live.
func argument(best *ir.Def) rule {
	return func(s site) []*value {
		s.requireAtMost(s.constant(1), s.in[0].dims[s.axis(1, s.in[0].rank())])
		return reduction(best)(s)
	}
}

// widened returns 16-bit floats as float32, in which reductions compute them.
func (p *padder) widened(x *value) *value {
	if x.elem.IsFloat() && x.elem.Width() < 32 {
		return p.wrap(p.Convert(p.tensor(x), ir.F32), x.dims)
	}
	return x
}

// reduce combines the live elements along some axes.
func (p *padder) reduce(combine *ir.Def, x *value, axes ...int) *ir.Value {
	return p.Reduce(combine, p.mask(x, p.Identity(combine, x.elem), axes...), axes...)
}

func mean(s site) *value {
	axes := s.reducedAxes()
	if !slices.ContainsFunc(axes, s.in[0].isLive) {
		return reduction(hlo.Add)(s)[0]
	}
	s.require(s.in[0].elem.IsFloat())
	x := s.widened(s.in[0])
	total := s.reduce(hlo.Add, x, axes...)
	count := s.scalar(s.product(dense.Pick(x.dims, axes)), x.elem)
	result := s.Convert(s.Div(total, s.BroadcastInDim(count, total.Shape())), s.in[0].elem)
	shape := tf.ReducedShape(s.tensor(x).Shape(), axes, s.op.Bool("keep_dims"))
	return s.wrap(s.Reshape(result, shape...), s.reducedDims(axes))
}

func scan(combine *ir.Def) rule {
	return one(func(s site) *value {
		x := s.in[0]
		return s.wrap(s.emit(s.mask(x, s.Identity(combine, x.elem), s.axis(1, x.rank()))), x.dims)
	})
}

// softmax masks the powers as well as the logits, so that neither pass over a row has to visit its padding.
func softmax(s site) *value {
	last := ir.Axis(-1, s.in[0].rank())
	if !s.in[0].isLive(last) {
		return s.wrap(s.emit(s.tensor(s.in[0])), s.in[0].dims)
	}
	x := s.widened(s.in[0])
	acrossRows := func(reduced *ir.Value) *ir.Value {
		return s.BroadcastInDim(reduced, x.padded.Shape(), dense.Iota(last)...)
	}
	shifted := s.Sub(s.tensor(x), acrossRows(s.reduce(hlo.Max, x, last)))
	powers := s.mask(s.wrap(s.Exp(shifted), x.dims), s.Scalar(x.elem, 0), last)
	total := s.Reduce(hlo.Add, powers, last)
	var result *ir.Value
	if s.op.Is(tf.Softmax) {
		result = s.Div(powers, acrossRows(total))
	} else {
		result = s.Sub(shifted, acrossRows(s.Log(total)))
	}
	return s.wrap(s.Convert(result, s.in[0].elem), x.dims)
}

func topK(s site) []*value {
	x, k := s.in[0], s.sizesOf(1)[0]
	last := ir.Axis(-1, x.rank())
	s.requireAtMost(k, x.dims[last])
	lowest := s.Lowest(x.elem)
	if x.elem.IsFloat() {
		// The sort's order is total, and ends with the NaN whose bits are all set.
		s.require(x.elem.Width() >= 32)
		bits := bytes.Repeat([]byte{0xff}, x.elem.Width()/8)
		lowest = s.ConstantOf(diag.Must(tensor.FromBytes(x.elem.DType(), bits)))
	}
	keys := s.mask(x, lowest, x.liveAxes()...)
	s.function.Skips = false
	results := s.emitAll(keys, s.indices(1, min(s.capacityOf(k), keys.Dim(last))))
	return dense.Map(results, func(result *ir.Value) *value { return s.wrap(result, with(x.dims, last, k)) })
}
