package plan

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// Filters says how a constant of Places matrices follows from the matrices of a filter's taps, element by
// element. A device that rearranges the matrices can do so to the taps, which are fewer.
type Filters struct {
	Places int
	Shape  []int // Of the taps: down, across, inputs, outputs.
	Taps   View
	w      winograd
}

// filters returns the transformed filters: a matrix from inputs to outputs for each place in a tile.
func (w winograd) filters(kernel array) *Buffer {
	f, count := &Filters{w.side() * w.side(), kernel.shape, kernel.View, w}, kernel.shape[2]*kernel.shape[3]
	typ := ir.Tensor(ir.F32, f.Places, count)
	name := fmt.Sprint("winograd", w, kernel.shape, kernel.Offset, kernel.Strides)
	recipe := ir.Recipe(typ, name, func(in []*tensor.Tensor) *tensor.Tensor {
		transformed := dense.View[float32](memory.Allocate(4 * typ.Count()))
		f.Transform(transformed, count, dense.Values[float32](dense.Strided(in[0], kernel.Offset, kernel.shape, kernel.Strides)))
		return dense.Of(transformed, typ.Shape()...)
	}, kernel.Buffer.Constant)
	return &Buffer{Storage: Constant, Type: tensor.Float32, Count: typ.Count(), Constant: recipe, Filters: f}
}

// Transform takes a run of elements for each tap, and writes one for each place, stride apart. It rounds
// only its results.
func (f *Filters) Transform(dst []float32, stride int, taps []float32) {
	const block = 256 // Filters at a time, so that their sums stay in the cache.
	side, count := f.w.side(), len(taps)/(filterSize*filterSize)
	points, sums := f.w.points(), make([]float64, side*filterSize*block)
	for first := 0; first < count; first += block {
		size := min(block, count-first)
		for across := range filterSize {
			evaluateTaps(points, sums[across*block:], filterSize*block, taps[first+across*count:], filterSize*count, size)
		}
		for down := range side {
			evaluateTaps(points, dst[first+down*side*stride:], stride, sums[down*filterSize*block:], block, size)
		}
	}
}

// point is where a filter's polynomial is evaluated, with the factor that interpolation needs there.
type point struct{ at, scale float64 }

// points returns 0, and then +p of each pair. The factor at -p is the same.
func (w winograd) points() []point {
	points := []point{{0, 1}}
	for _, p := range w {
		points[0].scale /= -p * p
		scale := 1 / (2 * p * p)
		for _, other := range w {
			if other != p {
				scale /= p*p - other*other
			}
		}
		points = append(points, point{p, scale})
	}
	return points
}

// evaluateTaps takes three runs of coefficients, and writes the values at 0, at each pair, and at infinity.
func evaluateTaps[To, From float32 | float64](points []point, dst []To, dstStride int, src []From, srcStride, size int) {
	a, b, c := src[:size], src[srcStride:][:size], src[2*srcStride:][:size]
	zero, infinity, scale := dst[:size], dst[(2*len(points)-1)*dstStride:][:size], points[0].scale
	for i := range zero {
		zero[i], infinity[i] = To(scale*float64(a[i])), To(c[i])
	}
	for pair, p := range points[1:] {
		plus, minus := dst[(1+2*pair)*dstStride:][:size], dst[(2+2*pair)*dstStride:][:size]
		wa, wb, wc := p.scale, p.scale*p.at, p.scale*p.at*p.at
		for i := range plus {
			even, odd := wa*float64(a[i])+wc*float64(c[i]), wb*float64(b[i])
			plus[i], minus[i] = To(even+odd), To(even-odd)
		}
	}
}
