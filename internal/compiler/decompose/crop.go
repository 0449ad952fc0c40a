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
	sizes := e.Dims(images)
	return pixels{e, e.Reshape(images, e.Product(sizes[:3]...), sizes[3]), sizes[1].Value(), sizes[2].Value()}
}

// read returns float32 channels for indices that broadcast together. Rows and columns may be floats.
func (p pixels) read(image, row, column *ir.Value) *ir.Value {
	index := p.Add(p.Mul(p.Add(p.Mul(image, p.height), p.Cast(row, ir.I32)), p.width), p.Cast(column, ir.I32))
	return p.Cast(p.Gather(p.flat, index, 0), ir.F32)
}

func (e expansion) lerp(start, end, fraction *ir.Value) *ir.Value {
	return e.Add(start, e.Mul(e.Sub(end, start), e.ExpandDims(fraction, -1)))
}

// across returns count positions in each box along one axis of an image, kept within it, and whether each
// lay within it anyway.
func (e expansion) across(boxes *ir.Value, axis, count int, size *ir.Value) (positions, inside *ir.Value) {
	diag.Require(count > 0, "crop_size must be positive")
	start, end := e.slice(boxes, span{1, axis, axis + 1, 1}), e.slice(boxes, span{1, axis + 2, axis + 3, 1})
	last := e.Cast(e.Sub(size, 1), ir.F32)
	if count == 1 {
		positions = e.Mul(e.Mul(e.Add(start, end), 0.5), last)
	} else {
		step := e.RealDiv(e.Mul(e.Sub(end, start), last), count-1)
		positions = e.Add(e.Mul(start, last), e.Mul(e.Cast(e.Iota(e.Fixed(count)), ir.F32), step))
	}
	positions = e.ExpandDims(positions, 2-axis)
	inside = e.And(e.LessEqual(0, positions), e.LessEqual(positions, last))
	return e.Select(inside, positions, 0), inside
}

func cropAndResize(e expansion, images, boxes *ir.Value) *ir.Value {
	p, size, image := e.pixelsOf(images), e.ints(3), e.Along(e.in(2), 0, 3)
	y, rowInside := e.across(boxes, 0, size[0], p.height)
	x, columnInside := e.across(boxes, 1, size[1], p.width)
	var crops *ir.Value
	if tf.Choice(e.op, "method", "bilinear", "nearest") == "nearest" {
		crops = p.read(image, e.Floor(e.Add(y, 0.5)), e.Floor(e.Add(x, 0.5)))
	} else {
		left, right := e.Floor(x), e.Op(tf.Ceil, x)
		row := func(y *ir.Value) *ir.Value {
			return e.lerp(p.read(image, y, left), p.read(image, y, right), e.Sub(x, left))
		}
		crops = e.lerp(row(e.Floor(y)), row(e.Op(tf.Ceil, y)), e.Sub(y, e.Floor(y)))
	}
	return e.Select(e.ExpandDims(e.And(rowInside, columnInside), -1), crops, e.op.Float("extrapolation_value"))
}
