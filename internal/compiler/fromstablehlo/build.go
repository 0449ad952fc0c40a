package fromstablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// builder adds tf ops. A size is an int32 scalar, which is a constant if it is known.
type builder struct{ *ir.Builder }

func (b builder) do(def *ir.Def, operands ...*ir.Value) *ir.Value {
	return b.Make(def, nil, operands...)
}

// with applies a binary op to x and a number.
func (b builder) with(def *ir.Def, x *ir.Value, number float64) *ir.Value {
	return b.do(def, x, b.like(x, number))
}

func (b builder) like(x *ir.Value, number float64) *ir.Value {
	return tf.Scalar(b.Builder, x.Elem(), number)
}
func (b builder) ints(values ...int) *ir.Value { return tf.Int32s(b.Builder, values...) }
func (b builder) size(n int) *ir.Value         { return tf.Scalar(b.Builder, ir.I32, float64(n)) }

func (b builder) where(condition, then, otherwise *ir.Value) *ir.Value {
	return b.do(tf.SelectV2, condition, then, otherwise)
}

// retype applies Cast or Bitcast.
func (b builder) retype(def *ir.Def, x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(def, ir.Unranked(elem), nil, x)
}

func (b builder) cast(x *ir.Value, elem *ir.Type) *ir.Value { return b.retype(tf.Cast, x, elem) }

// sizeOf returns the number that a size holds, or ir.Dynamic.
func sizeOf(size *ir.Value) int {
	if n, ok := tfbuild.Uniform(size); ok {
		return int(n)
	}
	return ir.Dynamic
}

// arithmetic applies AddV2, Sub or Mul to sizes.
func (b builder) arithmetic(def *ir.Def, x, y *ir.Value) *ir.Value {
	m, n := sizeOf(x), sizeOf(y)
	if x.Constant() == nil || y.Constant() == nil {
		return b.do(def, x, y)
	}
	return b.size(map[*ir.Def]int{tf.AddV2: m + n, tf.Sub: m - n, tf.Mul: m * n}[def])
}

func (b builder) count(sizes ...*ir.Value) *ir.Value {
	total := b.size(1)
	for _, size := range sizes {
		total = b.arithmetic(tf.Mul, total, size)
	}
	return total
}

// item returns the part of x at one index of an axis, without that axis.
func (b builder) item(x *ir.Value, axis, index int) *ir.Value {
	if x.Dim(axis) == 1 {
		return b.reshape(x, slices.Delete(b.dims(x), axis, axis+1)...)
	}
	return b.take(x, b.size(index), axis)
}

func (b builder) take(x, indices *ir.Value, axis int) *ir.Value {
	return b.do(tf.GatherV2, x, indices, b.size(axis))
}

func (b builder) dims(x *ir.Value) []*ir.Value {
	var sizes []*ir.Value
	for axis, n := range x.Shape() {
		if sizes = append(sizes, b.size(n)); n < 0 {
			sizes[axis] = b.take(b.do(tf.Shape, x), b.size(axis), 0)
		}
	}
	return sizes
}

func shapeOf(sizes []*ir.Value) []int {
	shape := make([]int, len(sizes))
	for i, size := range sizes {
		shape[i] = sizeOf(size)
	}
	return shape
}

func (b builder) vector(sizes ...*ir.Value) *ir.Value {
	if shape := shapeOf(sizes); !slices.Contains(shape, ir.Dynamic) {
		return b.ints(shape...)
	}
	return b.do(tf.Pack, sizes...)
}

func (b builder) reshape(x *ir.Value, sizes ...*ir.Value) *ir.Value {
	typ := x.Type().WithShape(shapeOf(sizes)...)
	spelled, ok := tfbuild.Spelled(typ)
	switch {
	case !ok:
		return b.MakeTyped(tf.Reshape, typ, nil, x, b.vector(sizes...))
	case typ == x.Type():
		return x
	case x.Constant() != nil && typ.Static():
		return tf.Constant(b.Builder, x.Constant().As(typ))
	}
	return b.MakeTyped(tf.Reshape, typ, nil, x, b.ints(spelled...))
}

func (b builder) sizes(shape ...int) []*ir.Value {
	sizes := make([]*ir.Value, len(shape))
	for i, n := range shape {
		sizes[i] = b.size(n)
	}
	return sizes
}

// regroup merges runs of axes, of these lengths, into one axis each.
func (b builder) regroup(x *ir.Value, runs ...int) *ir.Value {
	if !slices.ContainsFunc(runs, func(run int) bool { return run != 1 }) {
		return x
	}
	rest, merged := b.dims(x), []*ir.Value(nil)
	for _, run := range runs {
		merged, rest = append(merged, b.count(rest[:run]...)), rest[run:]
	}
	return b.reshape(x, merged...)
}

// spread gives the axes of x, in order, these places among axes of size 1.
func (b builder) spread(x *ir.Value, rank int, places ...int) *ir.Value {
	if _, spelled := tfbuild.Spelled(x.Type()); !spelled {
		for _, axis := range hlo.OtherAxes(rank, places) {
			x = b.do(tf.ExpandDims, x, b.size(axis))
		}
		return x
	}
	sizes := b.sizes(ones(rank)...)
	for axis, size := range b.dims(x) {
		sizes[places[axis]] = size
	}
	return b.reshape(x, sizes...)
}

func (b builder) broadcast(x *ir.Value, sizes ...*ir.Value) *ir.Value {
	typ := x.Type().WithShape(shapeOf(sizes)...)
	if typ.Static() && typ.Count() == x.Type().Count() {
		return b.reshape(x, sizes...)
	}
	return b.MakeTyped(tf.BroadcastTo, typ, nil, x, b.vector(sizes...))
}

func (b builder) transpose(x *ir.Value, order ...int) *ir.Value {
	switch {
	case slices.IsSorted(order):
		return x
	case x.Constant() != nil:
		return tf.Constant(b.Builder, x.Constant().Transpose(order...))
	}
	return b.do(tf.Transpose, x, b.ints(order...))
}

// counting returns the int32 numbers from 0 up to a size.
func (b builder) counting(size *ir.Value) *ir.Value {
	return b.do(tf.Range, b.size(0), size, b.size(1))
}

func (b builder) concat(axis int, parts ...*ir.Value) *ir.Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.do(tf.ConcatV2, append(slices.Clone(parts), b.size(axis))...)
}

// trim cuts elements off both ends of an axis, whose size may be open, and takes every step-th of the rest.
func (b builder) trim(x *ir.Value, axis, front, back, step int) *ir.Value {
	if front == 0 && back == 0 && step == 1 {
		return x
	}
	only := func(value, others int) *ir.Value { return b.ints(append(slices.Repeat([]int{others}, axis), value)...) }
	toEnd := 1<<axis - 1
	if back == 0 {
		toEnd |= 1 << axis
	}
	return b.Make(tf.StridedSlice, ir.Attrs{"end_mask": toEnd}, x, only(front, 0), only(-back, 0), only(step, 1))
}

func ones(count int) []int { return slices.Repeat([]int{1}, count) }

func each(values []*ir.Value, f func(*ir.Value) *ir.Value) []*ir.Value {
	results := make([]*ir.Value, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}
