package media

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

var warpKernels = host.Table{
	host.Bind(warp, tf.ImageProjectiveTransformV2, tf.ImageProjectiveTransformV3),
}

// fillModes bring a coordinate that lies outside an axis back into it.
var fillModes = map[string]func(at, size float32) float32{
	"NEAREST": func(at, _ float32) float32 { return at },
	"WRAP": func(at, size float32) float32 {
		if at < 0 {
			return at + size*float32(int(-at/(size-1))+1)
		}
		return at - size*float32(int(at/(size-1)))
	},
	"REFLECT": func(at, size float32) float32 {
		at -= 2 * size * float32(int(at/(2*size)))
		switch {
		case at < -size:
			return at + 2*size
		case at < 0:
			return -at - 1
		case at >= size:
			return 2*size - at - 1
		}
		return at
	},
}

func warp(c *host.Call) {
	images, transforms, size := c.Ranked(0, 4), dense.Values[float32](c.Ranked(1, 2)), c.Ints(2)
	batch, height, width, channels := images.Dim(0), images.Dim(1), images.Dim(2), images.Dim(3)
	if transforms := c.In(1); transforms.Dim(1) != 8 || transforms.Dim(0) != batch && transforms.Dim(0) != 1 {
		diag.Throwf("there must be 8 numbers for each image or for all, but shape %v is given", transforms.Shape())
	}
	isSize := len(size) == 2 && min(size[0], size[1]) > 0
	diag.Require(isSize, "the result's size must be two positive numbers, but is %v", size)
	bringBack := fillModes[tf.Choice(c.Op, "fill_mode", "CONSTANT", "NEAREST", "WRAP", "REFLECT")]
	place := func(at float32, size int) float64 {
		if last := float32(size - 1); bringBack != nil && (at < 0 || at > last) {
			if size == 1 {
				return 0
			}
			at = min(max(bringBack(at, float32(size)), 0), last)
		}
		return float64(at)
	}
	nearest, fill := tf.Choice(c.Op, "interpolation", "NEAREST", "BILINEAR") == "NEAREST", 0.0
	if len(c.Inputs) > 3 {
		fill = c.Number(3)
	}
	pixels := dense.Numbers[float64](images)
	warped := make([]float64, 0, c.CheckCount(batch*size[0]*size[1]*channels, "pixels"))
	for index := range dense.Indices([]int{batch, size[0], size[1]}) {
		t, row, column := transforms[8*index[0]%len(transforms):], float32(index[1]), float32(index[2])
		scale := t[6]*column + t[7]*row + 1
		x, y := place((t[0]*column+t[1]*row+t[2])/scale, width), place((t[3]*column+t[4]*row+t[5])/scale, height)
		for channel := range channels {
			read := func(y, x float64) float64 {
				if !(y >= 0 && y < float64(height) && x >= 0 && x < float64(width)) {
					return fill
				}
				return pixels[((index[0]*height+int(y))*width+int(x))*channels+channel]
			}
			top, left := math.Floor(y), math.Floor(x)
			across := func(y float64) float64 { return (left+1-x)*read(y, left) + (x-left)*read(y, left+1) }
			switch {
			case scale == 0:
				warped = append(warped, fill)
			case nearest:
				warped = append(warped, read(math.Round(y), math.Round(x)))
			default:
				warped = append(warped, (top+1-y)*across(top)+(y-top)*across(top+1))
			}
		}
	}
	c.Return(dense.FromNumbers(images.DType(), warped, batch, size[0], size[1], channels))
}
