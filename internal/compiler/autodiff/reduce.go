package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var reduceRules = rules{
	hlo.Reduce: fromConstant(reduceGradient), hlo.ReduceWindow: fromConstant(reduceWindowGradient),
	hlo.SelectAndScatter: byOperand(flat, selectAndScatterGradient, none),
}

func fromConstant(reduction rule) rule {
	return func(s step) *ir.Value {
		if s.index > 0 {
			refuse(s.op, " with respect to more than its one input")
		}
		return reduction(s)
	}
}

// combiner returns what a reduction combines elements with, which must be one of some ops.
func (s step) combiner(known ...*ir.Def) *ir.Def {
	combine, _ := hlo.Combiner(s.op.Regions()[len(s.op.Regions())-1])
	if !slices.Contains(known, combine) {
		refuse(s.op, " with this function")
	}
	return combine
}

func reduceGradient(s step) *ir.Value {
	axes, shape := s.op.Ints("dimensions"), s.x.Shape()
	switch s.combiner(hlo.Add, hlo.Mul, hlo.Max, hlo.Min) {
	case hlo.Add:
		return restored(s.Builder, s.dy, shape, axes...)
	case hlo.Mul:
		return s.Mul(restored(s.Builder, s.Mul(s.dy, s.in(1)), shape, axes...), productOfOthers(s.Builder, s.x, axes))
	}
	ties := s.Convert(s.Eq(s.x, restored(s.Builder, s.y, shape, axes...)), s.x.Elem())
	share := s.Div(s.dy, s.Max(s.Reduce(hlo.Add, ties, axes...), s.number(1)))
	return s.Mul(ties, restored(s.Builder, share, shape, axes...))
}

// productOfOthers multiplies what comes before each element by what comes after it, and so divides by no zero.
func productOfOthers(b hlo.Builder, x *ir.Value, axes []int) *ir.Value {
	order, count := append(hlo.OtherAxes(x.Rank(), axes), axes...), dense.Count(dense.Pick(x.Shape(), axes))
	moved := b.Transpose(x, order...)
	side := func(reverse bool) *ir.Value {
		attrs := ir.Attrs{"exclusive": true, "reverse": reverse}
		return b.Make(tf.Cumprod, attrs, b.Reshape(moved, x.Type().Count()/count, count), b.Scalar(ir.I32, 1))
	}
	return b.Transpose(b.Reshape(b.Mul(side(false), side(true)), moved.Shape()...), dense.Inverse(order)...)
}

// maxUnrolledTaps is the largest window whose taps are unrolled, which devices run faster than select_and_scatter.
const maxUnrolledTaps = 27

func reduceWindowGradient(s step) *ir.Value {
	w, combine := hlo.WindowOf(s.op), s.combiner(hlo.Add, hlo.Max, hlo.Min)
	if combine == hlo.Add {
		low, high := backwards(w, s.x.Shape(), s.y.Shape())
		spread := s.Pad(s.dy, s.number(0), low, high, hlo.Gaps(w.Strides))
		window := hlo.Window{Sizes: w.Sizes, Strides: w.BaseDilations, Dilations: w.Dilations}
		return s.ReduceWindow(hlo.Add, spread, window)
	}
	if dense.Count(w.Sizes) > maxUnrolledTaps && slices.Max(slices.Concat(w.Dilations, w.BaseDilations)) == 1 {
		return s.SelectAndScatter(s.x, s.dy, w, map[*ir.Def]hlo.Direction{hlo.Max: hlo.GE, hlo.Min: hlo.LE}[combine])
	}
	padded := s.Pad(s.x, s.in(1), w.Low, w.High, hlo.Gaps(w.BaseDilations))
	sum := s.tiles(padded, w)
	if sum == nil {
		sum = s.Like(padded, 0)
		s.eachTap(padded, s.y, w, func(starts []int, chosen *ir.Value) {
			sum = s.Add(sum, scattered(s.Builder, s.when(chosen, true), padded.Shape(), starts, w.Strides))
		})
	}
	return unpadded(s.Builder, sum, w.Low, w.High, hlo.Gaps(w.BaseDilations))
}

