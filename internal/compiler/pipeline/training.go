package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/autodiff"
	"github.com/tensorlathe/lathe/internal/compiler/decompose"
	"github.com/tensorlathe/lathe/internal/compiler/fromstablehlo"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/replicas"
	"github.com/tensorlathe/lathe/internal/compiler/state"
	"github.com/tensorlathe/lathe/internal/ir"
)

// These lists make no optional rewrite, since one may change a gradient where there is a tie, and they keep
// StopGradient and custom gradients.

// ForGradients readies a module whose arguments are static for autodiff.Differentiate. After that,
// autodiff.ReleaseBarriers must run.
var ForGradients = slices.Concat([]*ir.Pass{autodiff.HoldBarriers}, Flatten, []*ir.Pass{
	passes.InferShapes,
	state.BoundLists,
	state.DecomposeLists,
	decompose.ConstantStitches,
	passes.InferShapes,
})

// ToSavedModel leaves tf ops and variables, with no calls.
var ToSavedModel = slices.Concat([]*ir.Pass{autodiff.HoldBarriers}, inlining, []*ir.Pass{
	replicas.Expand,
	passes.RemoveDeadCode,
	passes.InferShapes,
	fromstablehlo.Raise,
	autodiff.ReleaseBarriers,
	passes.RemoveDeadCode,
})
