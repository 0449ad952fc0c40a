package passes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// ConvolveBeforeUpsampling saves most of the work of a decoder's block. A resize mixes only pixels, and each tap of a
// filter only channels, so the two commute. Next to an infinite pixel the result may be an infinity, where a bilinear
// resize would take it from itself and give NaN.
var ConvolveBeforeUpsampling = rewrites("convolve-before-upsampling",
	"Applies each tap of a convolution to the small image that an upsampling would enlarge, and enlarges the results.",
	pattern("convolve-first", convolveFirst, tf.Conv2D))

func convolveFirst(r *ir.Rewriter, op *ir.Op) bool {
	x, filter := op.In(0), op.In(1)
	parts := []*ir.Value{x}
	if joined := tfbuild.Sole(x, tf.ConcatV2); joined != nil {
		parts = joined.Operands()[:len(joined.Operands())-1]
	}
	gains := func(part *ir.Value) bool { return upsampling(part) != nil }
	differs := func(part *ir.Value) bool {
		return !part.Type().Static() || !slices.Equal(part.Shape()[:3], x.Shape()[:3])
	}
	if !slices.ContainsFunc(parts, gains) || !isPlainConvolution(op) || slices.ContainsFunc(parts, differs) {
		return false
	}
	b, first := tfbuild.With(r.Builder), 0
	var sums, others, otherFilters []*ir.Value
	for _, part := range parts {
		own := b.Slice(filter, 2, first, first+part.Dim(3), 1)
		if resize := upsampling(part); resize != nil {
			r.Absorb(resize)
			sums = append(sums, convolveSmall(b, resize, own, tf.WindowOf(op)))
		} else {
			others, otherFilters = append(others, part), append(otherFilters, own)
		}
		first += part.Dim(3)
	}
	if len(others) > 0 {
		x, filter = b.Concat(3, others...), b.Concat(2, otherFilters...)
		sums = append(sums, r.MakeTyped(op.Def, op.Out(0).Type(), op.Attrs, x, filter))
	}
	return r.Replace(op, sumOf(b, sums))
}

func sumOf(b tfbuild.Builder, terms []*ir.Value) *ir.Value {
	sum := terms[0]
	for _, term := range terms[1:] {
		sum = b.Add(sum, term)
	}
	return sum
}

// upsampling returns the resize that gives a value to one reader, if enough channels gain. Its factors must be
// powers of two, with which all small pixels are spread exactly alike.
func upsampling(v *ir.Value) *ir.Op {
	const fewestChannels = 16
	op := tfbuild.Sole(v, tf.ResizeBilinear, tf.ResizeNearestNeighbor)
	if op == nil || op.Bool("align_corners") || !v.Type().Static() || !op.In(0).Type().Static() {
		return nil
	}
	small := op.In(0)
	enlarges := func(axis int) bool {
		size := small.Dim(axis)
		return slices.Contains([]int{2 * size, 4 * size, 8 * size}, v.Dim(axis))
	}
	if small.Elem() != ir.F32 || small.Type().Count() == 0 || small.Dim(3) < fewestChannels || !enlarges(1) || !enlarges(2) {
		return nil
	}
	return op
}

// isPlainConvolution reports whether a convolution of static NHWC images has a small, finite, constant filter over all
// channels, and a result for each pixel.
func isPlainConvolution(op *ir.Op) bool {
	const longestSide = 3
	x, filter, y := op.In(0), op.In(1).Constant(), op.Out(0)
	if filter == nil || !x.Type().Static() || !y.Type().Static() || y.Type().Count() == 0 || tf.FormatOf(op).ChannelsFirst {
		return false
	}
	if !filter.Small() && filter.Root().Encoding() != nil {
		return false // A device would lose its stored form.
	}
	w := tf.WindowOf(op)
	isDense := allEqual(w.Strides, 1) && allEqual(w.Dilations, 1) && op.In(1).Dim(2) == x.Dim(3)
	isSmall := slices.Max(w.Sizes) <= longestSide
	return isDense && isSmall && slices.Equal(x.Shape()[:3], y.Shape()[:3]) && isFinite(filter)
}

