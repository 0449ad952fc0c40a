package tfl

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// quantizedKernels lists the quantized data that kernels take, in the notation of kernel.takes.
var quantizedKernels = map[string][]*ir.Def{
	"qui8 qi8:2 qi16:3": {
		Add, AveragePool2D, MaxPool2D, Concatenation, Pack, Pad, PadV2, MirrorPad, Logistic, Tanh,
		Softmax, Mean, ReduceMax, ReduceMin,
		Relu6, TopKV2, BatchMatMul, TransposeConv, Fill,
	},
	"qui8 qi8:2 qi16:4": {
		Mul, Maximum, Minimum, Gather, Slice, Split,
		ResizeBilinear, ResizeNearestNeighbor, SpaceToBatchND, BatchToSpaceND,
	},
	"qui8 qi8:2 qi16:5": {Sub, Transpose},
	"qui8 qi8:2 qi16:2": {Sum, SplitV, StridedSlice, Select},
	"qui8 qi8:2": {
		Gelu, L2Normalization, LogSoftmax, SpaceToDepth, DepthToSpace, ArgMax, ArgMin,
		Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
	},
	"qui8:2 qi8:2 qi16:3": {Relu},
	"qui8:2 qi8:2 qi16:4": {Unpack},
	"qui8:2 qi8:3 qi16:3": {BroadcastTo},
	"qui8 qi8 qi16:2":     {LeakyRelu},
	"qui8 qi8 qi16:3":     {GatherNd},
	"qui8 qi8 qi16":       {SelectV2, AssignVariable, Cast},
	"qui8 qi8:3 qi16:3":   {ReverseV2},
	"qui8 qi8:3 qi16:4":   {Conv2D},
	"qui8 qi8:3 qi16:5":   {DepthwiseConv2D},
	"qui8 qi8:4 qi16:7":   {FullyConnected},
	"qui8 qi8:3":          {Tile},
	"qui8 qi8":            {HardSwish, Prelu, Relu0To1, ReluN1To1},
	"qui8":                {Div},
	"qi8:2 qi16:3":        {Abs, Rsqrt, SVDF},
	"qi8:2 qi16:2":        {Exp, Log, ReduceProd},
	"qi8:2":               {SquaredDifference},
	"qi8":                 {Elu, DynamicUpdateSlice, Densify},
	"qi8:3 qi16:5":        {LSTM, UnidirectionalSequenceLSTM},
	"qui8 qi8:3 qi4:4":    {EmbeddingLookup},
}

// hybridVersions gives the versions from which kernels take quantized weights with float data: with one
// scale, with a scale for each channel, and with data that is quantized about its own middle.
var hybridVersions = map[*ir.Def]struct{ weights, whole, perChannel, asymmetric int }{
	Conv2D:                     {1, 2, 5, 0},
	DepthwiseConv2D:            {1, 4, 6, 0},
	TransposeConv:              {1, 2, 2, 0},
	FullyConnected:             {1, 3, 12, 9},
	BatchMatMul:                {1, 1, 1, 4},
	EmbeddingLookup:            {1, 1, 4, 0},
	SVDF:                       {2, 2, 2, 4},
	RNN:                        {2, 2, 2, 3},
	UnidirectionalSequenceRNN:  {2, 2, 2, 3},
	LSTM:                       {2, 3, 3, 4},
	UnidirectionalSequenceLSTM: {2, 2, 2, 3},
	BidirectionalSequenceLSTM:  {2, 2, 2, 3},
}

// VersionForBlocks gives the versions to state for weights in blocks. TensorFlow 2.19 accepts version 13 of
// FULLY_CONNECTED and then crashes on blocks, so they get the next one, which it refuses.
var VersionForBlocks = map[*ir.Def]int{FullyConnected: 14, EmbeddingLookup: 5}

// biasTypeVersions gives the versions from which kernels heed the option quantized_bias_type.
var biasTypeVersions = map[*ir.Def]int{Conv2D: 8, FullyConnected: 11, TransposeConv: 5}

func init() {
	for takes, defs := range quantizedKernels {
		for _, def := range defs {
			byDef[def].takes += " " + takes
		}
	}
}

// TakesQuantized reports whether a builtin's kernel takes data that is stored as these integers.
func (b *Builtin) TakesQuantized(storage *ir.Type) bool {
	return b.takes == "" || slices.Contains(b.Elems(), "q"+storage.String())
}

// weightsVersion returns the version that an operand needs, if that is quantized weights.
func (b *Builtin) weightsVersion(op *ir.Op, operand int) (version int, quantized bool) {
	hybrid, ok := hybridVersions[b.Def]
	weights := op.In(operand)
	if !ok || hybrid.weights != operand || weights.Type().Quant() == nil {
		return 0, false
	}
	if op.Out(0).Type().Quant() != nil {
		int4Versions := map[*ir.Def]int{Conv2D: 7, DepthwiseConv2D: 7, FullyConnected: 10}
		return since(int4Versions[b.Def], weights.Type().Width() == 4), true
	}
	forChannels := since(hybrid.perChannel, perAxis(weights))
	forAsymmetry := since(hybrid.asymmetric, op.Attr(asymmetric.Attr) == true)
	return max(hybrid.whole, forChannels, forAsymmetry), true
}
