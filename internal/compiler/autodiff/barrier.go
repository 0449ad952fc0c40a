package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/ir"
)

// StopGradient, PreventGradient and a custom gradient only pass a value on, so passes remove them. These stand
// in for them until the gradients are made.
var (
	stop    = barrier("lathe.stop_gradient", tf.StopGradient)
	prevent = barrier("lathe.PreventGradient", tf.PreventGradient)
	custom  = barrier("lathe.held_gradient", training.CustomGradient)
)

func barrier(name string, like *ir.Def) *ir.Def {
	return ir.Define(ir.Def{
		Name: name, Doc: like.Doc, Ports: like.Ports, Regions: like.Regions, Traits: ir.Pure, Infer: like.Infer,
	})
}

// The passes that come first and last when a function is differentiated.
var (
	HoldBarriers    = renaming("hold-barriers", released, held)
	ReleaseBarriers = renaming("release-barriers", held, released)

	released = []*ir.Def{tf.StopGradient, tf.PreventGradient, training.CustomGradient}
	held     = []*ir.Def{stop, prevent, custom}
)

func renaming(name string, from, to []*ir.Def) *ir.Pass {
	return &ir.Pass{Name: name, Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			if i := slices.Index(from, op.Def); i >= 0 && differentiable(op.In(0)) {
				op.Def = to[i]
			}
		}
		return nil
	}}
}
