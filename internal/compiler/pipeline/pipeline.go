// Package pipeline puts passes in order. Each job is one list, which an ir.Env from package fold runs:
//
//	err := fold.NewEnv(ctx).Run(m, pipeline.Prepare...)
//
// Passes change the module, so a caller that keeps it gives them a clone.
package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/fromonnx"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/replicas"
	"github.com/tensorlathe/lathe/internal/compiler/stablehlocore"
	"github.com/tensorlathe/lathe/internal/compiler/state"
	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/compiler/tpu"
	"github.com/tensorlathe/lathe/internal/compiler/tpu/islands"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Flatten leaves each signature and initializer as one function with no calls, and makes constants of
// the variables that none of them writes. It looks at no shape, and so finds no fault in one. After it
// the functions are independent: the rest can run on a module that holds only some of them.
var Flatten = slices.Concat(inlining, purifyClusters, []*ir.Pass{
	tpu.Unroll,
	replicas.Expand,
	passes.FreezeVariables,
	state.LiftVariables,
})

// ForLoading is Flatten for the runtime, which has kernels for products of integers.
var ForLoading = slices.Concat([]*ir.Pass{fromonnx.LowerToIntegers}, Flatten)

// inlining leaves functions that call none, with regions for control flow.
var inlining = slices.Concat([]*ir.Pass{
	fromonnx.Lower,
	tpu.InlineIslands,
	passes.RemoveDeadSymbols,
	islands.ToFunctional,
}, findClusters, []*ir.Pass{
	stablehlocore.UnpackCallModules,
	stablehlocore.FlattenTuples,
	stablehlocore.ResolveCustomCalls,
	passes.BindInputs,
	passes.ControlFlowToRegions,
	passes.InlineAll,
	tfliteops.Lift,
	passes.RemoveForwarding,
	passes.CaptureInvariants,
})

// Optimize refines the types of flattened functions and rewrites them, in the tf dialect. Shapes may be
// partly known.
var Optimize = slices.Concat(
	[]*ir.Pass{passes.InferShapes, passes.HoistProjections},
	rewrites,
	[]*ir.Pass{passes.CheckLimits},
)

// ForRunning is Optimize with the rewrites that would not suit a converted file.
var ForRunning = slices.Concat(restoring, []*ir.Pass{passes.MoveNaNGuards}, Optimize, restoring)

// Row writes go first, so that shapes can be inferred. Projections show only once the views around them are gone.
var restoring = []*ir.Pass{passes.RestoreSequences}

// Prepare readies an imported module for the runtime or for a converter.
var Prepare = slices.Concat(Flatten, Optimize)

// rewrites help every target. The first half settles the layout, and the second folds ops into layers.
var rewrites = slices.Concat(arrange, fold)

var arrange = []*ir.Pass{
	passes.CSE,
	passes.ExpandBatchNorm,
	passes.ChannelsLast,
	passes.SinkTransposes,
	passes.FuseDilation,
	passes.Simplify,
}

var fold = []*ir.Pass{
	passes.FoldPadding,
	passes.FoldAffine,
	passes.FoldConstants,
	passes.CSE,
	passes.RemoveDeadCode,
}

// Specialize turns prepared functions whose arguments have been given static types into stablehlo that
// a device can compile.
var Specialize = []*ir.Pass{
	passes.InlineAll,
	passes.InferShapes,
	passes.Simplify,
	passes.FoldAffine,
	passes.ConvolveBeforeUpsampling,
	passes.GateFilters,
	passes.FoldWeights,
	passes.CheckLimits,
	tostablehlo.Lower,
	passes.CSE,
	passes.RemoveDeadCode,
	passes.CheckLimits,
}
