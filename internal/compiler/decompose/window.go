package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var windowRules = rules{
	tf.ExtractImagePatches: mapping(patches), tf.ExtractVolumePatches: mapping(patches),
	tf.Dilation2D:        pairwise(dilate),
	tf.MaxPoolWithArgmax: maxPoolWithArgmax,
	tf.MaxPool3D:         inTwoPools(tf.MaxPool), tf.AvgPool3D: inTwoPools(tf.AvgPool),
	tf.MaxPool: mapping(func(e expansion, x *ir.Value) *ir.Value {
		run, sizes := tf.ChannelWindow(e.op), e.Dims(x)
		need(run > 1 && !tf.FormatOf(e.op).ChannelsFirst)
		return e.Reduce(tf.Max, e.Reshape(x, append(sizes[:3], e.Fixed(static(x, 3)/run), e.Fixed(run))...), false, 4)
	}),
}

// maxTaps bounds a window that takes an op for each of its elements.
const maxTaps = 1 << 14

// taps returns, for each element of the op's window in order, what it reads from an image at every position.
func (e expansion) taps(x, padding *ir.Value) []*ir.Value {
	w := tf.WindowOf(e.op)
	spatial, margins := make([]int, len(w.Sizes)), make([]int, 2*x.Rank())
	for axis := range spatial {
		spatial[axis] = static(x, axis+1)
		need(w.Sizes[axis] >= 0)
	}
	diag.Require(ir.Product(w.Sizes...) <= maxTaps, "a window of %v has more than %d elements", w.Sizes, maxTaps)
	low, high := w.Pads(spatial)
	for axis := range spatial {
		margins[2*axis+2], margins[2*axis+3] = low[axis], high[axis]
	}
	if w.Padding != "VALID" {
		x = e.Op(tf.PadV2, x, table(e, ir.I32, margins, x.Rank(), 2), padding)
	}
	taps, strides := make([]*ir.Value, dense.Count(w.Sizes)), dense.Strides(w.Sizes)
	for tap := range taps {
		var spans []span
		for axis, positions := range w.Output(spatial) {
			start := tap / strides[axis] % w.Sizes[axis] * w.Dilations[axis]
			stop := start + max((positions-1)*w.Strides[axis]+1, 0)
			spans = append(spans, span{axis + 1, start, stop, w.Strides[axis]})
		}
		taps[tap] = e.slice(x, spans...)
	}
	return taps
}

func patches(e expansion, x *ir.Value) *ir.Value {
	return e.Concat(x.Rank()-1, e.taps(x, e.ScalarLike(x, 0))...)
}

// lowest returns the scalar that no element of x's type is below.
func (e expansion) lowest(x *ir.Value) *ir.Value {
	if x.Type().IsFloat() {
		return e.ScalarLike(x, math.Inf(-1))
	}
	low, _ := x.Type().IntRange()
	return table(e, x.Elem(), []int64{low})
}

func dilate(e expansion, x, filter *ir.Value) *ir.Value {
	weights, best := e.ReshapeTo(filter, static(filter, 0)*static(filter, 1), -1), e.lowest(x)
	taps := e.taps(x, best)
	var inside []*ir.Value // Integers have no infinity to pad with, so a sum with padding would wrap or win.
	if !x.Type().IsFloat() {
		inside = e.taps(e.Op(tf.OnesLike, x), e.ScalarLike(x, 0))
	}
	for i, tap := range taps {
		sum := e.Add(tap, e.at(weights, 0, i))
		if inside != nil {
			sum = e.Select(e.Equal(inside[i], 1), sum, tap)
		}
		best = e.Max(best, sum)
	}
	return best
}

func maxPoolWithArgmax(e expansion) []*ir.Value {
	x := e.in(0)
	pooled := e.Make(tf.MaxPool, e.op.Attrs, x)
	image := []int{1, static(x, 1), static(x, 2), static(x, 3)}
	count := e.Fixed(dense.Count(image))
	places, first := e.taps(e.ReshapeTo(e.Iota(count), image...), count.Value()), count.Value()
	for i, tap := range e.taps(x, e.lowest(x)) {
		first = e.Min(first, e.Select(e.Or(e.Equal(tap, pooled), e.Op(tf.NotEqual, tap, tap)), places[i], count))
	}
	elem := e.op.Out(1).Elem()
	first = e.Cast(first, elem)
	if e.op.Bool("include_batch_in_index") {
		first = e.Add(first, e.Mul(e.Cast(e.index(x, 0), elem), count.Static()))
	}
	return []*ir.Value{pooled, first}
}

// inTwoPools pools each plane of a volume, and then across the planes.
func inTwoPools(def *ir.Def) rule {
	return mapping(func(e expansion, x *ir.Value) *ir.Value {
		w := tf.WindowOf(e.op)
		need(!w.ChannelsFirst)
		pool := func(x *ir.Value, sizes, strides []int) *ir.Value {
			attrs := ir.Attrs{
				"ksize":   ir.ListOf(w.Join(1, sizes, 1)...),
				"strides": ir.ListOf(w.Join(1, strides, 1)...),
				"padding": w.Padding,
			}
			return e.Make(def, attrs, x)
		}
		sizes := e.Dims(x)
		batch, depth, channels := sizes[0], sizes[1], sizes[4]
		x = pool(e.Reshape(x, e.Product(batch, depth), sizes[2], sizes[3], channels), w.Sizes[1:], w.Strides[1:])
		height, width := e.Dim(x, 1), e.Dim(x, 2)
		planes := e.Reshape(x, batch, depth, e.Product(height, width), channels)
		x = pool(planes, []int{w.Sizes[0], 1}, []int{w.Strides[0], 1})
		return e.Reshape(x, batch, e.Dim(x, 1), height, width, channels)
	})
}
