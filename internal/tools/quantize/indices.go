package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Some floats count things. Those that become a size or an index must be exact, and those that follow from a
// dynamic dimension have no range that calibration could show.

// exactOperands returns the floats that an op turns into integers, or tests for equality.
func exactOperands(op *ir.Op) []*ir.Value {
	if op.Is(tfl.Cast) {
		result := op.Out(0)
		isPixels := result.Elem() == ir.U8 && onlyReturned(result)
		if result.Type().IsInteger() && result.Elem() != ir.I1 && !isPixels {
			return floatsAmong(op.Operands())
		}
	}
	if op.Is(tfl.Range, tfl.Bucketize, tfl.Equal, tfl.NotEqual, tfl.Unique) {
		return floatsAmong(op.Operands())
	}
	return nil
}

// isLearned reports whether an op is a layer with many weights. What it gives is an estimate anyway.
func isLearned(op *ir.Op) bool {
	found := weightsOf(op)
	return len(found) > 0 && !op.Is(tfl.Gather, tfl.EmbeddingLookup) &&
		op.In(found[0].operand).Type().Count() >= minWeights
}

// protectIndices keeps in float all that leads to an exact operand, from the inputs or the last learned layer on.
func (g *guard) protectIndices() {
	var pending, written []*ir.Value
	for op := range g.m.Walk() {
		if !g.smooth[op] || !op.Is(tfl.Equal, tfl.NotEqual) {
			pending = append(pending, exactOperands(op)...)
		}
		if op.Is(tfl.AssignVariable) {
			written = append(written, op.In(1))
		}
	}
	for seen := map[*ir.Value]bool{}; len(pending) > 0; pending = pending[1:] {
		v := pending[0]
		if seen[v] || !isFloat(v) {
			continue
		}
		seen[v], g.unroundable[v] = true, "it becomes a size or an index"
		switch op := v.Producer(); {
		case op == nil:
			pending = append(pending, passedTo(v.Block().Parent(), v.Index())...)
		case len(op.Regions()) > 0:
			pending = append(pending, passedTo(op, v.Index())...)
		case op.Is(tfl.ReadVariable):
			pending = append(pending, written...)
		case isLearned(op):
			g.limit(op, asFloat)
		case !op.Is(tfl.FakeQuant):
			g.limit(op, asFloat)
			pending = append(pending, op.Operands()...)
		}
	}
}

// passedTo returns the values that may arrive at a position of a loop's or a branch's results.
func passedTo(op *ir.Op, position int) (values []*ir.Value) {
	if !op.Is(tfl.While, tfl.If) {
		return nil
	}
	if op.Is(tfl.While) {
		values = append(values, op.In(position))
	}
	for _, region := range op.Regions() {
		if position < len(region.Returned()) {
			values = append(values, region.Returned()[position])
		}
	}
	return values
}

// protectSizes keeps in float all that grows or shrinks with a dynamic dimension.
func (g *guard) protectSizes() {
	sized := map[*ir.Value]bool{}
	for op := range g.m.Walk() {
		reads := slices.ContainsFunc(op.Operands(), func(v *ir.Value) bool { return sized[v] && isFloat(v) })
		gives := measuresSize(op) || passesSizeOn(op, sized)
		if reads || gives {
			g.limit(op, asHybrid)
		}
		if bound, bounded := bounds[op.Def]; reads && bounded {
			g.spans[op.Out(0)] = bound
		} else {
			g.passSpanOn(op)
		}
		for i, result := range op.Results() {
			if isPosition := op.Is(tfl.TopKV2) && i > 0; gives && result.Elem() != ir.I1 && !isPosition {
				sized[result], g.unroundable[result] = true, "its range follows a dynamic dimension"
			}
		}
	}
}

