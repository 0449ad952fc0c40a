package quant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// warnings says what a plan spoils that an output's SQNR may not show.
func (c *scales) warnings() (warnings []error) {
	for op := range c.m.Walk() {
		if joins(op) && c.activations() != nil && isFloat(op.Out(0)) {
			if warning := c.lostPart(op); warning != nil {
				warnings = append(warnings, warning)
			}
		}
	}
	if len(c.unranged) > 0 {
		warnings = append(warnings, diag.At(c.unranged[0].Loc, "%d ops stay in float, this one first, since their values have no known finite range", len(c.unranged)).
			Fix("give calibration data for every signature, on which all values are finite"))
	}
	return warnings
}

func joins(op *ir.Op) bool { return op.Is(tfl.Concatenation, tfl.Pack) }

// fewSteps is too few for a tensor's whole range, when it has only that share of a joint one.
const fewSteps = 16

// lostPart returns a warning if one of the tensors that an op joins has too few steps on the scale of the whole.
func (c *scales) lostPart(join *ir.Op) error {
	step, remedies := c.coarsestStep(join)
	for _, v := range varying(join.Operands()) {
		if own, all := c.extent(v), c.extent(join.Out(0)); own.high > own.low && own.high-own.low < fewSteps*step {
			name := "an input"
			if v.Producer() != nil {
				name = cmp.Or(v.Producer().Loc.Node, "an operand")
			}
			return diag.At(join.Loc, "one scale serves values of very different ranges, and some are all but lost").
				Note("%s lies in %.3g to %.3g, but a step is %.3g, since the whole lies in %.3g to %.3g", name, own.low, own.high, step, all.low, all.high).
				Fix("return the parts as outputs of their own, or %s", remedies)
		}
	}
	return nil
}

// coarsestStep follows joined numbers for as long as they stay together, since a join in float helps nothing if
// its readers round it. It also says what would keep them all in float.
func (c *scales) coarsestStep(join *ir.Op) (step float64, remedies string) {
	var flags, steps []string
	rounded := func(v *ir.Value) {
		if scale := c.gridOf(v).scale; scale > step {
			step = scale
		}
	}
	roundedBy := func(op *ir.Op, v *ir.Value) {
		if flag := fmt.Sprintf("--keep-float %q", op.Loc.Node); c.forms[op] == asInteger {
			if rounded(v); !slices.Contains(flags, flag) {
				flags = append(flags, flag)
			}
		}
	}
	roundedBy(join, join.Out(0))
	seen := map[*ir.Op]bool{}
	for values := []*ir.Value{join.Out(0)}; len(values) > 0; values = values[1:] {
		for _, use := range values[0].Uses() {
			if roundedBy(use.Op, values[0]); use.Op.Is(ir.Return) && c.integerPorts() {
				rounded(values[0])
				steps = []string{"leave out --io-type"}
			} else if (joins(use.Op) || use.Op.Is(views...)) && !seen[use.Op] {
				seen[use.Op], values = true, append(values, use.Op.Out(0))
			}
		}
	}
	if flags != nil {
		steps = append(steps, "add "+strings.Join(flags, " "))
	}
	return step, strings.Join(steps, " and ")
}
