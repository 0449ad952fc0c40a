package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/transform"
	"github.com/tensorlathe/lathe/internal/transform/decompose"
	"github.com/tensorlathe/lathe/internal/transform/state"
	"github.com/tensorlathe/lathe/internal/transform/tpu"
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
	transform.RemoveDeadCode,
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
	transform.InferShapes,
	state.DecomposeLists,
	tpu.FindBounds,
	transform.InferShapes,
	tpu.MarkOutside,
	tpu.ExtractOutside,
	tpu.PadBounded,
	transform.InferShapes,
	tpu.Outline,
	tpu.Lower,
	transform.RemoveDeadCode,
})
