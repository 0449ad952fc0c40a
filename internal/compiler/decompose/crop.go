package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var cropRules = rules{tf.CropAndResize: pairwise(cropAndResize)}

// pixels reads images, which are NHWC, at whole coordinates.
type pixels struct {
	expansion
	flat, height, width *ir.Value
}

func (e expansion) pixelsOf(images *ir.Value) pixels {
	sizes := e.dims(images)
	return pixels{e, e.reshape(images, e.product(sizes[:3]...), sizes[3]), sizes[1], sizes[2]}
}

// read returns float32 channels for indices that broadcast together. Rows and columns may be floats.
func (p pixels) read(image, row, column *ir.Value) *ir.Value {
	index := p.add(p.mul(p.add(p.mul(image, p.height), p.cast(row, ir.I32)), p.width), p.cast(column, ir.I32))
	return p.cast(p.gather(p.flat, index, 0, 0), ir.F32)
}

func (e expansion) lerp(start, end, fraction *ir.Value) *ir.Value {
	return e.add(start, e.mul(e.sub(end, start), e.expand(fraction, -1)))
}

// across returns count positions in each box along one axis of an image, kept within it, and whether each
// lay within it anyway.
func (e expansion) across(boxes *ir.Value, axis, count int, size *ir.Value) (positions, inside *ir.Value) {
	diag.Require(count > 0, "crop_size must be positive")
	start, end := e.slice(boxes, span{1, axis, axis + 1, 1}), e.slice(boxes, span{1, axis + 2, axis + 3, 1})
	last := e.cast(e.sub(size, 1), ir.F32)
	if count == 1 {
		positions = e.mul(e.mul(e.add(start, end), 0.5), last)
	} else {
		step := e.div(e.mul(e.sub(end, start), last), count-1)
		positions = e.add(e.mul(start, last), e.mul(e.cast(e.iota(e.size(count)), ir.F32), step))
	}
	positions = e.expand(positions, 2-axis)
	inside = e.and(e.le(0, positions), e.le(positions, last))
	return e.where(inside, positions, 0), inside
}

func cropAndResize(e expansion, images, boxes *ir.Value) *ir.Value {
	p, size, image := e.pixelsOf(images), e.ints(3), e.along(e.in(2), 0, 3)
	y, rowInside := e.across(boxes, 0, size[0], p.height)
	x, columnInside := e.across(boxes, 1, size[1], p.width)
	var crops *ir.Value
	if tf.Choice(e.op, "method", "bilinear", "nearest") == "nearest" {
		crops = p.read(image, e.floor(e.add(y, 0.5)), e.floor(e.add(x, 0.5)))
	} else {
		left, right := e.floor(x), e.do(tf.Ceil, x)
		row := func(y *ir.Value) *ir.Value {
			return e.lerp(p.read(image, y, left), p.read(image, y, right), e.sub(x, left))
		}
		crops = e.lerp(row(e.floor(y)), row(e.do(tf.Ceil, y)), e.sub(y, e.floor(y)))
	}
	return e.where(e.expand(e.and(rowInside, columnInside), -1), crops, e.op.Float("extrapolation_value"))
}