// passSpanOn widens the range of what is picked from a value with a span, or added to it.
func (g *guard) passSpanOn(op *ir.Op) {
	for i, v := range op.Operands() {
		span, spanned := g.spans[v]
		if spanned && op.Is(selecting...) {
			g.spans[op.Out(0)] = g.spans[op.Out(0)].hull(span)
		}
		if spanned && op.Is(tfl.Add) && op.Str(tfl.Activation) == "NONE" {
			other := g.extent(op.In(1 - i))
			g.spans[op.Out(0)] = interval{other.low + span.low, other.high + span.high}
		}
	}
}

// measuresSize reports whether an op gives a dynamic dimension, or a sum along one.
func measuresSize(op *ir.Op) bool {
	if !op.Is(tfl.Shape, tfl.Sum, tfl.Cumsum, tfl.BatchMatMul) || op.In(0).Type().Static() {
		return false
	}
	x := op.In(0)
	if op.Is(tfl.Shape) || !x.Type().Ranked() {
		return true
	}
	if op.Is(tfl.BatchMatMul) {
		summed := x.Dim(-1)
		if op.Bool("adj_x") {
			summed = x.Dim(-2)
		}
		return summed == ir.Dynamic && !isWeighting(x) && !isWeighting(op.In(1))
	}
	axes, known := op.In(1).Ints()
	alongDynamic := !known || slices.ContainsFunc(axes, func(axis int) bool { return x.Dim(axis) == ir.Dynamic })
	return alongDynamic && !isWeighting(x)
}

// isWeighting reports whether a value has a softmax for a factor, which makes a sum of it a mean.
func isWeighting(v *ir.Value) bool {
	isSoftmax := func(v *ir.Value) bool {
		for v.From(views...) != nil {
			v = v.Producer().In(0)
		}
		return v.From(tfl.Softmax) != nil
	}
	product := v.From(tfl.Mul)
	return isSoftmax(v) || product != nil && slices.ContainsFunc(product.Operands(), isSoftmax)
}

// passesSizeOn reports whether the range of an op's result follows a dynamic dimension, since an operand's does.
func passesSizeOn(op *ir.Op, sized map[*ir.Value]bool) bool {
	var carriers []*ir.Value // Other operands give shapes and positions.
	for i, v := range op.Operands() {
		isData := i == 0 && !op.Is(tfl.Fill, tfl.Split, tfl.EmbeddingLookup, tfl.OneHot,
			tfl.TransposeConv, tfl.Conv3DTranspose, tfl.ScatterNd)
		isTerm := op.Is(tfl.Add, tfl.Sub, tfl.Mul, tfl.Div, tfl.FloorDiv, tfl.Maximum, tfl.Minimum,
			tfl.Range, tfl.Pack, tfl.Concatenation)
		if sized[v] && (isFloat(v) || isData || isTerm || op.Is(tfl.Fill) && i == 1) {
			carriers = append(carriers, v)
		}
	}
	if len(carriers) == 2 {
		isInverse := func(v *ir.Value) bool { return v.From(tfl.Rsqrt, tfl.Div) != nil }
		isRatio := op.Is(tfl.Div) || op.Is(tfl.Mul) && isInverse(carriers[0]) != isInverse(carriers[1])
		whole := op.In(-1).From(tfl.Floor)
		isFraction := op.Is(tfl.Sub) && whole != nil && whole.In(0) == op.In(0)
		if isRatio || isFraction {
			return false
		}
	}
	_, bounded := bounds[op.Def]
	return len(carriers) > 0 && !bounded && !op.Is(tfl.FakeQuant, tfl.ZerosLike, tfl.ArgMax, tfl.ArgMin)
}

// bounds gives the results of the functions that have a range whatever their operand.
var bounds = map[*ir.Def]interval{
	tfl.Sin: {-1, 1}, tfl.Cos: {-1, 1}, tfl.Tanh: {-1, 1}, tfl.Sign: {-1, 1},
	tfl.L2Normalization: {-1, 1}, tfl.ReluN1To1: {-1, 1},
	tfl.Logistic: {0, 1}, tfl.Softmax: {0, 1}, tfl.Relu0To1: {0, 1}, tfl.Relu6: {0, 6},
}
