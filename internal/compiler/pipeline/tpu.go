package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/decompose"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/state"
	"github.com/tensorlathe/lathe/internal/compiler/tpu"
	"github.com/tensorlathe/lathe/internal/ir"
)

// findClusters turns the marks of a TPU graph into regions.
var findClusters = []*ir.Pass{
	tpu.CanonicalizeAttributes,
	tpu.Validate,
	tpu.ResolveRuntimeOps,
	tpu.ReorderPartitions,
	tpu.FormClusters,
}

// purifyClusters takes variables out of clusters whose calls are inlined.
var purifyClusters = []*ir.Pass{
	decompose.Asserts,
	passes.RemoveDeadCode,
	state.DecomposeResourceOps,
	state.LiftFromClusters,
	tpu.PartitionVariables,
	tpu.ResolvePartitions,
	tpu.HoistInvariants,
}

// Bridge prepares a graph for a TPU, where Flatten prepares it for any device.
var Bridge = &ir.Pass{
	Name: "tpu-bridge", Aliases: []string{"tf-tpu-bridge"},
	Doc: "Runs the passes that turn a TPU graph into host ops around StableHLO functions with their compile metadata.",
	Run: func(env *ir.Env, m ir.Module) error { return env.Run(m, bridge...) },
}

var bridge = slices.Concat([]*ir.Pass{tpu.PairEmbeddings}, inlining, purifyClusters, []*ir.Pass{
	passes.InferShapes,
	state.DecomposeLists,
	tpu.FindBounds,
	passes.InferShapes,
	tpu.MarkOutside,
	tpu.ExtractOutside,
	tpu.PadBounded,
	passes.InferShapes,
	tpu.Outline,
	tpu.Lower,
	passes.RemoveDeadCode,
})
