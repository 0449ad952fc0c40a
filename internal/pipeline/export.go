package pipeline

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/lower/hlotf"
	"github.com/tensorlathe/lathe/internal/lower/tftfl"
	"github.com/tensorlathe/lathe/internal/schedule"
	"github.com/tensorlathe/lathe/internal/transform"
	"github.com/tensorlathe/lathe/internal/transform/decompose"
	"github.com/tensorlathe/lathe/internal/transform/state"
	"github.com/tensorlathe/lathe/internal/transform/uniform"
)

// export leaves no checks, which a file cannot hold.
var export = slices.Concat(Flatten, []*ir.Pass{transform.InferShapes, transform.DropChecks})

// raise leaves no StableHLO.
var raise = []*ir.Pass{hlotf.Raise, transform.InferShapes, transform.CSE, hlotf.RecognizeLayers}

// ToTF turns an imported module into tf ops that TensorFlow's own tools read.
var ToTF = slices.Concat(Flatten, []*ir.Pass{transform.InferShapes}, raise, rewrites, []*ir.Pass{transform.Conform})

// ToTFLite turns an imported module into tfl ops. Shapes may be partly known.
var ToTFLite = slices.Concat(
	export,
	raise,
	[]*ir.Pass{state.DecomposeLists, tftfl.EmbedVocabularies, tftfl.ConstantTables},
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
		tftfl.AllowEmpty,
		transform.CSE,
		transform.RemoveDeadCode,
		transform.CheckLimits,
		schedule.Order,
	},
)

// RecoverRanges has a model that is quantized in StableHLO state its ranges as FakeQuant ops, for the quantizer.
var RecoverRanges = slices.Concat(Flatten, []*ir.Pass{uniform.Compose, transform.CSE, uniform.AsFakeQuant})

// ToStableHLO turns an imported module whose arguments are static into stablehlo.
var ToStableHLO = slices.Concat(
	export,
	[]*ir.Pass{state.BoundLists, state.DecomposeLists, decompose.ConstantStitches},
	rewrites,
	Specialize,
	[]*ir.Pass{transform.DropChecks},
)
