package convert

import "github.com/tensorlathe/lathe/internal/ir"

// DroppedCheck is an op of the source whose only job is to fail a call.
type DroppedCheck struct{ Op, Node string }

// checkRecorder returns a function that adds a check to the report, once.
func (r *Report) checkRecorder() func(*ir.Op) {
	seen := map[DroppedCheck]bool{}
	return func(op *ir.Op) {
		check := DroppedCheck{Op: op.Def.ShortName(), Node: op.Loc.String()}
		if !seen[check] {
			seen[check] = true
			r.DroppedChecks = append(r.DroppedChecks, check)
		}
	}
}
