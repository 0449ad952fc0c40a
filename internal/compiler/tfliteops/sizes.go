package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// size is the size of an axis: a number, or an int32 scalar that is computed only if it is needed.
type size struct {
	known int // Or ir.Dynamic.
	value func() *ir.Value
}

func (b builder) fixed(n int) size { return size{n, func() *ir.Value { return b.index(n) }} }

// computed returns the size that an integer scalar holds.
func (b builder) computed(v *ir.Value) size {
	if values, ok := v.Ints(); ok {
		return b.fixed(values[0])
	}
	return size{ir.Dynamic, func() *ir.Value { return b.int32(v) }}
}

func (b builder) dim(x *ir.Value, axis int) size {
	axis = ir.Axis(axis, rankOf(x))
	if x.Dim(axis) >= 0 {
		return b.fixed(x.Dim(axis))
	}
	return size{ir.Dynamic, func() *ir.Value { return b.gather(b.op(tf.Shape, x), b.index(axis), 0) }}
}

func (b builder) dims(x *ir.Value) []size {
	sizes := make([]size, rankOf(x))
	for axis := range sizes {
		sizes[axis] = b.dim(x, axis)
	}
	return sizes
}

func (b builder) product(sizes ...size) size {
	factor := 1
	open := slices.DeleteFunc(slices.Clone(sizes), func(s size) bool {
		if s.known >= 0 {
			factor = ir.Product(factor, s.known)
		}
		return s.known >= 0
	})
	if len(open) == 0 {
		return b.fixed(factor)
	}
	return size{ir.Dynamic, func() *ir.Value {
		product := open[0].value()
		for _, s := range open[1:] {
			product = b.mul(product, s.value())
		}
		if factor != 1 {
			product = b.mul(product, factor)
		}
		return product
	}}
}

// broadcastSize returns the size to which two broadcast.
func (b builder) broadcastSize(x, y size) size {
	switch {
	case x.known == 1 || y.known >= 0 && y.known != 1:
		return y
	case y.known == 1 || x.known >= 0:
		return x
	}
	return b.computed(b.choose(b.op(tf.Equal, x.value(), 1), y.value(), x.value()))
}

func knownSizes(sizes []size) []int {
	shape := make([]int, len(sizes))
	for i, s := range sizes {
		shape[i] = s.known
	}
	return shape
}

// vector returns sizes as a shape vector.
func (b builder) vector(sizes ...size) *ir.Value {
	if shape := knownSizes(sizes); !slices.Contains(shape, ir.Dynamic) {
		return b.ints(shape...)
	}
	values := make([]*ir.Value, len(sizes))
	for i, s := range sizes {
		values[i] = s.value()
	}
	return b.op(tf.Pack, values)
}

func (b builder) reshape(x *ir.Value, sizes ...size) *ir.Value {
	typ := x.Type().WithShape(knownSizes(sizes)...)
	if spelled, ok := tfbuild.Spelled(typ); ok {
		return b.reshapeTo(x, spelled...)
	}
	return b.MakeTyped(tf.Reshape, typ, nil, x, b.vector(sizes...))
}

// reshapeTo takes sizes of which one may be -1.
func (b builder) reshapeTo(x *ir.Value, sizes ...int) *ir.Value {
	switch typ := x.Type().WithShape(sizes...); {
	case x.Type() == typ:
		return x
	case x.Constant() != nil && typ.Static():
		return tf.Constant(b.Builder, x.Constant().As(typ))
	}
	return b.op(tf.Reshape, x, sizes)
}

// fill returns a tensor whose elements all equal a scalar.
func (b builder) fill(value *ir.Value, sizes ...size) *ir.Value {
	return b.MakeTyped(tf.Fill, value.Type().WithShape(knownSizes(sizes)...), nil, b.vector(sizes...), value)
}

// iota returns the int32 vector 0, 1, ..., n-1.
func (b builder) iota(n size) *ir.Value { return b.op(tf.Range, 0, n.value(), 1) }

// along gives a vector trailing axes of size 1, so that it broadcasts along an axis of this rank.
func (b builder) along(vector *ir.Value, axis, rank int) *ir.Value {
	return b.reshapeTo(vector, append(vector.Shape(), slices.Repeat([]int{1}, rank-1-axis)...)...)
}
