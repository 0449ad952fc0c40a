package quantize

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// protectPoles keeps in float the operands of functions that have a pole at zero. Rounding would lose the epsilon
// that keeps them off it.
func (g *guard) protectPoles() {
	seen := map[*ir.Value]bool{}
	for op := range g.m.Walk() {
		switch {
		case op.Is(tfl.Div, tfl.FloorDiv, tfl.FloorMod):
			g.protectMagnitude(op.In(1), seen)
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
		// direct is set if no epsilon lies between the value and the pole.
		direct bool
	}
	for pending := []step{{value: magnitude, direct: true}}; len(pending) > 0; pending = pending[1:] {
		v, direct := pending[0].value, pending[0].direct
		op := v.Producer()
		if op == nil || !isFloat(v) || v.Constant() != nil || seen[v] && !direct {
			continue
		}
		seen[v] = true
		isSigned := func(w weights) bool { return g.extent(op.In(w.operand)).low < 0 }
		hasSignedWeights := slices.ContainsFunc(weightsOf(op), isSigned)
		endsTerm := g.extent(v).low < 0 || hasSignedWeights || isRectified(op)
		if endsTerm && !direct {
			continue
		}
		if len(weightsOf(op)) > 0 && !hasSignedWeights {
			g.limit(op, asFloat) // The small weights of a filter bank count too.
		}
		g.limit(op, asWeightOnly)
		passesOn := direct && (op.Is(views...) || op.Is(tfl.Abs, tfl.Sqrt))
		if passesOn || !endsTerm && !isSquare(op) {
			for _, operand := range op.Operands() {
				pending = append(pending, step{value: operand, direct: passesOn})
			}
		}
	}
}

// zeroCarriers give a result that can be zero where an operand is.
var zeroCarriers = slices.Concat(views, []*ir.Def{
	tfl.Add, tfl.Sub, tfl.Mul, tfl.Maximum, tfl.Minimum, tfl.Select, tfl.SelectV2,
	tfl.Abs, tfl.Neg, tfl.Relu, tfl.Relu6,
	tfl.Square, tfl.Sqrt, tfl.Slice, tfl.StridedSlice, tfl.Split, tfl.SplitV, tfl.Unpack,
})

// protectRatios keeps in float the layers that give a divisor which comes to zero. The ratio jumps there, so the
// least noise can flip it, too rarely for samples to show.
func (g *guard) protectRatios() {
	var terms []*ir.Value
	for op := range g.m.Walk() {
		divisor := g.divisorOf(op)
		if divisor != nil && !g.smooth[op] && g.comesToZero(divisor) {
			terms = append(terms, divisor)
		}
	}
	for seen := map[*ir.Op]bool{}; len(terms) > 0; terms = terms[1:] {
		switch op := terms[0].Producer(); {
		case op == nil || seen[op]:
		case isLayer(op):
			g.limit(op, asFloat)
		case op.Is(zeroCarriers...):
			g.limit(op, asFloat)
			seen[op], terms = true, append(terms, floatsAmong(op.Operands())...)
		}
	}
}

// divisorOf returns the float by which, or by a power of which, an op divides. It is nil if there is none.
func (g *guard) divisorOf(op *ir.Op) *ir.Value {
	switch {
	case len(op.Results()) == 0 || !isFloat(op.Out(0)):
		return nil
	case op.Is(tfl.Div):
		return op.In(1)
	case op.Is(tfl.Rsqrt), op.Is(tfl.Pow) && g.extent(op.In(1)).low < 0:
		return op.In(0)
	}
	return nil
}

// comesToZero goes by calibration, or else by how the value is computed.
func (g *guard) comesToZero(v *ir.Value) bool {
	if extent := g.extent(v); extent != everything {
		return extent.low <= extent.high/1024 && extent.high >= extent.low/1024
	}
	const epsilon, depth = 0.01, 4
	return g.floorOf(v, depth) < epsilon
}

// floorOf returns a number that a value cannot fall below, as far as a few ops before it show.
func (g *guard) floorOf(v *ir.Value, depth int) float64 {
	op, floor := v.Producer(), g.extent(v).low
	if op == nil || v.Constant() != nil || depth == 0 {
		return floor
	}
	switch {
	case op.Is(tfl.Add):
		floor = g.floorOf(op.In(0), depth-1) + g.floorOf(op.In(1), depth-1)
	case op.Is(tfl.Maximum):
		floor = max(g.floorOf(op.In(0), depth-1), g.floorOf(op.In(1), depth-1))
	case op.Is(tfl.Mul):
		if a, b := g.floorOf(op.In(0), depth-1), g.floorOf(op.In(1), depth-1); a >= 0 && b >= 0 {
			floor = a * b
		}
	case op.Is(tfl.Sqrt):
		floor = math.Sqrt(max(g.floorOf(op.In(0), depth-1), 0))
	case op.Is(views...):
		floor = g.floorOf(op.In(0), depth-1)
	}
	if isRectified(op) || isSquare(op) || op.Is(tfl.Abs, tfl.Exp, tfl.Logistic) {
		return max(floor, 0)
	}
	return floor
}

func isRectified(op *ir.Op) bool {
	return op.Is(tfl.Relu, tfl.Relu6) || op.Attr(tfl.Activation) == "RELU" || op.Attr(tfl.Activation) == "RELU6"
}

func isSquare(op *ir.Op) bool {
	return op.Is(tfl.Square, tfl.SquaredDifference) || op.Is(tfl.Mul) && op.In(0) == op.In(1)
}
