package tpu

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FindBounds reads what shape inference cannot: that size + (bound - size) is the bound.
var FindBounds = &ir.Pass{
	Name: "tpu-find-bounds",
	Doc:  "Gives a static shape to an input that tpu.replicate has padded to its maximum_shapes.",
	Run: each(func(pad *ir.Op) {
		rows, shape := pad.In(1).From(tf.Pack), pad.Out(0).Shape()
		if rows == nil || len(rows.Operands()) != len(shape) || rows.Int("axis") != 0 {
			return
		}
		for axis, row := range rows.Operands() {
			if bound, ok := paddedTo(pad.In(0), axis, row); ok {
				shape[axis] = bound
			}
		}
		pad.Out(0).SetType(pad.Out(0).Type().WithShape(shape...))
	}, tf.Pad),
}

// paddedTo matches the padding [0, bound - Shape(x)[axis]].
func paddedTo(x *ir.Value, axis int, row *ir.Value) (bound int, ok bool) {
	pair := row.From(tf.Pack)
	if pair == nil || len(pair.Operands()) != 2 || !holds(pair.In(0), 0) || pair.In(1).From(tf.Sub) == nil {
		return 0, false
	}
	gap := pair.In(1).Producer()
	bounds, known := gap.In(0).Ints()
	size := gap.In(1).From(tf.StridedSlice)
	isOneDim := size != nil && size.Int("shrink_axis_mask") == 1 && size.Int("begin_mask") == 0
	if !known || len(bounds) != 1 || !isOneDim || !holds(size.In(1), axis) {
		return 0, false
	}
	shape := size.In(0).From(tf.Shape)
	return bounds[0], shape != nil && shape.In(0) == x
}

func holds(v *ir.Value, n int) bool {
	values, ok := v.Ints()
	return ok && len(values) == 1 && values[0] == n
}
