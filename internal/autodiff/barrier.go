package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// StopGradient and PreventGradient only pass a value on, so passes remove them. These stand in for them
// until the gradients are made.
var (
	stop    = barrier("lathe.stop_gradient", tf.StopGradient)
	prevent = barrier("lathe.PreventGradient", tf.PreventGradient)
)

func barrier(name string, like *ir.Def) *ir.Def {
	return ir.Define(ir.Def{Name: name, Doc: like.Doc, Ports: like.Ports, Traits: ir.Pure, Infer: like.Infer})
}

// The passes that come first and last when a function is differentiated.
var (
	HoldBarriers    = renaming("hold-barriers", []*ir.Def{tf.StopGradient, tf.PreventGradient}, []*ir.Def{stop, prevent})
	ReleaseBarriers = renaming("release-barriers", []*ir.Def{stop, prevent}, []*ir.Def{tf.StopGradient, tf.PreventGradient})
)

func renaming(name string, from, to []*ir.Def) *ir.Pass {
	return &ir.Pass{Name: name, Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			if i := slices.Index(from, op.Def); i >= 0 && smooth(op.In(0)) {
				op.Def = to[i]
			}
		}
		return nil
	}}
}
