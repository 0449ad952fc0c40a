package media

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	_ "image/png" // It registers its format with package image, as bmp does.
	"slices"
	"strings"

	_ "golang.org/x/image/bmp"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var imageKernels = host.Table{
	host.Bind(jpegShape, tf.ExtractJpegShape),
	host.Bind(decodeImage, tf.DecodeJpeg, tf.DecodeAndCropJpeg),
	host.Bind(decodeImage, tf.DecodePng, tf.DecodeBmp, tf.DecodeGif, tf.DecodeImage),
}

// maxPixels bounds what a few bytes of a header can make a decoder allocate.
const maxPixels = 1 << 27

// pixelAt gives a pixel's red, green, blue and alpha.
type pixelAt func(x, y int) color.NRGBA64

// picture is a decoded file.
type picture struct {
	width, height int
	channels      int // Those that the file has.
	frames        []pixelAt
	gray          func(color.NRGBA64) uint16
}

func decodeImage(c *host.Call) {
	data, channels := []byte(c.Text(0)), c.Op.Int("channels")
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	diag.Require(err == nil, "the %d bytes are not a JPEG, PNG, GIF or BMP image: %v", len(data), err)
	if config.Width > maxPixels/max(config.Height, 1) {
		diag.Limit.Throwf("an image of %d by %d has more than %d pixels", config.Width, config.Height, maxPixels)
	}
	c.CheckElements(c.DType(0), []int{config.Height, config.Width, cmp.Or(channels, 3)})
	var p picture
	if format == "gif" {
		p = readAnimation(c, data)
	} else {
		decoded, _, err := image.Decode(bytes.NewReader(data))
		diag.Require(err == nil, "the image is damaged: %v", err)
		p = readStill(decoded, format, data)
		if format == "jpeg" {
			p = readJPEG(p, decoded, channels, c.Op.Bool("fancy_upscaling")).shrunk(c.Op.Int("ratio"))
		}
	}
	if c.Op.Is(tf.DecodeGif) {
		channels = 3
	} else if channels == 0 {
		channels = p.channels
	}
	if c.Op.Is(tf.DecodeAndCropJpeg) {
		p = p.cropped(c.Ints(1))
	}
	if c.Op.Is(tf.DecodeGif) || c.Op.Is(tf.DecodeImage) && format == "gif" && c.Op.Bool("expand_animations") {
		c.Return(p.tensor(c.DType(0), channels))
		return
	}
	if len(p.frames) != 1 && !c.Op.Is(tf.DecodeImage) {
		diag.Throwf("the image has %d frames, where one is expected", len(p.frames))
	}
	p.frames = p.frames[:1]
	c.Return(dense.Reshape(p.tensor(c.DType(0), channels), p.height, p.width, channels))
}

// straight reads pixels without multiplying by alpha, which would lose the colour of transparent ones.
func straight(img image.Image) pixelAt {
	return func(x, y int) color.NRGBA64 {
		pixel := img.At(x, y)
		if p, ok := pixel.(color.NRGBA); ok {
			return widePixel(p.R, p.G, p.B, p.A)
		}
		return color.NRGBA64Model.Convert(pixel).(color.NRGBA64)
	}
}

func widePixel(r, g, b, a uint8) color.NRGBA64 {
	return color.NRGBA64{R: uint16(r) * 0x101, G: uint16(g) * 0x101, B: uint16(b) * 0x101, A: uint16(a) * 0x101}
}

// weighed returns 2¹⁵ times the gray that libpng makes of a colour. It rounds 16 bits to the nearest, and 8 down.
func weighed(r, g, b uint16) int { return 9797*int(r) + 19234*int(g) + 3737*int(b) }

func luma(p color.NRGBA64) uint16 { return uint16((weighed(p.R, p.G, p.B) + 1<<14) >> 15) }

func narrowLuma(p color.NRGBA64) uint16 { return uint16(weighed(p.R>>8, p.G>>8, p.B>>8)>>15) * 0x101 }

