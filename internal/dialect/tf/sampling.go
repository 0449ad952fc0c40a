package tf

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Grid specifies where the pixels of a resized axis lie in the original. Its arithmetic is in float32, step by
// step as TensorFlow's is, since a rounding can decide which pixel is read.
type Grid struct {
	In, Out                 int
	AlignCorners, HalfPixel bool
}

// GridOf returns the grid of a resize op, or of its gradient, from one size to another.
func GridOf(op *ir.Op, in, out int) Grid {
	g := Grid{in, out, op.Bool("align_corners"), op.Bool("half_pixel_centers")}
	diag.Require(!g.AlignCorners || !g.HalfPixel, "align_corners and half_pixel_centers exclude each other")
	return g
}

// Scale returns the distance between new pixels, in original ones.
func (g Grid) Scale() float32 {
	if g.AlignCorners && g.Out > 1 {
		return float32(g.In-1) / float32(g.Out-1)
	}
	return float32(g.In) / float32(g.Out)
}

// Position returns where a new pixel lies.
func (g Grid) Position(pixel int) float32 {
	if g.HalfPixel {
		return float32((float32(pixel)+0.5)*g.Scale()) - 0.5
	}
	return float32(pixel) * g.Scale()
}

// Clamp returns the original pixel nearest to an index.
func (g Grid) Clamp(index int) int { return min(max(index, 0), g.In-1) }

// Nearest returns the original pixel that each new one copies.
func (g Grid) Nearest() []int {
	sources := make([]int, g.Out)
	for pixel := range sources {
		position := float64(g.Position(pixel))
		if g.HalfPixel {
			position = float64(float32((float32(pixel) + 0.5) * g.Scale()))
		} else if g.AlignCorners {
			position = math.Round(position)
		}
		sources[pixel] = g.Clamp(int(position))
	}
	return sources
}

// Linear returns the two original pixels around each new one, and the weight of the second.
func (g Grid) Linear() (before, after []int, weights []float64) {
	for pixel := range g.Out {
		position := float64(g.Position(pixel))
		before = append(before, g.Clamp(int(math.Floor(position))))
		after = append(after, g.Clamp(int(math.Ceil(position))))
		weights = append(weights, position-math.Floor(position))
	}
	return before, after, weights
}
