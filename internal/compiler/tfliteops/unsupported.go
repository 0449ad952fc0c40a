package tfliteops

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// causes gathers refusals. Nodes that are refused in the same words are listed under the first.
type causes struct {
	order []cause
	nodes map[cause][]diag.Location
}

type cause struct{ text, fix string }

func (c *causes) add(where diag.Location, text, fix string) {
	key := cause{text, fix}
	if c.nodes == nil {
		c.nodes = map[cause][]diag.Location{}
	}
	if c.nodes[key] == nil {
		c.order = append(c.order, key)
	}
	c.nodes[key] = append(c.nodes[key], where)
}

// maxNamed is how many further nodes a refusal names.
const maxNamed = 5

func (c *causes) err() error {
	var faults []error
	for _, key := range c.order {
		var names []string
		for _, where := range c.nodes[key] {
			names = append(names, where.String())
		}
		fault := diag.At(c.nodes[key][0], "%s", key.text).Fix("%s", key.fix)
		if others := slices.Compact(names)[1:]; len(others) > maxNamed {
			named := strings.Join(others[:maxNamed], ", ")
			fault = fault.Note("the same holds of %s and %d more", named, len(others)-maxNamed)
		} else if len(others) > 0 {
			fault = fault.Note("the same holds of %s", strings.Join(others, ", "))
		}
		faults = append(faults, fault)
	}
	return errors.Join(faults...)
}

// refusals explains each op that is still not a builtin.
func refusals(m ir.Module) error {
	var found causes
	for fn := range m.Funcs() {
		for op := range fn.Body().Walk() {
			if op.Is(ir.Return) || tfl.IsComposite(op) || op.Def.Dialect() == tfl.Const.Dialect() {
				continue
			}
			reason := errNoBuiltin
			if _, err := selected(op); err != nil {
				_, reason = lowered(op, err)
			}
			if !op.Def.Registered() {
				reason = errors.New("lathe does not know this op")
			}
			found.add(op.Loc, "cannot write "+op.Def.ShortName()+" to .tflite: "+reason.Error(), fixFor(op, reason))
		}
	}
	return found.err()
}

func fixFor(op *ir.Op, reason error) string {
	limit, limited := errors.AsType[*tfl.Limit](reason)
	switch {
	case limited && limit.Elem != nil && limit.Elem.IsNumeric():
		return "compute this part of the model in float32 or int32"
	case errors.Is(reason, tfbuild.ErrDynamicShape):
		return "pin the shapes of the inputs with --shape NAME=SIZES"
	case op.Def.Registered():
		return "move this step out of the model, or run the model with lathe itself"
	}
	return "move this step out of the model"
}
