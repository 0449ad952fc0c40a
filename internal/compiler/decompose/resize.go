package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var resizeRules = rules{
	tf.ResizeBicubic:     resampling(cubic),
	tf.ResizeArea:        resampling(area),
	tf.ScaleAndTranslate: resampling(filtered),
}

// sample is a new pixel: the weights of a run of original ones. Those past an edge stand for the edge.
type sample struct {
	first   int
	weights []float64
}

// normalized makes the weights sum to one, unless they sum to nothing.
func (s sample) normalized() sample {
	total := 0.0
	for _, weight := range s.weights {
		total += weight
	}
	for i := 0; i < len(s.weights) && math.Abs(total) > 1e-35; i++ {
		s.weights[i] /= total
	}
	return s
}

// resampling is the rule of a resize that treats rows and columns apart. Each tap of the samples gathers
// whole rows or columns.
func resampling(sampleOf func(e expansion, grid tf.Grid, axis, pixel int) sample) rule {
	return mapping(func(e expansion, x *ir.Value) *ir.Value {
		x = e.Cast(x, ir.F32)
		for i, size := range e.ints(1) {
			axis := i + 1
			grid := tf.Grid{
				In:           static(x, axis),
				Out:          size,
				AlignCorners: e.op.Attr("align_corners") == true,
				HalfPixel:    e.op.Attr("half_pixel_centers") == true,
			}
			samples, taps := make([]sample, size), 1
			for pixel := range samples {
				samples[pixel] = sampleOf(e, grid, i, pixel)
				taps = max(taps, len(samples[pixel].weights))
			}
			terms := make([]*ir.Value, taps)
			for tap := range terms {
				sources, weights := make([]int, size), make([]float64, size)
				for pixel, s := range samples {
					sources[pixel] = grid.Clamp(s.first + min(tap, len(s.weights)-1))
					if tap < len(s.weights) {
						weights[pixel] = s.weights[tap]
					}
				}
				tapped := e.Gather(x, e.Int32s(sources...), axis)
				terms[tap] = e.Mul(tapped, e.Along(table(e, ir.F32, weights, size), axis, 4))
			}
			x = e.Make(tf.AddN, nil, terms...)
		}
		return x
	})
}

// keys is Keys' cubic kernel, whose slope at a distance of one is a.
func keys(a, x float64) float64 {
	switch {
	case x <= 1:
		return ((a+2)*x-(a+3))*x*x + 1
	case x < 2:
		return ((a*x-5*a)*x+8*a)*x - 4*a
	}
	return 0
}

func cubic(_ expansion, grid tf.Grid, _, pixel int) sample {
	const steps = 1024 // TensorFlow looks its weights up in a table.
	position := float64(grid.Position(pixel))
	fraction := math.RoundToEven((position-math.Floor(position))*steps) / steps
	s := sample{int(math.Floor(position)) - 1, make([]float64, 4)}
	for tap := range s.weights {
		if distance := math.Abs(float64(tap-1) - fraction); !grid.HalfPixel {
			s.weights[tap] = keys(-0.75, distance)
		} else if grid.Clamp(s.first+tap) == s.first+tap {
			s.weights[tap] = keys(-0.5, distance)
		}
	}
	return s.normalized()
}

func area(_ expansion, grid tf.Grid, _, pixel int) sample {
	start, end := float64(grid.Position(pixel)), float64(grid.Position(pixel+1))
	s := sample{first: int(start)}
	for edge := math.Floor(start); edge < end; edge++ {
		s.weights = append(s.weights, (min(edge+1, end)-max(edge, start))/float64(grid.Scale()))
	}
	return s
}

// filter is a sampling kernel: a weight for each distance up to a radius.
type filter struct {
	radius float32
	weight func(distance float64) float64
}

var filters = map[string]filter{
	"lanczos1": lanczos(1), "lanczos3": lanczos(3), "lanczos5": lanczos(5),
	"keyscubic": {2, func(x float64) float64 { return keys(-0.5, x) }},
	"triangle":  {1, func(x float64) float64 { return max(1-x, 0) }},
	"gaussian":  {1.5, func(x float64) float64 { return below(x, 1.5) * math.Exp(-2*x*x) }},
	"box":       {1, func(x float64) float64 { return (below(x, 0.5) + 1 - below(0.5, x)) / 2 }},
	"mitchellcubic": {2, func(x float64) float64 {
		if x < 1 {
			return (7.0/6*x-2)*x*x + 8.0/9
		}
		return below(x, 2) * (((-7.0/18*x+2)*x-10.0/3)*x + 16.0/9)
	}},
}

func below(x, limit float64) float64 {
	if x < limit {
		return 1
	}
	return 0
}

func lanczos(radius float64) filter {
	return filter{float32(radius), func(x float64) float64 {
		if x <= 1e-3 {
			return 1
		}
		angle := math.Pi * x
		return below(x, radius) * radius * math.Sin(angle) * math.Sin(angle/radius) / (math.Pi * math.Pi * x * x)
	}}
}

func filtered(e expansion, grid tf.Grid, axis, pixel int) sample {
	scales, shifts := dense.Values[float32](e.constant(2)), dense.Values[float32](e.constant(3))
	f, ok := filters[e.op.Str("kernel_type")]
	diag.Require(ok, "there is no sampling kernel named %q", e.op.Str("kernel_type"))
	diag.Require(len(scales) == 2 && len(shifts) == 2 && scales[axis] > 0,
		"scale and translation must each hold two numbers, and scales be positive")
	step, width := 1/scales[axis], float32(1)
	if e.op.Bool("antialias") {
		width = max(step, 1)
	}
	centre := float32((float32(pixel)+0.5)*step) - float32(step*shifts[axis])
	if centre < 0 || centre > float32(grid.In) {
		return sample{}
	}
	reach := float32(f.radius * width)
	s := sample{first: grid.Clamp(int(math.Ceil(float64(centre - reach - 0.5))))}
	for source := s.first; source <= grid.Clamp(int(math.Floor(float64(centre+reach-0.5)))); source++ {
		s.weights = append(s.weights, f.weight(math.Abs(float64((float32(source)+0.5-centre)*(1/width)))))
	}
	return s.normalized()
}
