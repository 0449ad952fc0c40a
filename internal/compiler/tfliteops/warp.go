package tfliteops

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func init() { alternative(one(warp), tf.ImageProjectiveTransformV2, tf.ImageProjectiveTransformV3) }

// broughtBack moves the coordinates that lie outside an axis into it, as a fill mode says.
func (b builder) broughtBack(mode string, at, size *ir.Value) *ir.Value {
	whole := func(x *ir.Value) *ir.Value { return b.Cast(b.Cast(x, ir.I32), ir.F32) }
	last, moved := b.Sub(size, 1), at
	switch mode {
	case "CONSTANT":
		return at
	case "WRAP":
		turns := b.Sub(whole(b.Div(at, b.Max(last, 1))), b.Cast(b.Less(at, 0), ir.F32))
		moved = b.Sub(at, b.Mul(size, turns))
	case "REFLECT":
		period := b.Add(size, size)
		moved = b.Sub(at, b.Mul(period, whole(b.Div(at, period))))
		below := b.Select(b.Less(moved, b.Neg(size)), b.Add(moved, period), b.Sub(-1, moved))
		above := b.Select(b.Less(moved, size), moved, b.Sub(b.Sub(period, moved), 1))
		moved = b.Select(b.Less(moved, 0), below, above)
	}
	return b.Select(b.Or(b.Less(at, 0), b.Less(last, at)), b.Clamp(moved, 0, last), at)
}

// warp computes where each pixel comes from, and gathers it or its four neighbours.
func warp(b builder, op *ir.Op) *ir.Value {
	sizes := b.Dims(op.In(0))
	pixels, fill := b.Cast(b.rows(op.In(0), 3), ir.F32), b.Scalar(ir.F32, 0)
	if len(op.Operands()) > 3 {
		fill = op.In(3)
	}
	counting := func(axis int) *ir.Value {
		return b.Cast(b.Iota(b.SizeOf(b.Gather(op.In(2), b.Int32(axis), 0))), ir.F32)
	}
	rows, columns := b.ExpandDims(counting(0), 1), counting(1)
	term := func(i int) *ir.Value { return b.ReshapeTo(b.column(op.In(1), i), -1, 1, 1) }
	plane := func(i int) *ir.Value { return b.Add(b.Mul(term(i), columns), b.Mul(term(i+1), rows)) }
	scale := b.Add(plane(6), 1)
	isVisible := b.Op(tf.NotEqual, scale, 0)
	height, width := b.Cast(sizes[1].Value(), ir.F32), b.Cast(sizes[2].Value(), ir.F32)
	mode := tf.Choice(op, "fill_mode", "CONSTANT", "NEAREST", "WRAP", "REFLECT")
	source := func(i int, size *ir.Value) *ir.Value {
		return b.Select(isVisible, b.broughtBack(mode, b.Div(b.Add(plane(i), term(i+2)), scale), size), -1)
	}
	x, y := source(0, width), source(3, height)

	firstRows := b.ReshapeTo(b.Mul(b.Iota(sizes[0]), sizes[1]), -1, 1, 1)
	read := func(y, x *ir.Value) *ir.Value {
		within := func(at, size *ir.Value) *ir.Value { return b.And(b.LessEqual(0, at), b.Less(at, size)) }
		inside := b.And(within(y, height), within(x, width))
		index := func(at *ir.Value) *ir.Value { return b.Cast(b.Select(inside, at, 0), ir.I32) }
		places := b.Add(b.Mul(b.Add(firstRows, index(y)), sizes[2]), index(x))
		return b.Select(b.ExpandDims(inside, 3), b.Gather(pixels, places, 0), fill)
	}
	if tf.Choice(op, "interpolation", "NEAREST", "BILINEAR") == "NEAREST" {
		return b.Cast(read(b.RoundAway(y), b.RoundAway(x)), op.Out(0).Elem())
	}
	between := func(at *ir.Value, read func(at *ir.Value) *ir.Value) *ir.Value {
		low := b.Floor(at)
		high := b.Add(low, 1)
		lower := b.Mul(b.ExpandDims(b.Sub(high, at), 3), read(low))
		return b.Add(lower, b.Mul(b.ExpandDims(b.Sub(at, low), 3), read(high)))
	}
	warped := between(y, func(y *ir.Value) *ir.Value {
		return between(x, func(x *ir.Value) *ir.Value { return read(y, x) })
	})
	return b.Cast(warped, op.Out(0).Elem())
}
