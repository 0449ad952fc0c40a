package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var poolRules = rules{
	tf.MaxPool: mapping(maxPool), tf.MaxPoolV2: mapping(maxPool), tf.MaxPool3D: mapping(maxPool),
	tf.AvgPool: widening(avgPool), tf.AvgPool3D: widening(avgPool),

	tf.MaxPoolGrad:   mapping(maxPoolGradient),
	tf.MaxPoolGradV2: mapping(maxPoolGradient),
	tf.MaxPool3DGrad: mapping(maxPoolGradient),
	tf.AvgPoolGrad:   one(avgPoolGradient), tf.AvgPool3DGrad: one(avgPoolGradient),

	tf.LRN: widening(localResponse),
}

// overAllAxes returns a pool's window on an image of this shape.
func overAllAxes(w tf.Window, shape []int) hlo.Window {
	_, spatial, _ := w.Split(shape)
	low, high := w.Pads(spatial)
	return hlo.Window{
		Sizes: w.Join(1, w.Sizes, 1), Strides: w.Join(1, w.Strides, 1),
		Low: w.Join(0, low, 0), High: w.Join(0, high, 0),
	}
}

func maxPool(l lowering, x *ir.Value) *ir.Value {
	if l.op.Is(tf.MaxPool) && tf.ChannelWindow(l.op) > 1 {
		return l.ReduceWindow(hlo.Max, x, hlo.Window{Sizes: l.op.Ints("ksize"), Strides: l.op.Ints("strides")})
	}
	return l.ReduceWindow(hlo.Max, x, overAllAxes(tf.WindowOf(l.op), x.Shape()))
}

func maxPoolGradient(l lowering, x *ir.Value) *ir.Value {
	return l.SelectAndScatter(x, l.in(2), overAllAxes(tf.WindowOf(l.op), x.Shape()), hlo.GE)
}

func avgPool(l lowering, x *ir.Value) *ir.Value {
	w := tf.WindowOf(l.op)
	return l.perElement(l.ReduceWindow(hlo.Add, x, overAllAxes(w, x.Shape())), w, x.Shape())
}

// perElement divides a value for each window by the number of the image's elements in it.
func (l lowering) perElement(totals *ir.Value, w tf.Window, image []int) *ir.Value {
	_, spatial, _ := w.Split(image)
	_, axes, _ := w.Split(dense.Iota(len(image)))
	low, _ := w.Pads(spatial)
	positions, counts := w.Output(spatial), []int{1}
	for axis, size := range spatial {
		var finer []int
		for _, count := range counts {
			for position := range positions[axis] {
				start := position*w.Strides[axis] - low[axis]
				finer = append(finer, count*(min(start+w.Sizes[axis], size)-max(start, 0)))
			}
		}
		counts = finer
	}
	if len(counts) == 0 {
		return totals
	}
	if slices.Min(counts) == slices.Max(counts) {
		return l.Div(totals, l.Like(totals, float64(counts[0])))
	}
	divisors := l.ConstantOf(dense.FromNumbers(totals.Type().DType(), counts, positions...))
	return l.Div(totals, l.BroadcastInDim(divisors, totals.Shape(), axes...))
}

func avgPoolGradient(l lowering) *ir.Value {
	w, gradient := tf.WindowOf(l.op), l.widened(l.in(1))
	diag.Require(l.typ().Rank() == len(w.Sizes)+2, "the input's shape %v does not fit the window", l.shape())
	batch, spatial, channels := w.Split(l.shape())
	ir.SameShape(gradient.Shape(), w.Join(batch, w.Output(spatial), channels))
	if gradient.Type().Count() == 0 {
		return l.Full(l.typ(), 0)
	}
	low, high := backwards(w, spatial)
	gaps := slices.Clone(w.Strides)
	for axis := range gaps {
		gaps[axis]--
	}
	perElement := l.perElement(gradient, w, l.shape())
	shares := l.Pad(perElement, l.zero(gradient), w.Join(0, low, 0), w.Join(0, high, 0), w.Join(0, gaps, 0))
	return l.Convert(l.ReduceWindow(hlo.Add, shares, hlo.Window{Sizes: w.Join(1, w.Sizes, 1)}), l.elem())
}

func localResponse(l lowering, x *ir.Value) *ir.Value {
	radius := min(l.op.Int("depth_radius"), x.Dim(3))
	diag.Require(radius >= 0, "depth_radius cannot be negative")
	margin := []int{0, 0, 0, radius}
	window := hlo.Window{Sizes: []int{1, 1, 1, 2*radius + 1}, Low: margin, High: margin}
	sums := l.ReduceWindow(hlo.Add, l.Mul(x, x), window)
	base := l.Add(l.Like(x, l.op.Float("bias")), l.Mul(l.Like(x, l.op.Float("alpha")), sums))
	return l.Mul(x, l.Pow(base, l.Like(x, -l.op.Float("beta"))))
}
