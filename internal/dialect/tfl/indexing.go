package tfl

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that read or write by indices.
var (
	Gather = pure("gather", 36, "params, indices -> output", options(23, integer("axis"), integer("batch_dims")),
		kernel{
			takes:   ordered + " ui8 string i8:2 i1:3 i16:4",
			indices: secondIndex,
			check: func(op *ir.Op) {
				accepted := op.In(0).Elem() != ir.String || op.In(0).Rank() == 1
				diag.Require(accepted, "TFLite's GATHER takes strings only from a vector")
			},
			version: func(op *ir.Op) int { return since(5, op.Int("batch_dims") != 0) },
		})
	GatherNd = pure("gather_nd", 107, "params, indices -> output", options(83), kernel{
		takes:   ordered + " ui8 i8 string:2 i16:3 i1:5",
		indices: secondIndex,
	})
	EmbeddingLookup = pure("embedding_lookup", 7, "lookup, value -> output", none, kernel{
		takes:   "f32",
		data:    1,
		indices: first32,
	})
	ScatterNd = pure("scatter_nd", 122, "indices, updates, shape -> output", options(97),
		kernel{takes: ordered + " ui8 i8", data: 1, indices: first32})
	SparseToDense = pure("sparse_to_dense", 68,
		"sparse_indices, output_shape, sparse_values, default_value -> dense", options(50, flag("validate_indices")),
		kernel{
			takes: "f32 i32 i64:2 i8:3 ui8:3",
			data:  2,
			check: func(op *ir.Op) {
				diag.Require(op.Out(0).Rank() <= 4, "TFLite's SPARSE_TO_DENSE gives up to rank 4")
			},
		})
	Where  = unary("where", 109, options(85), "i1 f32:2 i64:2 i32:2 i8:2 ui8:2 ui32:2")
	Unique = pure("unique", 103, "input -> output, idx", options(80, Field{Kind: ResultElem, Index: 1}),
		kernel{takes: ordered + " ui8 i8 i16"})
	TopKV2 = pure("topk_v2", 48, "input, k -> values, indices", options(34), kernel{
		takes:   ordered + " ui8 i8:2 i16:3",
		indices: second32,
		version: func(op *ir.Op) int { return BuiltinOf(op).versionFor(op.Out(1), "i32 i16:3") },
	})
)

// Reductions.
var (
	Sum        = reduction("sum", 74, ordered)
	Mean       = reduction("mean", 40, ordered)
	ReduceProd = reduction("reduce_prod", 81, ordered)
	ReduceMax  = reduction("reduce_max", 82, ordered)
	ReduceMin  = reduction("reduce_min", 89, ordered)
	ReduceAny  = reduction("reduce_any", 91, "i1")
	ReduceAll  = reduction("reduce_all", 140, "i1")

	ArgMax = argReduction("arg_max", 56, 40)
	ArgMin = argReduction("arg_min", 79, 57)
	Cumsum = pure("cumsum", 128, "input, axis -> output", options(102, flag("exclusive"), flag("reverse")),
		kernel{takes: ordered, indices: second32})

	// SegmentSum needs ids that leave no segment out.
	SegmentSum = pure("segment_sum", 125, "input, segment_ids -> output", options(100),
		kernel{takes: "f32 i32", indices: second32})
	UnsortedSegmentProd = segments("unsorted_segment_prod", 153, 118)
	UnsortedSegmentMax  = segments("unsorted_segment_max", 154, 119)
	UnsortedSegmentMin  = segments("unsorted_segment_min", 157, 120)
	UnsortedSegmentSum  = segments("unsorted_segment_sum", 155, 121)
)

var first32 = map[int]string{0: "i32"}

func reduction(name string, code int, takes string) *ir.Def {
	limits := kernel{takes: takes, indices: second32, check: notEmpty(1)}
	return pure(name, code, "input, axes -> output", options(27, flag("keep_dims")), limits)
}

func argReduction(name string, code, tag int) *ir.Def {
	return pure(name, code, "input, dim -> output", options(tag, resultElem), kernel{
		takes:   "f32 i32 ui8 i8:2 i1:3",
		indices: secondIndex,
		version: func(op *ir.Op) int { return BuiltinOf(op).versionFor(op.Out(0), "i32 i64") },
	})
}

func segments(name string, code, tag int) *ir.Def {
	return pure(name, code, "input, segment_ids, num_segments -> output", options(tag), kernel{
		takes: "f32 i32",
		indices: map[int]string{
			1: "i32", 2: "i32",
		},
	})
}
