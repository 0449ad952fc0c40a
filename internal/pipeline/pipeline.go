// Package pipeline puts passes in order. Each job is one list, which an ir.Env from NewEnv runs:
//
//	err := pipeline.NewEnv(ctx).Run(m, pipeline.Prepare...)
//
// Passes change the module, so a caller that keeps it gives them a clone.
package pipeline

import (
	"context"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/lower/corehlo"
	"github.com/tensorlathe/lathe/internal/lower/tfhlo"
	"github.com/tensorlathe/lathe/internal/lower/tftfl"
	"github.com/tensorlathe/lathe/internal/transform"
	"github.com/tensorlathe/lathe/internal/transform/islands"
	"github.com/tensorlathe/lathe/internal/transform/spmd"
	"github.com/tensorlathe/lathe/internal/transform/state"
	"github.com/tensorlathe/lathe/internal/transform/tpu"
)

// NewEnv returns an environment that folds constants by lowering ops and running them on the reference
// interpreter.
func NewEnv(ctx context.Context) *ir.Env {
	if foldingIsOff() {
		return &ir.Env{Context: ctx, Evaluator: shapesOnly{newEvaluator(ctx)}}
	}
	return &ir.Env{Context: ctx, Evaluator: newEvaluator(ctx)}
}

// Flatten leaves each signature and initializer as one function with no calls, and makes constants of
// the variables that none of them writes. It looks at no shape, and so finds no fault in one. After it
// the functions are independent: the rest can run on a module that holds only some of them.
var Flatten = slices.Concat(inlining, purifyClusters, []*ir.Pass{
	tpu.Unroll,
	spmd.Expand,
	transform.FreezeVariables,
	state.LiftVariables,
})

// inlining leaves functions that call none, with regions for control flow.
var inlining = slices.Concat([]*ir.Pass{
	tpu.InlineIslands,
	transform.RemoveDeadSymbols,
	islands.ToFunctional,
}, findClusters, []*ir.Pass{
	corehlo.UnpackCallModules,
	corehlo.FlattenTuples,
	corehlo.ResolveCustomCalls,
	transform.BindInputs,
	transform.ControlFlowToRegions,
	transform.InlineAll,
	tftfl.Lift,
	transform.RemoveForwarding,
	transform.CaptureInvariants,
})

// Optimize refines the types of flattened functions and rewrites them, in the tf dialect. Shapes may be
// partly known.
var Optimize = slices.Concat([]*ir.Pass{transform.InferShapes, transform.HoistProjections}, rewrites, []*ir.Pass{transform.CheckLimits})

// Prepare readies an imported module for the runtime or for a converter.
var Prepare = slices.Concat(Flatten, Optimize)

// rewrites help every target. The first half settles the layout, and the second folds ops into layers.
var rewrites = slices.Concat(arrange, fold)

var arrange = []*ir.Pass{
	transform.CSE,
	transform.ExpandBatchNorm,
	transform.ChannelsLast,
	transform.SinkTransposes,
	transform.FuseDilation,
	transform.Simplify,
}

var fold = []*ir.Pass{
	transform.FoldPadding,
	transform.FoldAffine,
	transform.FoldConstants,
	transform.CSE,
	transform.RemoveDeadCode,
}

// Specialize turns prepared functions whose arguments have been given static types into stablehlo that
// a device can compile.
var Specialize = []*ir.Pass{
	transform.InlineAll,
	transform.InferShapes,
	transform.Simplify,
	transform.FoldAffine,
	transform.FoldWeights,
	transform.CheckLimits,
	tfhlo.Lower,
	transform.CSE,
	transform.RemoveDeadCode,
	transform.CheckLimits,
}