func readStill(img image.Image, format string, data []byte) picture {
	p := picture{img.Bounds().Dx(), img.Bounds().Dy(), 3, []pixelAt{straight(img)}, narrowLuma}
	palette, _ := img.ColorModel().(color.Palette)
	switch model := img.ColorModel(); {
	case palette != nil:
		if slices.ContainsFunc(palette, isTranslucent) {
			p.channels = 4
		}
	case model == color.GrayModel || model == color.Gray16Model:
		p.channels = 1
	case model == color.NRGBAModel || model == color.NRGBA64Model:
		p.channels = 4
	}
	// Package png gives gray with alpha as colours, so only the header tells.
	const pngDepth, pngColourType, pngHasColour = 24, 25, 2
	if format == "png" && p.channels == 4 && data[pngColourType]&pngHasColour == 0 {
		p.channels = 2
	}
	if format == "png" && data[pngDepth] == 16 {
		p.gray = luma
	}
	return p
}

func readAnimation(c *host.Call, data []byte) picture {
	animation := diag.Must(gif.DecodeAll(bytes.NewReader(data)))
	p := picture{width: animation.Config.Width, height: animation.Config.Height, channels: 3, gray: narrowLuma}
	if len(animation.Image) > maxPixels/max(p.width*p.height, 1) {
		diag.Limit.Throwf("the animation has more than %d pixels", maxPixels)
	}
	canvas := image.NewNRGBA(image.Rect(0, 0, p.width, p.height))
	for _, frame := range animation.Image {
		c.Charge(int64(len(canvas.Pix)))
		canvas = &image.NRGBA{Pix: slices.Clone(canvas.Pix), Stride: canvas.Stride, Rect: canvas.Rect}
		draw.Draw(canvas, frame.Rect, frame, frame.Rect.Min, draw.Over)
		p.frames = append(p.frames, straight(canvas))
	}
	return p
}

func (p picture) cropped(window []int) picture {
	isBox := len(window) == 4 && min(window[0], window[1]) >= 0 && min(window[2], window[3]) >= 1
	fits := isBox && window[0]+window[2] <= p.height && window[1]+window[3] <= p.width
	diag.Require(fits, "the window %v does not fit an image of height %d and width %d", window, p.height, p.width)
	whole := p.frames[0]
	p.height, p.width = window[2], window[3]
	p.frames = []pixelAt{func(x, y int) color.NRGBA64 { return whole(window[1]+x, window[0]+y) }}
	return p
}

func (p picture) tensor(dtype tensor.DType, channels int) *tensor.Tensor {
	shape := []int{len(p.frames), p.height, p.width, channels}
	values := make([]uint16, 0, dense.Count(shape))
	for _, frame := range p.frames {
		for i := range p.height * p.width {
			pixel := frame(i%p.width, i/p.width)
			if channels < 3 {
				values = append(values, []uint16{p.gray(pixel), pixel.A}[:channels]...)
			} else {
				values = append(values, []uint16{pixel.R, pixel.G, pixel.B, pixel.A}[:channels]...)
			}
		}
	}
	if dtype == tensor.Float32 {
		fractions := make([]float32, len(values))
		for i, value := range values {
			fractions[i] = float32(value) / 0xffff
		}
		return dense.Of(fractions, shape...)
	}
	for i := 0; dtype == tensor.Uint8 && i < len(values); i++ {
		values[i] >>= 8
	}
	return dense.FromNumbers(dtype, values, shape...)
}

func jpegShape(c *host.Call) {
	config, err := jpeg.DecodeConfig(strings.NewReader(c.Text(0)))
	diag.Require(err == nil, "cannot read the header of a JPEG: %v", err)
	channels := 3
	switch config.ColorModel {
	case color.GrayModel:
		channels = 1
	case color.CMYKModel:
		channels = 4
	}
	c.Return(host.IntVector(c.DType(0), []int{config.Height, config.Width, channels}))
}

func isTranslucent(c color.Color) bool {
	_, _, _, alpha := c.RGBA()
	return alpha != 0xffff
}
