package quantize

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// lathe measures an integer op as exact arithmetic with one rounding. Some kernels of the stock interpreter take
// shortcuts, or fail. An op gets integers only where those kernels give what lathe measures.

// exceedsDelegateRank reports whether XNNPACK would fail on the QUANTIZE and DEQUANTIZE around an op.
func exceedsDelegateRank(op *ir.Op) bool {
	tensors := floatsAmong(slices.Concat(op.Operands(), op.Results()))
	return slices.ContainsFunc(tensors, func(v *ir.Value) bool { return v.Rank() > tfl.DelegateRank })
}

func (g *guard) avoidStockFaults() {
	for op := range g.m.Walk() {
		switch storage := g.activations(); {
		case op.Has(ir.ConstantLike):
		case exceedsDelegateRank(op):
			g.limit(op, asFloat)
		case storage != nil && hasIntegerKernel(op, storage) && !g.stockKernelIsSound(op):
			g.limit(op, asHybrid)
		}
	}
}

// stockKernelIsSound reports whether the stock integer kernel of an op serves its shapes and its ranges.
func (s *calibratedModel) stockKernelIsSound(op *ir.Op) bool {
	wide := s.Mode == Int16x8
	switch {
	case op.Is(tfl.Mean, tfl.Sum, tfl.AveragePool2D):
		// They sum in 32 bits. SUM cannot rescale int16.
		terms, known := termsOf(op)
		fits := known && terms < 1<<(31-s.activations().Width()) || !known && !wide
		rescalesInt16 := wide && op.Is(tfl.Sum)
		return fits && !rescalesInt16
	case op.Is(tfl.ResizeBilinear):
		const unnoticed = 1.0 / 64 // Of a pixel, in int8.
		drift := max(resizeDrift(op, 1), resizeDrift(op, 2))
		return drift == 0 || !wide && drift <= unnoticed
	case op.Is(tfl.L2Normalization):
		const longest = 1024 // The elements of a longer row get only a few of its fixed steps.
		return op.In(0).Rank() < 1 || op.In(0).Dim(-1) <= longest
	}
	return !wide || s.tableIsFine(op)
}

// tableIsFine reports whether an int16 kernel's table, if it has one, errs less than about 55 dB below the signal.
// The tables of LOG and RSQRT are a matter for protectPoles.
func (s *calibratedModel) tableIsFine(op *ir.Op) bool {
	switch op.Def {
	case tfl.Exp: // It interpolates between 512 entries that span the operand's range.
		return s.maxMagnitude(op.In(0)) <= 16
	case tfl.Tanh, tfl.Logistic: // They are off by a few steps, however small the result.
		return s.maxMagnitude(op.Out(0)) >= 1.0/16
	case tfl.Softmax: // A logit counts as no less than 10 below the greatest, which adds up along a row.
		x := op.In(0)
		if x.Rank() < 1 || x.Rank() > 4 {
			return false
		}
		logits := s.extent(x)
		isShort := x.Dim(-1) != ir.Dynamic && x.Dim(-1) <= 32
		return isShort || (logits.high-logits.low)*op.Float("beta") <= 10
	}
	return true
}

// interpolated gives the functions that int16 kernels read from a table, between whose entries they interpolate.
var interpolated = map[*ir.Def]func(float64) float64{
	tfl.Exp: math.Exp, tfl.Log: math.Log, tfl.Rsqrt: func(x float64) float64 { return 1 / math.Sqrt(x) },
}

// coverTables makes room in a result's range for the entries next to the operand's least and greatest numbers.
// Those entries would saturate, and bend the results between them and their neighbours.
func (g *guard) coverTables() {
	for op := range g.m.Walk() {
		f := interpolated[op.Def]
		if f == nil || g.Mode != Int16x8 || !isFloat(op.In(0)) {
			continue
		}
		// The 512 entries span a range that is symmetric, and may be twice what calibration saw.
		operand, step := g.extent(op.In(0)), g.maxMagnitude(op.In(0))/128
		first, last := f(operand.low-step), f(operand.high+step)
		if isFinite(first) && isFinite(last) {
			g.spans[op.Out(0)] = interval{min(first, last), max(first, last)}
		}
	}
}

func (s *calibratedModel) maxMagnitude(v *ir.Value) float64 {
	extent := s.extent(v)
	return max(-extent.low, extent.high)
}

// termsOf returns how many numbers a reduction or a pool adds for one result.
func termsOf(op *ir.Op) (terms int, known bool) {
	if op.Is(tfl.AveragePool2D) {
		return op.Int("filter_width") * op.Int("filter_height"), true
	}
	axes, known := op.In(1).Ints()
	if !known || !op.In(0).Type().Ranked() {
		return 0, false
	}
	terms = 1
	for _, axis := range axes {
		if op.In(0).Dim(axis) == ir.Dynamic {
			return 0, false
		}
		terms *= op.In(0).Dim(axis)
	}
	return terms, true
}

// resizeDrift returns by how many pixels the integer kernel misplaces the last result along an axis. It rounds
// the distance between results to ten bits.
func resizeDrift(op *ir.Op, axis int) float64 {
	if op.In(0).Rank() != 4 || op.Out(0).Rank() != 4 {
		return math.Inf(1)
	}
	from, to := op.In(0).Dim(axis), op.Out(0).Dim(axis)
	if from == ir.Dynamic || to == ir.Dynamic {
		return math.Inf(1)
	}
	if from == 1 {
		return 0
	}
	distance := float64(from) / float64(to)
	if op.Bool("align_corners") && to > 1 {
		distance = float64(from-1) / float64(to-1)
	}
	return math.Abs(distance-math.Round(distance*1024)/1024) * float64(to)
}