// isFinite reports whether float32 weights would leave zeros of the padding.
func isFinite(weights *ir.Constant) (finite bool) {
	weights.Borrow(func(t *tensor.Tensor) { finite = dense.AllFinite(dense.Values[float32](t)) })
	return finite
}

func convolveSmall(b tfbuild.Builder, resize *ir.Op, filter *ir.Value, w tf.Window) *ir.Value {
	x, large := resize.In(0), resize.Out(0)
	batch, height, channels, features := x.Dim(0), x.Dim(1), x.Dim(3), filter.Dim(3)
	low, _ := w.Pads(large.Shape()[1:3])
	taps := b.ReshapeTo(b.Transpose(filter, 2, 1, 0, 3), channels, w.Sizes[1]*w.Sizes[0]*features)
	y := b.Op(tf.MatMul, b.ReshapeTo(x, x.Type().Count()/channels, channels), taps)
	y = enlarge(b, resize, b.ReshapeTo(y, batch, height, x.Dim(2), w.Sizes[1], w.Sizes[0]*features), 2, low[1])
	y = enlarge(b, resize, b.ReshapeTo(y, batch, height, large.Dim(2), w.Sizes[0], features), 1, low[0])
	return b.ReshapeTo(y, batch, large.Dim(1), large.Dim(2), features)
}

// origin is a tap's result, at a distance from the small pixel in which a large one lies.
type origin struct{ tap, distance int }

// enlarge resizes z along an axis and sums its taps, which lie along axis 3. The first tap looks so many pixels back.
func enlarge(b tfbuild.Builder, resize *ir.Op, z *ir.Value, axis, back int) *ir.Value {
	size, sharesByPhase, reach := z.Dim(axis), sharesOf(resize, axis, z.Dim(3), back), 0
	for _, shares := range sharesByPhase {
		for s := range shares {
			reach = max(reach, s.distance, -s.distance)
		}
	}
	padded := b.PadAxis(z, axis, reach, reach, b.ScalarLike(z, 0))
	var phases []*ir.Value
	for _, shares := range sharesByPhase {
		var terms []*ir.Value
		inOrder := func(x, y origin) int { return cmp.Or(x.tap-y.tap, x.distance-y.distance) }
		for _, s := range slices.SortedFunc(maps.Keys(shares), inOrder) {
			term := b.Slice(b.Slice(padded, axis, reach+s.distance, reach+s.distance+size, 1), 3, s.tap, s.tap+1, 1)
			if resize.Is(tf.ResizeBilinear) {
				term = b.Mul(term, b.Along(b.Tensor(dense.Vector(shares[s]...)), axis, z.Rank()))
			}
			terms = append(terms, term)
		}
		phases = append(phases, sumOf(b, terms))
	}
	return b.Stack(axis+1, phases...)
}

// sharesOf returns, for each place of a large pixel within a small one, the shares of its origins by small pixel.
func sharesOf(resize *ir.Op, axis, taps, back int) []map[origin][]float32 {
	grid := tf.GridOf(resize, resize.In(0).Dim(axis), resize.Out(0).Dim(axis))
	before, after, weights := grid.Linear()
	if resize.Is(tf.ResizeNearestNeighbor) {
		before, weights = grid.Nearest(), make([]float64, grid.Out)
	}
	factor := grid.Out / grid.In
	phases := make([]map[origin][]float32, factor)
	for phase := range phases {
		phases[phase] = map[origin][]float32{}
	}
	for pixel := range grid.Out {
		add := func(tap, from int, share float64) {
			shares, s := phases[pixel%factor], origin{tap, from - pixel/factor}
			if share != 0 && shares[s] == nil {
				shares[s] = make([]float32, grid.In)
			}
			if share != 0 {
				shares[s][pixel/factor] += float32(share)
			}
		}
		for tap := range taps {
			if read := pixel + tap - back; read >= 0 && read < grid.Out {
				add(tap, before[read], 1-weights[read])
				add(tap, after[read], weights[read])
			}
		}
	}
	return phases
}
