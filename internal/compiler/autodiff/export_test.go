package autodiff

import (
	"fmt"
	"maps"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Reached calls f, while nothing else takes gradients. It reports for each rule whether f used it, and the same
// of each operand that can have a gradient in the ops that a rule was used on.
func Reached(f func()) map[string]bool {
	plain, whole, restating := allRules, wholeRules, decompositions
	defer func() { allRules, wholeRules, decompositions = plain, whole, restating }()
	allRules, wholeRules, decompositions = maps.Clone(plain), maps.Clone(whole), maps.Clone(restating)
	reached := map[string]bool{}
	for def, rule := range plain {
		reached[def.Name], allRules[def] = false, func(s step) *ir.Value {
			for i, operand := range s.op.Operands() {
				if name := fmt.Sprint(def.Name, " operand ", i); differentiable(operand) {
					reached[name] = reached[name] || i == s.index
				}
			}
			reached[def.Name] = true
			return rule(s)
		}
	}
	for def, rule := range whole {
		reached[def.Name], wholeRules[def] = false, func(s *sweep, op *ir.Op) {
			reached[def.Name] = true
			rule(s, op)
		}
	}
	for def, restate := range restating {
		name := def.Name + " restated"
		reached[name], decompositions[def] = false, func(b hlo.Builder, op *ir.Op) []*ir.Value {
			values := restate(b, op)
			reached[name] = reached[name] || values != nil
			return values
		}
	}
	f()
	return reached
}
