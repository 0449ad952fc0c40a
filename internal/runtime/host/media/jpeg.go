package media

import (
	"image"
	"image/color"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// readJPEG reads colours as TensorFlow's decoder does. It takes the luma plane for gray and, if smooth,
// interpolates the chroma planes where package jpeg would repeat their samples.
func readJPEG(p picture, img image.Image, channels int, smooth bool) picture {
	planes, ok := img.(*image.YCbCr)
	if !ok {
		return p
	}
	ratio := planes.SubsampleRatio
	halfWidth := smooth && (ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422)
	halfHeight := smooth && (ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440)
	// neighbour returns a pixel of the second nearest chroma sample, which weighs a quarter.
	neighbour := func(at, size int, halved bool) int {
		if !halved {
			return at
		}
		return min(max(at-1+at%2*2, 0), size-1)
	}
	p.frames = []pixelAt{func(x, y int) color.NRGBA64 {
		light := planes.Y[planes.YOffset(x, y)]
		if channels == 1 {
			return widePixel(light, light, light, 0xff)
		}
		x2, y2 := neighbour(x, p.width, halfWidth), neighbour(y, p.height, halfHeight)
		near, beside := planes.COffset(x, y), planes.COffset(x2, y)
		below, far := planes.COffset(x, y2), planes.COffset(x2, y2)
		chroma := func(plane []uint8) uint8 {
			sixteenths := 9*int(plane[near]) + 3*int(plane[beside]) + 3*int(plane[below]) + int(plane[far])
			return uint8((sixteenths + 8 - x%2) >> 4)
		}
		r, g, b := color.YCbCrToRGB(light, chroma(planes.Cb), chroma(planes.Cr))
		return widePixel(r, g, b, 0xff)
	}}
	return p
}

// shrunk averages squares of pixels.
func (p picture) shrunk(ratio int) picture {
	diag.Require(slices.Contains([]int{1, 2, 4, 8}, ratio), "ratio must be 1, 2, 4 or 8, but is %d", ratio)
	if ratio == 1 {
		return p
	}
	small := p
	small.width, small.height = (p.width+ratio-1)/ratio, (p.height+ratio-1)/ratio
	small.frames = []pixelAt{func(x, y int) color.NRGBA64 {
		var r, g, b int
		area := ratio * ratio
		for i := range area {
			pixel := p.frames[0](min(x*ratio+i%ratio, p.width-1), min(y*ratio+i/ratio, p.height-1))
			r, g, b = r+int(pixel.R>>8), g+int(pixel.G>>8), b+int(pixel.B>>8)
		}
		mean := func(sum int) uint8 { return uint8((sum + area/2) / area) }
		return widePixel(mean(r), mean(g), mean(b), 0xff)
	}}
	return small
}
