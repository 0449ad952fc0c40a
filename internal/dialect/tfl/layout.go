package tfl

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that change a tensor's shape, or the order of its elements.
var (
	Reshape = pure("reshape", 22, "input, shape -> output", options(17, list("new_shape")),
		kernel{indices: second32})
	ExpandDims = pure("expand_dims", 70, "input, dim -> output", options(52), kernel{indices: secondIndex})
	Squeeze    = pure("squeeze", 43, "input -> output", options(30, list("squeeze_dims")), kernel{
		rank:    8,
		version: func(op *ir.Op) int { return since(2, op.In(0).Elem() == ir.String) },
	})
	Transpose = pure("transpose", 39, "input, perm -> output", options(26), kernel{
		takes:   ordered + " ui8 i8:2 i1:3 i16:5",
		indices: second32,
		rank:    6,
		version: func(op *ir.Op) int { return max(aboveRank(4, 4)(op), aboveRank(5, 6)(op)) },
	})
	BroadcastTo = pure("broadcast_to", 130, "input, shape -> output", options(104), kernel{
		takes:   "f32:2 f64:2 f16:2 i32:2 i64:2 i1:2 ui8:2 ui32:2 c64:2 i8:3 i16:3",
		indices: secondIndex,
		rank:    8,
	})
	Tile = pure("tile", 69, "input, multiples -> output", options(51), kernel{
		takes:   ordered + " ui8 i1 string:2 i8:3",
		indices: secondIndex,
	})
	ReverseV2 = pure("reverse_v2", 105, "input, axis -> output", options(81), kernel{
		takes:   ordered + " ui8 i16 i1:2 i8:3",
		indices: second32,
		check:   func(op *ir.Op) { diag.Require(op.In(1).Type().Count() == 1, "TFLite's REVERSE_V2 takes one axis") },
	})
	ReverseSequence = pure("reverse_sequence", 112, "input, seq_lengths -> output",
		options(87, integer("seq_dim"), integer("batch_dim")),
		kernel{takes: ordered + " ui8 i16", indices: secondIndex})

	SpaceToDepth   = unary("space_to_depth", 26, options(19, integer("block_size")), ordered+" ui8 i8:2")
	DepthToSpace   = unary("depth_to_space", 5, options(94, integer("block_size")), ordered+" ui8 i8:2")
	SpaceToBatchND = blocks("space_to_batch_nd", 38, 25)
	BatchToSpaceND = blocks("batch_to_space_nd", 37, 24)
)

// Ops that join tensors, take one apart, or add margins.
var (
	Concatenation = pure("concatenation", 2, "values... -> output", options(10, integer("axis"), activation),
		kernel{takes: ordered + " i1 ui8 i8:2 i16:3 ui32:4"})
	Pack = pure("pack", 83, "values... -> output", options(59, integer("values_count"), integer("axis")),
		kernel{takes: ordered + " ui8 i8:2 i16:3 ui32:4"})
	Unpack = pure("unpack", 88, "input -> outputs...", options(64, integer("num"), integer("axis")),
		kernel{takes: "f32 i32 ui8:2 i8:2 i1:3 i16:4"})
	Split = pure("split", 49, "split_dim, value -> outputs...", options(35, integer("num_splits")),
		kernel{takes: "f32 ui8 i8:2 i32:3 i16:4", data: 1})
	SplitV = pure("split_v", 102, "value, size_splits, split_dim -> outputs...",
		options(79, integer("num_splits")),
		kernel{takes: ordered + " ui8 i16 i8:2", indices: secondIndex})

	Slice = pure("slice", 65, "input, begin, size -> output", options(48), kernel{
		takes:   ordered + " i1 ui8 i8:2 string:3 i16:4 ui32:6",
		indices: secondIndex,
		rank:    5,
		version: aboveRank(4, 5),
	})
	StridedSlice = pure("strided_slice", 45, "input, begin, end, strides -> output",
		options(32, integer("begin_mask"), integer("end_mask"), integer("ellipsis_mask"),
			integer("new_axis_mask"), integer("shrink_axis_mask"), flag("offset")),
		kernel{
			takes:   ordered + " ui8 i16 i8:2 i1:3 string:5 ui32:7",
			indices: second32,
			rank:    5,
			version: func(op *ir.Op) int {
				addsAxes := op.Int("ellipsis_mask")|op.Int("new_axis_mask") != 0
				return max(aboveRank(4, 4)(op), since(6, addsAxes), since(8, op.Bool("offset")))
			},
		})
	DynamicUpdateSlice = pure("dynamic_update_slice", 151, "operand, update, start_indices -> output", options(117),
		kernel{takes: ordered + " i1 i8", indices: map[int]string{2: "i32"}})

	Pad       = pure("pad", 34, "input, padding -> output", options(22), padded)
	PadV2     = pure("padv2", 60, "input, padding, constant_values -> output", options(43), padded)
	MirrorPad = pure("mirror_pad", 100, "input, padding -> output", options(77, enum("mode", "REFLECT", "SYMMETRIC")),
		kernel{takes: ordered + " ui8 i8:2 i16:3", indices: secondIndex})
)

// Ops that ask about shapes, or make a tensor from a description.
var (
	Shape         = unary("shape", 77, options(55, resultElem), "")
	Rank          = unary("rank", 110, options(86), "")
	BroadcastArgs = pure("broadcast_args", 145, "s0, s1 -> r0", none, kernel{takes: "i32 i64"})
	Fill          = pure("fill", 94, "dims, value -> output", options(68), kernel{
		takes: ordered + " i1:2 string:2 i8:3 i16:3 f16:4",
		data:  1,
	})
	Range  = pure("range", 96, "start, limit, delta -> output", options(73), kernel{takes: "f32 i32 i64:2"})
	OneHot = pure("one_hot", 85, "indices, depth, on_value, off_value -> output", options(61, integer("axis")),
		kernel{takes: ordered + " i1 ui8 i8", data: 2, indices: map[int]string{0: "i32 i64"}})
	MatrixDiag    = unary("matrix_diag", 113, options(88), ordered)
	MatrixSetDiag = pure("matrix_set_diag", 115, "input, diagonal -> output", options(90), kernel{takes: ordered})
)

var (
	second32    = map[int]string{1: "i32"}
	secondIndex = map[int]string{1: "i32 i64"}
	padded      = kernel{takes: ordered, indices: second32, rank: 5, version: aboveRank(4, 4)}
)

func list(attr string) Field { return Field{Attr: attr, Kind: Int32s, Default: ir.List{}} }

func blocks(name string, code, tag int) *ir.Def {
	return pure(name, code, "input, block_shape, margins -> output", options(tag), kernel{
		takes:   ordered,
		indices: map[int]string{1: "i32", 2: "i32"},
		check: func(op *ir.Op) {
			rank := op.In(0).Rank()
			fits := (rank == 3 || rank == 4) && op.In(1).Type().Count() == rank-2
			diag.Require(fits, "TFLite's %s needs one or two spatial axes and one of channels", BuiltinOf(op).Name())
		},
		version: func(op *ir.Op) int { return since(3, op.In(0).Rank() != 4) },
	})
}
