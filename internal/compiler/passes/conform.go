package passes

import (
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Conform adds what lathe can tell from a module, but TensorFlow's verifier wants written down.
var Conform = &ir.Pass{
	Name: "conform-to-tensorflow",
	Doc:  "States which loops and branches are stateless, and gives the module the form that tf_saved_model asks for.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			if op.Is(tf.WhileRegion, tf.IfRegion, tf.CaseRegion) {
				op.SetAttr("is_stateless", op.IsPure())
			}
		}
		saved.Declare(m)
		return nil
	},
}
