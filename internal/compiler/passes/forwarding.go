package passes

import "github.com/tensorlathe/lathe/internal/ir"

// RemoveForwarding drops Identity and its kin.
var RemoveForwarding = &ir.Pass{
	Name: "remove-forwarding",
	Doc:  "Removes ops that only pass their operands on.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			if op.Has(ir.Forwards | ir.Pure) {
				replaceUses(op.Results(), op.Operands())
				op.Erase()
			}
		}
		return nil
	},
}

// source returns the value that v is a copy of.
func source(v *ir.Value) *ir.Value {
	for v.Producer() != nil && v.Producer().Has(ir.Forwards) {
		v = v.Producer().In(v.Index())
	}
	return v
}
