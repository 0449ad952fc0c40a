package quant

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// guard finds the ops that must keep their precision whatever the calibration data shows, since other inputs
// would break them.
type guard struct {
	*study
	// ceilings holds the coarsest form that an op may have.
	ceilings map[*ir.Op]form
	// unroundable says why a value cannot be an input or an output of integers.
	unroundable map[*ir.Value]string
	// spans holds the numbers that a value's range must include, though calibration may not have seen them.
	spans map[*ir.Value]interval
}

func (s *study) newGuard() *guard {
	g := &guard{study: s, ceilings: map[*ir.Op]form{}, unroundable: map[*ir.Value]string{}, spans: map[*ir.Value]interval{}}
	g.protectIndices()
	g.avoidStockFaults()
	if s.activations() != nil {
		g.protectSizes()
		g.protectPoles()
		g.protectSeries()
	}
	if s.Calibration == nil && s.Mode != Float16 {
		g.protectRawUnits()
	}
	return g
}

func (g *guard) limit(op *ir.Op, ceiling form) {
	if old, limited := g.ceilings[op]; !op.Is(tfl.FakeQuant) && (!limited || ceiling < old) {
		g.ceilings[op] = ceiling
	}
}

// protectPoles keeps in float the operands of functions that have a pole at zero. Rounding would lose the epsilon
// that keeps them off it.
func (g *guard) protectPoles() {
	seen := map[*ir.Value]bool{}
	for op := range g.m.Walk() {
		switch {
		case op.Is(tfl.Div, tfl.FloorDiv, tfl.FloorMod):
			g.protectMagnitude(op.In(1), seen)
			g.protectRatio(op)
		case op.Is(tfl.Pow) && isFloat(op.In(1)) && g.extent(op.In(1)).low < 0:
			g.protectMagnitude(op.In(0), seen)
		case op.Is(tfl.Log, tfl.Rsqrt) && isFloat(op.In(0)) && g.nearsZero(op.In(0)):
			g.limit(op, asHybrid)
			g.protectMagnitude(op.In(0), seen)
		}
	}
}

// nearsZero reports whether a positive value comes within a few entries of zero in a stock kernel's table. For
// int16 that table too has only 256 entries above zero, between which the kernel interpolates.
func (g *guard) nearsZero(v *ir.Value) bool {
	extent, entries := g.extent(v), 4.0
	if g.Mode == Int16x8 {
		entries = 16
	}
	return extent != everything && extent.low < extent.high*entries/256
}

// protectMagnitude keeps a value in float, and with it the sums of positive terms that lead to it, such as the
// bands of a power spectrum.
func (g *guard) protectMagnitude(magnitude *ir.Value, seen map[*ir.Value]bool) {
	type step struct {
		value *ir.Value
		// direct says that no epsilon lies between the value and the pole.
		direct bool
	}
	for pending := []step{{value: magnitude, direct: true}}; len(pending) > 0; pending = pending[1:] {
		v, direct := pending[0].value, pending[0].direct
		op := v.Producer()
		if op == nil || !isFloat(v) || v.Constant() != nil || seen[v] && !direct {
			continue
		}
		seen[v] = true
		hasSignedWeights := slices.ContainsFunc(weightsOf(op), func(w weights) bool { return g.extent(op.In(w.operand)).low < 0 })
		isRectified := op.Is(tfl.Relu, tfl.Relu6) || op.Attr(tfl.Activation) != nil && op.Attr(tfl.Activation) != "NONE"
		endsTerm := g.extent(v).low < 0 || hasSignedWeights || isRectified
		if endsTerm && !direct {
			continue
		}
		if len(weightsOf(op)) > 0 && !hasSignedWeights {
			g.limit(op, asFloat) // The small weights of a filter bank count too.
		}
		g.limit(op, asStored)
		passesOn := direct && (op.Is(views...) || op.Is(tfl.Abs, tfl.Sqrt))
		isSquare := op.Is(tfl.SquaredDifference) || op.Is(tfl.Mul) && op.In(0) == op.In(1)
		if passesOn || !endsTerm && !isSquare {
			for _, operand := range op.Operands() {
				pending = append(pending, step{value: operand, direct: passesOn})
			}
		}
	}
}

// protectRatio keeps in float the layers whose sum is a divisor that comes to zero. The ratio jumps there, so the
// least noise can flip it, too rarely for calibration to show.
func (g *guard) protectRatio(division *ir.Op) {
	if !isFloat(division.In(1)) {
		return
	}
	if divisor := g.extent(division.In(1)); divisor.low < 0 || divisor.low > divisor.high/1024 {
		return
	}
	seen := map[*ir.Op]bool{}
	for terms := []*ir.Value{division.In(1)}; len(terms) > 0; terms = terms[1:] {
		switch op := terms[0].Producer(); {
		case op == nil || seen[op]:
		case isLayer(op):
			g.limit(op, asFloat)
		case op.Is(tfl.Add, tfl.Maximum, tfl.Abs, tfl.Relu) || op.Is(views...):
			g.limit(op, asFloat)
			seen[op], terms = true, append(terms, floatsAmong(op.Operands())...)
		}
	}
}

// seriesLength is the count of Horner steps from which the ops of one node are taken for a series.
const seriesLength = 3

// protectSeries keeps in float the polynomials that stand for functions which TFLite lacks, such as erf. Their
// terms cancel, so they do not survive rounding one by one.
func (g *guard) protectSeries() {
	type place struct {
		node string
		line int
	}
	placeOf := func(where diag.Location) place { return place{node: where.Node, line: where.Line} }
	terms := map[place]int{}
	for op := range g.m.Walk() {
		if op.Is(tfl.Mul) && isFloat(op.Out(0)) && isHornerStep(op) {
			terms[placeOf(op.Loc)]++
		}
	}
	for op := range g.m.Walk() {
		if terms[placeOf(op.Loc)] >= seriesLength && len(weightsOf(op)) == 0 {
			g.limit(op, asHybrid)
		}
	}
}

// isHornerStep reports whether a product multiplies a sum by a factor that an earlier product within that sum has too.
func isHornerStep(product *ir.Op) bool {
	for i, factor := range product.Operands() {
		terms := []*ir.Value{product.In(1 - i)}
		const depth = 7 // Two levels of sums.
		for j := 0; j < len(terms) && j < depth; j++ {
			if sum := terms[j].From(tfl.Add, tfl.Sub); sum != nil {
				terms = append(terms, sum.Operands()...)
			} else if inner := terms[j].From(tfl.Mul); j > 0 && inner != nil && slices.Contains(inner.Operands(), factor) {
				return factor.Constant() == nil
			}
		}
	}
	return false
}

// unevenColumns is how much smaller than the largest the weights for one input may be, if no data shows its size.
const unevenColumns = 64

// protectRawUnits keeps a first layer in float if its weights show that its inputs differ widely in size, as the
// columns of a table do. Made-up inputs do not, so measuring would miss it.
func (g *guard) protectRawUnits() {
	for fn := range g.m.Funcs() {
		behindLayer := downstream(fn.Body(), func(op *ir.Op) bool { return len(weightsOf(op)) > 0 })
		for op := range fn.Body().Ops() {
			if !isLayer(op) || op.Is(tfl.DepthwiseConv2D) || behindLayer[dataOf(op)] {
				continue
			}
			var columns channelSizes
			columns.add(dense.Values[float32](op.In(1).Constant().Must()), op.In(1).Dim(-1))
			greatest, least := sizesOf(columns.greatest)
			if least > 0 && greatest > unevenColumns*least {
				g.limit(op, asFloat)
			}
		}
	}
}
