package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/lower/tftfl"
	"github.com/tensorlathe/lathe/internal/transform"
	"github.com/tensorlathe/lathe/internal/transform/state"
)

// export leaves what a file can hold: no checks, and tensors in place of lists.
var export = slices.Concat(Flatten, []*ir.Pass{
	transform.InferShapes,
	transform.DropChecks,
	state.DecomposeLists,
})

// ToTFLite turns an imported module into tfl ops. Shapes may be partly known.
var ToTFLite = slices.Concat(
	export,
	[]*ir.Pass{tftfl.ConstantTables},
	arrange,
	[]*ir.Pass{
		tftfl.Recognize,
		tftfl.Legalize,
		transform.InferShapes,
		transform.DropChecks,
	},
	rewrites, // What was decomposed may now simplify, and fold into layers.
	[]*ir.Pass{
		tftfl.Select,
		tftfl.Fuse,
		transform.CSE,
		transform.RemoveDeadCode,
		transform.CheckLimits,
	},
)

// ToStableHLO turns an imported module whose arguments are static into stablehlo.
var ToStableHLO = slices.Concat(export, rewrites, Specialize, []*ir.Pass{transform.DropChecks})
