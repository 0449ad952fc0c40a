package fromstablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// builder adds tf ops, and the idioms that several rules share.
type builder struct{ tfbuild.Builder }

func newBuilder(b *ir.Builder) builder { return builder{tfbuild.With(b)} }

// retype applies Cast or Bitcast.
func (b builder) retype(def *ir.Def, x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(def, ir.Unranked(elem), nil, x)
}

// item returns the part of x at one index of an axis, without that axis.
func (b builder) item(x *ir.Value, axis, index int) *ir.Value {
	if x.Dim(axis) == 1 {
		return b.Reshape(x, slices.Delete(b.Dims(x), axis, axis+1)...)
	}
	return b.Gather(x, b.Int32(index), axis)
}

// regroup merges runs of axes, of these lengths, into one axis each.
func (b builder) regroup(x *ir.Value, runs ...int) *ir.Value {
	if !slices.ContainsFunc(runs, func(run int) bool { return run != 1 }) {
		return x
	}
	rest, merged := b.Dims(x), []tfbuild.Size(nil)
	for _, run := range runs {
		merged, rest = append(merged, b.Product(rest[:run]...)), rest[run:]
	}
	return b.Reshape(x, merged...)
}

// spread gives the axes of x, in order, these places among axes of size 1.
func (b builder) spread(x *ir.Value, rank int, places ...int) *ir.Value {
	if _, constantShape := tfbuild.ConstantShape(x.Type()); !constantShape {
		for _, axis := range hlo.OtherAxes(rank, places) {
			x = b.Op(tf.ExpandDims, x, b.Int32(axis))
		}
		return x
	}
	sizes := b.Sizes(ones(rank)...)
	for axis, size := range b.Dims(x) {
		sizes[places[axis]] = size
	}
	return b.Reshape(x, sizes...)
}

// trim cuts elements off both ends of an axis, whose size may be dynamic, and takes every step-th of the rest.
func (b builder) trim(x *ir.Value, axis, front, back, step int) *ir.Value {
	if front == 0 && back == 0 && step == 1 {
		return x
	}
	only := func(value, others int) *ir.Value {
		return b.Int32s(append(slices.Repeat([]int{others}, axis), value)...)
	}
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
