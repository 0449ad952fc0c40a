package autodiff

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/ir"
)

// custom uses the gradient that the model's author wrote.
func (s *sweep) custom(op *ir.Op) {
	if len(op.Regions()) == 0 {
		diag.Throw(diag.Errorf("%s", op.Str("cause")).Fix("%s", op.Str("fix")))
	}
	receivers := op.Operands()[len(op.Operands())-len(op.Regions()[0].Returned()):]
	if len(s.varying(receivers)) == 0 {
		return
	}
	seed := func(result int) *ir.Value { return s.total(op.Out(result)) }
	for i, term := range training.ExpandGradient(s.Builder.Builder, op, ir.Mapping{}, seed) {
		if x := receivers[i]; s.varies[x] {
			requireStatic(term)
			diag.Require(ir.Refine(term.Type(), x.Type()) != nil,
				"the custom gradient gives %s for an input that is %s", term.Type().Describe(), x.Type().Describe())
			s.add(x, term)
		}
	}
}
