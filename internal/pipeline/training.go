package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/autodiff"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/lower/hlotf"
	"github.com/tensorlathe/lathe/internal/transform"
	"github.com/tensorlathe/lathe/internal/transform/decompose"
	"github.com/tensorlathe/lathe/internal/transform/spmd"
	"github.com/tensorlathe/lathe/internal/transform/state"
)

// These lists make no optional rewrite, since one may change a gradient where there is a tie, and they keep
// StopGradient and custom gradients.

// ForGradients readies a module whose arguments are static for autodiff.Differentiate. After that,
// autodiff.ReleaseBarriers must run.
var ForGradients = slices.Concat([]*ir.Pass{autodiff.HoldBarriers}, Flatten, []*ir.Pass{
	transform.InferShapes,
	state.BoundLists,
	state.DecomposeLists,
	decompose.ConstantStitches,
	transform.InferShapes,
})

// ToSavedModel leaves tf ops and variables, with no calls.
var ToSavedModel = slices.Concat([]*ir.Pass{autodiff.HoldBarriers}, inlining, []*ir.Pass{
	spmd.Expand,
	transform.RemoveDeadCode,
	transform.InferShapes,
	hlotf.Raise,
	autodiff.ReleaseBarriers,
	transform.RemoveDeadCode,
})
