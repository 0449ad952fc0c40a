package tfl

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// What each builtin costs. One that is not listed here does one operation for each element of its result,
// and moves all its tensors.

// products gives the flops of the ops that are sums of products.
var products = map[*ir.Def]func(op *ir.Op) int64{
	Conv2D:          perResult(0),
	FullyConnected:  perResult(0),
	DepthwiseConv2D: perResult(-1),
	Conv3D:          perResult(-1),
	TransposeConv:   perInput,
	Conv3DTranspose: perInput,
	BatchMatMul: func(op *ir.Op) int64 {
		if op.Bool("adj_x") {
			return ir.ProductFlops(op.Out(0).Shape(), size(op.In(0), -2))
		}
		return ir.ProductFlops(op.Out(0).Shape(), size(op.In(0), -1))
	},
	LSTM:                       perStep,
	UnidirectionalSequenceLSTM: perStep,
	BidirectionalSequenceLSTM:  perStep,
	RNN:                        perStep,
	UnidirectionalSequenceRNN:  perStep,
	SVDF:                       perStep,
}

// IsProduct reports whether an op is a convolution, a matrix product or a recurrent cell.
func IsProduct(op *ir.Op) bool { return products[op.Def] != nil }

var (
	// views cost nothing, since the interpreter lets them share their operand's memory.
	views = []*ir.Def{Reshape, ExpandDims, Squeeze, Bitcast, Shape, Rank}
	// slicingOps read only what they give.
	slicingOps = []*ir.Def{Gather, GatherNd, EmbeddingLookup, Slice, StridedSlice}
	copies     = []*ir.Def{
		Transpose, BroadcastTo, Tile, ReverseV2, ReverseSequence, SpaceToDepth, DepthToSpace, SpaceToBatchND,
		BatchToSpaceND, Concatenation, Pack, Unpack,
		Split, SplitV, DynamicUpdateSlice, Pad, PadV2, MirrorPad, Fill, ZerosLike, MatrixDiag, MatrixSetDiag,
		ResizeNearestNeighbor, Densify,
		While, If, CallOnce, VarHandle, ReadVariable, AssignVariable, Hashtable, HashtableImport, HashtableSize,
	}
	reductions = []*ir.Def{
		Sum, Mean, ReduceProd, ReduceMax, ReduceMin, ReduceAny, ReduceAll, ArgMax, ArgMin, TopKV2, Where, Unique,
		SegmentSum, UnsortedSegmentProd, UnsortedSegmentMax, UnsortedSegmentMin, UnsortedSegmentSum,
	}
	// perElement gives the operations for each element of the ops that do several.
	perElement = map[*ir.Def]int64{
		Softmax:           5,
		LogSoftmax:        5,
		L2Normalization:   3,
		ResizeBilinear:    6,
		SquaredDifference: 2,
		HardSwish:         4,
		Gelu:              5,
	}
)

func init() {
	for def := range byDef {
		def.Flops = flops
	}
	for _, def := range views {
		def.Moves = func(*ir.Op) int64 { return 0 }
	}
	for _, def := range slicingOps {
		def.Moves = func(op *ir.Op) int64 { return 2 * op.Out(0).Type().LeastBytes() }
	}
}

func flops(op *ir.Op) int64 {
	switch {
	case IsProduct(op):
		return products[op.Def](op)
	case len(op.Results()) == 0 || op.Is(views...) || op.Is(slicingOps...) || op.Is(copies...):
		return 0
	case op.Is(reductions...):
		return count(op.In(0))
	case op.Is(AveragePool2D, MaxPool2D, L2Pool2D):
		return count(op.Out(0)) * int64(op.Int("filter_height")*op.Int("filter_width"))
	}
	return count(op.Out(0)) * max(perElement[op.Def], 1)
}

func count(v *ir.Value) int64 { return v.Type().LeastCount() }

func size(v *ir.Value, axis int) int {
	if axis >= v.Rank() || -axis > v.Rank() {
		return 1
	}
	return max(v.Dim(axis), 1)
}

// across counts the elements at one index of an axis.
func across(v *ir.Value, axis int) int { return int(count(v)) / size(v, axis) }

// perResult counts for a filter that has its output channels on this axis.
func perResult(axis int) func(*ir.Op) int64 {
	return func(op *ir.Op) int64 { return ir.ProductFlops(op.Out(0).Shape(), across(op.In(1), axis)) }
}

func perInput(op *ir.Op) int64 { return ir.ProductFlops(op.In(2).Shape(), across(op.In(1), -1)) }

func perStep(op *ir.Op) int64 {
	weights := 0
	for i, v := range op.Operands()[1:] {
		if v.Rank() == 2 && !slices.Contains(BuiltinOf(op).State, i+1) {
			weights += int(count(v))
		}
	}
	return ir.ProductFlops([]int{across(op.In(0), -1)}, weights)
}