// backwards returns the padding under which the same window, on gradients that are spread by its strides,
// takes a position for each element of its dilated input.
func backwards(w hlo.Window, input, output []int) (low, high []int) {
	low = mapped(w.Low, func(axis, margin int) int { return spanned(w.Sizes[axis], w.Dilations[axis]) - 1 - margin })
	return low, mapped(w.Low, func(axis, margin int) int {
		return spanned(input[axis], w.BaseDilations[axis]) + margin - spanned(output[axis], w.Strides[axis])
	})
}

// tap returns the element at one offset of every window.
func tap(b hlo.Builder, x *ir.Value, starts, positions, strides []int) *ir.Value {
	limit := func(axis, start int) int { return start + spanned(positions[axis], strides[axis]) }
	return b.Slice(x, starts, mapped(starts, limit), strides)
}

// eachTap tells, for each offset in row-major order, the windows in which it is the first to equal best.
func (s step) eachTap(padded, best *ir.Value, w hlo.Window, visit func(starts []int, chosen *ir.Value)) {
	unclaimed := s.Full(best.Type().WithElem(ir.I1), 1)
	for index := range dense.Indices(w.Sizes) {
		starts := mapped(index, func(axis, i int) int { return i * w.Dilations[axis] })
		equal := s.Eq(tap(s.Builder, padded, starts, best.Shape(), w.Strides), best)
		visit(starts, s.And(unclaimed, equal))
		unclaimed = s.And(unclaimed, s.Not(equal))
	}
}

// tiles is the gradient of windows that lie side by side, where each element has one window and nothing
// needs adding. It returns nil for others.
func (s step) tiles(padded *ir.Value, w hlo.Window) *ir.Value {
	if !slices.Equal(w.Sizes, w.Strides) || slices.Max(append(hlo.Gaps(w.Dilations), 0)) > 0 {
		return nil
	}
	var split, outer, inner []int
	for axis, size := range w.Sizes {
		split, outer, inner = append(split, s.y.Dim(axis), size), append(outer, 2*axis), append(inner, 2*axis+1)
	}
	covered := mapped(w.Sizes, func(axis, size int) int { return size * s.y.Dim(axis) })
	origin := make([]int, len(outer))
	// The numbers of the taps are floats, so that all of this runs on one kind of vector.
	taps := dense.Count(w.Sizes)
	tapNumbers := dense.FromNumbers(s.x.Type().DType(), dense.Iota(taps), w.Sizes...)
	numbers := s.BroadcastInDim(s.ConstantOf(tapNumbers), split, inner...)
	best := s.Eq(s.Reshape(s.Slice(padded, origin, covered, nil), split...), s.BroadcastInDim(s.y, split, outer...))
	first := s.Reduce(hlo.Min, s.Select(best, numbers, s.number(float64(taps))), inner...)
	isFirst := s.Eq(numbers, s.BroadcastInDim(first, split, outer...))
	routed := s.Select(isFirst, s.BroadcastInDim(s.dy, split, outer...), s.number(0))
	ones := slices.Repeat([]int{1}, len(outer))
	return scattered(s.Builder, s.Reshape(routed, covered...), padded.Shape(), origin, ones)
}

// selectAndScatterGradient reads the gradient at the element that each window chose.
func selectAndScatterGradient(s step) *ir.Value {
	s.combiner(hlo.Add)
	region := s.op.Regions()[0]
	comparison := region.Returned()[0].From(hlo.Compare)
	var extreme *ir.Def
	if comparison != nil && slices.Equal(comparison.Operands(), region.Args()) {
		extreme = map[hlo.Direction]*ir.Def{hlo.GE: hlo.Max, hlo.LE: hlo.Min}[hlo.DirectionOf(comparison)]
	}
	if extreme == nil {
		refuse(s.op, " unless it selects the first maximum or minimum")
	}
	w, x, sum := hlo.WindowOf(s.op), s.in(0), s.Like(s.x, 0)
	gradient := s.Pad(s.dy, s.number(0), w.Low, w.High, nil)
	padded := s.Pad(x, s.Identity(extreme, x.Elem()), w.Low, w.High, nil)
	best := s.ReduceWindow(extreme, x, w)
	s.eachTap(padded, best, w, func(starts []int, chosen *ir.Value) {
		sum = s.Select(chosen, tap(s.Builder, gradient, starts, sum.Shape(), w.Strides), sum)
	})
	return sum
}
