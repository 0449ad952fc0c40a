package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A function that TFLite lacks, such as erf or log1p, has become a formula of many ops. Its terms cancel, so they
// do not survive rounding one by one. As a whole it is smooth, whatever it divides by or compares within.

// place tells the nodes of the source apart.
type place struct {
	node string
	line int
}

func placeOf(op *ir.Op) place { return place{node: op.Loc.Node, line: op.Loc.Line} }

// seriesLength is the count of Horner steps from which the ops of one node are taken for a series.
const seriesLength = 3

// formulaOps returns the ops of the nodes that hold a series, or that test or divide by values of their own.
// A node with layers or sums may be a whole program under one name, so only the other nodes' ops are smooth.
func formulaOps(m ir.Module) (all, smooth map[*ir.Op]bool) {
	type node struct {
		steps                  int
		isGuarded, isComposite bool
	}
	nodes := map[place]node{}
	for op := range m.Walk() {
		own := nodes[placeOf(op)]
		switch {
		case len(weightsOf(op)) > 0 || op.Is(tfl.Sum, tfl.Mean, tfl.BatchMatMul):
			own.isComposite = true
		case op.Is(tfl.Mul) && isFloat(op.Out(0)) && isHornerStep(op):
			own.steps++
		case op.Is(tfl.Equal, tfl.NotEqual):
			own.isGuarded = own.isGuarded || areWithinNode(op.Operands(), op)
		case op.Is(tfl.Div):
			own.isGuarded = own.isGuarded || areWithinNode(op.Operands()[1:], op)
		}
		nodes[placeOf(op)] = own
	}
	all, smooth = map[*ir.Op]bool{}, map[*ir.Op]bool{}
	for op := range m.Walk() {
		own := nodes[placeOf(op)]
		if len(weightsOf(op)) == 0 && (own.steps >= seriesLength || own.isGuarded && !own.isComposite) {
			all[op], smooth[op] = true, !own.isComposite
		}
	}
	return all, smooth
}

// areWithinNode reports whether an op's own node computes all the floats among some values, and not only picks them.
func areWithinNode(values []*ir.Value, op *ir.Op) bool {
	values = varying(values)
	return op.Loc.Node != "" && len(values) > 0 && !slices.ContainsFunc(values, func(v *ir.Value) bool {
		before := v.Producer()
		return before == nil || placeOf(before) != placeOf(op) || before.Is(selecting...)
	})
}

// isHornerStep reports whether a product multiplies a sum by a factor that an earlier product within that sum has too.
func isHornerStep(product *ir.Op) bool {
	for i, factor := range product.Operands() {
		terms := []*ir.Value{product.In(1 - i)}
		const depth = 7 // Two levels of sums.
		for j := 0; j < len(terms) && j < depth; j++ {
			sum, inner := terms[j].From(tfl.Add, tfl.Sub), terms[j].From(tfl.Mul)
			if sum != nil {
				terms = append(terms, sum.Operands()...)
			} else if j > 0 && inner != nil && slices.Contains(inner.Operands(), factor) {
				return factor.Constant() == nil
			}
		}
	}
	return false
}
