package fromstablehlo

import (
	"bytes"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

var layoutRules = rules{
	hlo.Constant:       one(constant),
	hlo.Iota:           one(func(r raising) *ir.Value { return r.iota(r.sizes(r.typ().Shape()...)) }),
	hlo.Reshape:        one(func(r raising) *ir.Value { return r.reshape(r.in[0], r.sizes(r.typ().Shape()...)...) }),
	hlo.BroadcastInDim: one(func(r raising) *ir.Value { return r.broadcastInDim(r.sizes(r.typ().Shape()...)) }),
	hlo.Transpose:      one(func(r raising) *ir.Value { return r.transpose(r.in[0], r.op.Ints("permutation")...) }),
	hlo.Reverse:        one(func(r raising) *ir.Value { return r.reverse(r.in[0], r.op.Ints("dimensions")) }),
	hlo.Concatenate:    one(func(r raising) *ir.Value { return r.concat(r.op.Int("dimension"), r.in...) }),
	hlo.Slice: one(func(r raising) *ir.Value {
		starts, limits, strides := hlo.SliceOf(r.op)
		if len(starts) == 0 {
			return r.in[0]
		}
		return r.do(tf.StridedSlice, r.in[0], r.ints(starts...), r.ints(limits...), r.ints(strides...))
	}),
	hlo.Pad: one(func(r raising) *ir.Value {
		low, high, interior := hlo.PaddingOf(r.op)
		return r.pad(r.in[0], r.in[1], low, high, interior)
	}),
	hlo.FFT: one(fourier),

	hlo.DynamicIota:           one(func(r raising) *ir.Value { return r.iota(r.stated(r.in[0], r.typ().Shape())) }),
	hlo.DynamicReshape:        one(func(r raising) *ir.Value { return r.reshape(r.in[0], r.stated(r.in[1], r.typ().Shape())...) }),
	hlo.DynamicBroadcastInDim: one(func(r raising) *ir.Value { return r.broadcastInDim(r.stated(r.in[1], r.typ().Shape())) }),
	hlo.GetDimensionSize:      one(func(r raising) *ir.Value { return r.dims(r.in[0])[r.op.Int("dimension")] }),
	hlo.RealDynamicSlice:      twin(tf.StridedSlice),
}

// stated returns the sizes that a vector holds, as constants where a shape knows them.
func (b builder) stated(vector *ir.Value, shape []int) []*ir.Value {
	sizes := b.sizes(shape...)
	for axis, n := range shape {
		if n < 0 {
			sizes[axis] = b.item(b.cast(vector, ir.I32), 0, axis)
		}
	}
	return sizes
}

// constant shows one that repeats along its leading axes as a broadcast, which its readers may not need.
// Folding makes such constants of the broadcasts that StableHLO must spell out.
func constant(r raising) *ir.Value {
	value, shape := r.op.Out(0).Constant(), r.typ().Shape()
	pattern := value.Splat()
	if pattern == nil && value.Small() {
		pattern = unrepeated(value.Must())
	}
	if pattern == nil || pattern.Len() == r.typ().Count() {
		return tf.Constant(r.Builder, value)
	}
	y := r.broadcast(tf.ConstantOf(r.Builder, pattern), r.sizes(shape...)...)
	if axis := len(shape) - pattern.Rank(); pattern.Rank() > 0 && r.counts(r.op.Out(0), axis) {
		r.iotas[y] = axis
	}
	return y
}

// unrepeated drops the leading axes along which a tensor does not change.
func unrepeated(t *tensor.Tensor) *tensor.Tensor {
	for t.Rank() > 0 && t.Dim(0) > 0 {
		data := t.Bytes()
		if row := len(data) / t.Dim(0); !bytes.Equal(data[row:], data[:len(data)-row]) {
			break
		}
		t = dense.Strided(t, 0, t.Shape()[1:], dense.Strides(t.Shape())[1:])
	}
	return t
}

func (r raising) iota(sizes []*ir.Value) *ir.Value {
	axis := r.op.Int("iota_dimension")
	y := r.broadcast(r.spread(r.cast(r.counting(sizes[axis]), r.typ().Elem()), len(sizes), axis), sizes...)
	r.iotas[y] = axis
	return y
}

// counts reports whether each element of x is its index along an axis. A small iota may have been folded.
func (k *knowledge) counts(x *ir.Value, axis int) bool {
	if along, isIota := k.iotas[x]; isIota {
		return along == axis
	}
	if x.Constant() == nil || !x.Constant().Small() || !x.Type().IsInteger() {
		return false
	}
	stride := dense.Strides(x.Shape())[axis]
	for i, value := range x.Constant().Ints() {
		if value != i/stride%x.Dim(axis) {
			return false
		}
	}
	return true
}

func (r raising) broadcastInDim(sizes []*ir.Value) *ir.Value {
	x := r.in[0]
	if inner := x.From(tf.BroadcastTo); inner != nil && inner.In(0).Rank() == 0 {
		x = inner.In(0)
	}
	if x.Rank() > 0 {
		places := r.op.Ints("broadcast_dimensions")
		order := dense.Iota(x.Rank())
		slices.SortFunc(order, func(a, b int) int { return places[a] - places[b] })
		x = r.spread(r.transpose(x, order...), len(sizes), dense.Pick(places, order)...)
	}
	return r.broadcast(x, sizes...)
}

func (b builder) reverse(x *ir.Value, axes []int) *ir.Value {
	if len(axes) == 0 {
		return x
	}
	return b.do(tf.ReverseV2, x, b.ints(axes...))
}

// pad is StableHLO's: it also puts fill between elements, and cuts where a margin is negative.
func (b builder) pad(x, fill *ir.Value, low, high, interior []int) *ir.Value {
	low, high = slices.Clone(low), slices.Clone(high)
	for axis, gap := range interior {
		if gap == 0 || x.Dim(axis) == 0 || x.Dim(axis) == 1 {
			continue
		}
		sizes, rank := b.dims(x), x.Rank()
		column := b.pad(b.regroup(x, axis+1, 0, rank-axis-1), fill, []int{0, 0, 0}, []int{0, gap, 0}, nil)
		sizes[axis] = b.arithmetic(tf.Mul, sizes[axis], b.size(gap+1))
		x, high[axis] = b.reshape(column, sizes...), high[axis]-gap
	}
	var margins []int
	for axis := range low {
		margins = append(margins, max(low[axis], 0), max(high[axis], 0))
	}
	if slices.Max(append(margins, 0)) > 0 {
		paddings := tf.ConstantOf(b.Builder, dense.FromNumbers(tensor.Int32, margins, len(low), 2))
		if tfbuild.Is(fill, 0) {
			x = b.do(tf.Pad, x, paddings)
		} else {
			x = b.do(tf.PadV2, x, paddings, fill)
		}
	}
	for axis := range low {
		x = b.trim(x, axis, max(-low[axis], 0), max(-high[axis], 0), 1)
	}
	return x
}

func fourier(r raising) *ir.Value {
	kind, lengths := hlo.FFTOf(r.op)
	def := ir.Lookup("tf." + string(kind) + []string{"", "2D", "3D"}[len(lengths)-1])
	if kind == hlo.Forward || kind == hlo.Inverse {
		return r.do(def, r.in[0])
	}
	return r.MakeTyped(def, r.typ(), nil, r.in[0], r.ints(lengths...))
}
