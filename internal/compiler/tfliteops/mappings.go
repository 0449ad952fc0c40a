package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// mapping states that a tf op and a builtin mean the same. By default they have the same operands and
// results, and each option of the builtin is the tf attribute of its name.
type mapping struct {
	tf, tfl *ir.Def
	// renamed gives the tf names of options that have others.
	renamed map[string]string
	// int32s lists the operands that the builtin takes only as int32.
	int32s []int
	// choose and lift replace the default in their direction. An op that is only lifted has no tf.
	choose recipe
	lift   recipe
}

// mappings is the table of correspondences. Of the rows for a tf op, the first that fits is selected. The
// first row for a builtin lifts it.
var mappings = []mapping{
	{tf: tf.Const, tfl: tfl.Const, choose: chooseConstant, lift: liftConstant},

	{tf: tf.Abs, tfl: tfl.Abs},
	{tf: tf.Ceil, tfl: tfl.Ceil},
	{tf: tf.Cos, tfl: tfl.Cos},
	{tf: tf.Elu, tfl: tfl.Elu},
	{tf: tf.Exp, tfl: tfl.Exp},
	{tf: tf.Floor, tfl: tfl.Floor},
	{tf: tf.LeakyRelu, tfl: tfl.LeakyRelu},
	{tf: tf.Log, tfl: tfl.Log},
	{tf: tf.LogicalNot, tfl: tfl.LogicalNot},
	{tf: tf.Neg, tfl: tfl.Neg},
	{tf: tf.Relu, tfl: tfl.Relu},
	{tf: tf.Relu6, tfl: tfl.Relu6},
	{tf: tf.Round, tfl: tfl.Round},
	{tf: tf.Rint, tfl: tfl.Round},
	{tf: tf.Rsqrt, tfl: tfl.Rsqrt},
	{tf: tf.Sigmoid, tfl: tfl.Logistic},
	{tf: tf.Sign, tfl: tfl.Sign},
	{tf: tf.Sin, tfl: tfl.Sin},
	{tf: tf.Sqrt, tfl: tfl.Sqrt},
	{tf: tf.Square, tfl: tfl.Square},
	{tf: tf.Tanh, tfl: tfl.Tanh},
	{tf: tf.ZerosLike, tfl: tfl.ZerosLike},
	{tf: tf.Real, tfl: tfl.Real},
	{tf: tf.Imag, tfl: tfl.Imag},
	{tf: tf.ComplexAbs, tfl: tfl.ComplexAbs},
	{tf: tf.Bucketize, tfl: tfl.Bucketize},
	{tf: tf.Cast, tfl: tfl.Cast},
	{tf: tf.Bitcast, tfl: tfl.Bitcast},
	{tfl: tfl.Gelu, lift: one(liftGelu)},
	{tfl: tfl.HardSwish, lift: one(liftHardSwish)},
	{tfl: tfl.Prelu, lift: one(liftPrelu)},
	{tfl: tfl.Relu0To1, lift: liftClamp(0, 1)},
	{tfl: tfl.ReluN1To1, lift: liftClamp(-1, 1)},
	{tfl: tfl.Densify, lift: func(_ builder, op *ir.Op) []*ir.Value { return op.Operands() }},

	{tf: tf.AddV2, tfl: tfl.Add},
	{tf: tf.Add, tfl: tfl.Add},
	{tf: tf.BiasAddV1, tfl: tfl.Add},
	{tf: tf.BiasAdd, tfl: tfl.Add, choose: channelsLast(tfl.Add)},
	{tf: tf.Sub, tfl: tfl.Sub},
	{tf: tf.Mul, tfl: tfl.Mul},
	{tf: tf.Div, tfl: tfl.Div},
	{tf: tf.RealDiv, tfl: tfl.Div},
	{tf: tf.FloorDiv, tfl: tfl.FloorDiv},
	{tf: tf.FloorMod, tfl: tfl.FloorMod},
	{tf: tf.Maximum, tfl: tfl.Maximum},
	{tf: tf.Minimum, tfl: tfl.Minimum},
	{tf: tf.Pow, tfl: tfl.Pow},
	{tf: tf.SquaredDifference, tfl: tfl.SquaredDifference},
	{tf: tf.Atan2, tfl: tfl.Atan2},
	{tf: tf.BitwiseXor, tfl: tfl.BitwiseXor},
	{tf: tf.RightShift, tfl: tfl.RightShift},
	{tf: tf.Equal, tfl: tfl.Equal},
	{tf: tf.NotEqual, tfl: tfl.NotEqual},
	{tf: tf.Less, tfl: tfl.Less},
	{tf: tf.LessEqual, tfl: tfl.LessEqual},
	{tf: tf.Greater, tfl: tfl.Greater},
	{tf: tf.GreaterEqual, tfl: tfl.GreaterEqual},
	{tf: tf.LogicalAnd, tfl: tfl.LogicalAnd},
	{tf: tf.LogicalOr, tfl: tfl.LogicalOr},
	{tf: tf.AddN, tfl: tfl.AddN},
	{tf: tf.Select, tfl: tfl.Select},
	{tf: tf.SelectV2, tfl: tfl.SelectV2},

	{tf: tf.Conv2D, tfl: tfl.Conv2D, choose: one(chooseConv), lift: one(liftConv)},
	{tf: tf.DepthwiseConv2dNative, tfl: tfl.DepthwiseConv2D, choose: one(chooseDepthwise), lift: one(liftDepthwise)},
	{
		tf: tf.Conv2DBackpropInput, tfl: tfl.TransposeConv,
		choose: one(chooseTransposeConv), lift: one(liftTransposeConv),
	},
	{tf: tf.Conv3D, tfl: tfl.Conv3D, choose: one(chooseConv3D), lift: one(liftConv3D)},
	{
		tf: tf.Conv3DBackpropInputV2, tfl: tfl.Conv3DTranspose,
		choose: one(chooseConv3DTranspose), lift: one(liftConv3DTranspose),
	},
	{tf: tf.AvgPool, tfl: tfl.AveragePool2D, choose: choosePool(tfl.AveragePool2D), lift: liftPool(tf.AvgPool)},
	{tf: tf.MaxPool, tfl: tfl.MaxPool2D, choose: choosePool(tfl.MaxPool2D), lift: liftPool(tf.MaxPool)},
	{tf: tf.MaxPoolV2, tfl: tfl.MaxPool2D, choose: choosePool(tfl.MaxPool2D)},
	{tfl: tfl.L2Pool2D, lift: one(liftL2Pool)},
	{tf: tf.MatMul, tfl: tfl.FullyConnected, choose: one(chooseFullyConnected), lift: one(liftFullyConnected)},
	{tf: tf.BatchMatMulV2, tfl: tfl.FullyConnected, choose: one(chooseFullyConnected)},
	{tf: tf.BatchMatMulV2, tfl: tfl.BatchMatMul},
	{tf: tf.MatMul, tfl: tfl.BatchMatMul, renamed: map[string]string{"adj_x": "transpose_a", "adj_y": "transpose_b"}},
	{
		tf:     tf.Softmax,
		tfl:    tfl.Softmax,
		choose: withOptions(tfl.Softmax, ir.Attrs{"beta": float32(1)}),
		lift:   one(liftSoftmax),
	},
	{tf: tf.LogSoftmax, tfl: tfl.LogSoftmax},
	{tf: tf.LRN, tfl: tfl.LRN, renamed: map[string]string{"radius": "depth_radius"}},
	{tfl: tfl.L2Normalization, lift: one(liftL2Normalization)},
	{tfl: tfl.LSTM, lift: one(liftLSTM)},
	{tfl: tfl.UnidirectionalSequenceLSTM, lift: one(liftLSTM)},
	{tfl: tfl.BidirectionalSequenceLSTM, lift: liftBidirectionalLSTM},
	{tfl: tfl.RNN, lift: one(liftRNN)},
	{tfl: tfl.UnidirectionalSequenceRNN, lift: one(liftRNN)},
	{tfl: tfl.SVDF, lift: one(liftSVDF)},
	{tfl: tfl.Custom, lift: liftCustom},

	{tf: tf.ResizeBilinear, tfl: tfl.ResizeBilinear},
	{tf: tf.ResizeNearestNeighbor, tfl: tfl.ResizeNearestNeighbor},
	{
		tf:     tf.NonMaxSuppressionV4,
		tfl:    tfl.NonMaxSuppressionV4,
		choose: chooseSuppression(tfl.NonMaxSuppressionV4),
		lift:   liftSuppression(tf.NonMaxSuppressionV4),
	},
	{
		tf:     tf.NonMaxSuppressionV5,
		tfl:    tfl.NonMaxSuppressionV5,
		choose: chooseSuppression(tfl.NonMaxSuppressionV5),
		lift:   liftSuppression(tf.NonMaxSuppressionV5),
	},
	{tf: tf.RFFT2D, tfl: tfl.RFFT2D},

	{tf: tf.FakeQuantWithMinMaxArgs, tfl: tfl.Dequantize, choose: one(chooseQuantizedPair), lift: one(liftDequantize)},
	{tfl: tfl.Quantize, lift: one(liftQuantize)},
	{tf: tf.FakeQuantWithMinMaxArgs, tfl: tfl.FakeQuant},

	{tf: tf.Reshape, tfl: tfl.Reshape, int32s: []int{1}, lift: one(liftReshape)},
	{tf: tf.ExpandDims, tfl: tfl.Reshape, choose: one(chooseView)},
	{tf: tf.Squeeze, tfl: tfl.Reshape, choose: one(chooseView)},
	{tf: tf.ExpandDims, tfl: tfl.ExpandDims},
	{tf: tf.Squeeze, tfl: tfl.Squeeze},
	{tf: tf.Transpose, tfl: tfl.Transpose, int32s: []int{1}},
	{tf: tf.BroadcastTo, tfl: tfl.BroadcastTo, int32s: []int{1}},
	{tf: tf.Tile, tfl: tfl.Tile, int32s: []int{1}},
	{tf: tf.ReverseV2, tfl: tfl.ReverseV2, choose: one(chooseReverse)},
	{tf: tf.ReverseSequence, tfl: tfl.ReverseSequence},
	{tf: tf.SpaceToDepth, tfl: tfl.SpaceToDepth, choose: channelsLast(tfl.SpaceToDepth)},
	{tf: tf.DepthToSpace, tfl: tfl.DepthToSpace, choose: channelsLast(tfl.DepthToSpace)},
	{tf: tf.SpaceToBatchND, tfl: tfl.SpaceToBatchND, int32s: []int{1, 2}},
	{tf: tf.BatchToSpaceND, tfl: tfl.BatchToSpaceND, int32s: []int{1, 2}},
	{tf: tf.ConcatV2, tfl: tfl.Concatenation, choose: one(chooseConcat), lift: one(liftConcat)},
	{tf: tf.Pack, tfl: tfl.Pack},
	{tf: tf.Unpack, tfl: tfl.Unpack},
	{tf: tf.Split, tfl: tfl.Split},
	{tf: tf.SplitV, tfl: tfl.SplitV},
	{tf: tf.Slice, tfl: tfl.Slice, int32s: []int{1, 2}},
	{tf: tf.StridedSlice, tfl: tfl.StridedSlice, choose: chooseStridedSlice, lift: liftStridedSlice},
	{tf: tf.XlaDynamicUpdateSlice, tfl: tfl.DynamicUpdateSlice, int32s: []int{2}},
	{tf: tf.TensorScatterUpdate, tfl: tfl.DynamicUpdateSlice, choose: one(chooseUpdateSlice)},
	{tf: tf.Pad, tfl: tfl.Pad, int32s: []int{1}},
	{tf: tf.PadV2, tfl: tfl.PadV2, int32s: []int{1}},
	{tf: tf.MirrorPad, tfl: tfl.MirrorPad, int32s: []int{1}},

	{tf: tf.Shape, tfl: tfl.Shape},
	{tf: tf.Rank, tfl: tfl.Rank},
	{tf: tf.BroadcastArgs, tfl: tfl.BroadcastArgs},
	{tf: tf.Fill, tfl: tfl.Fill, int32s: []int{0}},
	{tf: tf.Range, tfl: tfl.Range},
	{tf: tf.OneHot, tfl: tfl.OneHot, int32s: []int{0}},
	{tf: tf.MatrixDiag, tfl: tfl.MatrixDiag},
	{tf: tf.MatrixSetDiag, tfl: tfl.MatrixSetDiag},

	{tf: tf.GatherV2, tfl: tfl.Gather, choose: one(chooseGather), lift: one(liftGather)},
	{tf: tf.Gather, tfl: tfl.Gather, choose: one(chooseGather)},
	{tf: tf.GatherNd, tfl: tfl.GatherNd, choose: one(chooseGatherNd)},
	{tfl: tfl.EmbeddingLookup, lift: one(func(b builder, op *ir.Op) *ir.Value {
		return b.Gather(op.In(1), op.In(0), 0)
	})},
	{tf: tf.ScatterNd, tfl: tfl.ScatterNd, choose: one(chooseScatterNd)},
	{tf: tf.SparseToDense, tfl: tfl.SparseToDense},
	{tf: tf.Where, tfl: tfl.Where},
	{tf: tf.Unique, tfl: tfl.Unique},
	{tf: tf.TopKV2, tfl: tfl.TopKV2, int32s: []int{1}},

	{tf: tf.Sum, tfl: tfl.Sum, int32s: []int{1}},
	{tf: tf.Mean, tfl: tfl.Mean, int32s: []int{1}},
	{tf: tf.Prod, tfl: tfl.ReduceProd, int32s: []int{1}},
	{tf: tf.Max, tfl: tfl.ReduceMax, int32s: []int{1}},
	{tf: tf.Min, tfl: tfl.ReduceMin, int32s: []int{1}},
	{tf: tf.Any, tfl: tfl.ReduceAny, int32s: []int{1}},
	{tf: tf.All, tfl: tfl.ReduceAll, int32s: []int{1}},
	{tf: tf.ArgMax, tfl: tfl.ArgMax},
	{tf: tf.ArgMin, tfl: tfl.ArgMin},
	{tf: tf.Cumsum, tfl: tfl.Cumsum, int32s: []int{1}},
	{tfl: tfl.SegmentSum, lift: one(func(b builder, op *ir.Op) *ir.Value {
		return b.Op(tf.SegmentSum, op.Operands())
	})},
	{tf: tf.UnsortedSegmentSum, tfl: tfl.UnsortedSegmentSum, int32s: []int{1, 2}},
	{tf: tf.UnsortedSegmentProd, tfl: tfl.UnsortedSegmentProd, int32s: []int{1, 2}},
	{tf: tf.UnsortedSegmentMax, tfl: tfl.UnsortedSegmentMax, int32s: []int{1, 2}},
	{tf: tf.UnsortedSegmentMin, tfl: tfl.UnsortedSegmentMin, int32s: []int{1, 2}},

	{tf: tf.RandomUniform, tfl: tfl.RandomUniform},
	{tf: tf.RandomStandardNormal, tfl: tfl.RandomStandardNormal},
	{tf: tf.Multinomial, tfl: tfl.Multinomial},

	{tf: tf.VarHandleOp, tfl: tfl.VarHandle, lift: one(liftHandle)},
	{tf: tf.ReadVariableOp, tfl: tfl.ReadVariable},
	{tf: tf.AssignVariableOp, tfl: tfl.AssignVariable},
	{tf: tf.HashTableV2, tfl: tfl.Hashtable, choose: one(chooseTable), lift: one(liftTable)},
	{tf: tf.LookupTableFindV2, tfl: tfl.HashtableFind},
	{tf: tf.InitializeTableV2, tfl: tfl.HashtableImport},
	{tf: tf.LookupTableImportV2, tfl: tfl.HashtableImport},
	{tf: tf.LookupTableSizeV2, tfl: tfl.HashtableSize, choose: one(chooseTableSize), lift: one(liftTableSize)},
}

var mappingsOfTF, mappingOfTFL = func() (map[*ir.Def][]mapping, map[*ir.Def]mapping) {
	ofTF, ofTFL := map[*ir.Def][]mapping{}, map[*ir.Def]mapping{}
	for _, t := range mappings {
		ofTF[t.tf] = append(ofTF[t.tf], t)
		if _, taken := ofTFL[t.tfl]; !taken {
			ofTFL[t.tfl] = t
		}
	}
	return ofTF, ofTFL
}()

func (t mapping) tfName(option string) string {
	if name, ok := t.renamed[option]; ok {
		return name
	}
	return option
}

func (t mapping) choice() recipe {
	if t.choose != nil {
		return t.choose
	}
	return t.chooseAlike
}

func (t mapping) chooseAlike(b builder, op *ir.Op) []*ir.Value {
	operands := slices.Clone(op.Operands())
	for _, i := range t.int32s {
		operands[i] = b.int32(operands[i])
	}
	counts := map[string]int{"values_count": len(operands), "num": len(op.Results()), "num_splits": len(op.Results())}
	attrs := ir.Attrs{}
	for option := range t.tfl.Attrs {
		value := op.Attr(t.tfName(option))
		if count, ok := counts[option]; ok {
			value = count
		}
		if value != nil {
			attrs[option] = value
		}
	}
	return b.builtin(t.tfl, op, attrs, operands...)
}

// builtin adds a tfl op that has the results of op. Its integer attributes take the width that they
// have in MLIR, and it states all its options, as MLIR's verifier wants.
func (b builder) builtin(def *ir.Def, op *ir.Op, attrs ir.Attrs, operands ...*ir.Value) []*ir.Value {
	return b.typedBuiltin(def, ir.Types(op.Results()), attrs, operands...)
}

func (b builder) typedBuiltin(def *ir.Def, results []*ir.Type, attrs ir.Attrs, operands ...*ir.Value) []*ir.Value {
	options := ir.Attrs{}
	for name, fallback := range def.Attrs {
		value, given := attrs[name]
		number, isInt := value.(int)
		if _, isNarrow := fallback.(ir.Number); isNarrow && isInt {
			value = tfl.I32(number)
		}
		if options[name] = value; !given {
			options[name] = fallback
		}
	}
	state := ir.State{Def: def, Attrs: options, Operands: operands, Results: append([]*ir.Type{}, results...)}
	return b.Create(state).Results()
}

// liftAlike keeps only the element types of the results. A file's shapes are often those of one size
// of input, so they are found again by the shape rules.
func (t mapping) liftAlike(b builder, op *ir.Op) []*ir.Value {
	state := ir.State{Def: t.tf, Attrs: ir.Attrs{}, Operands: op.Operands(), Results: []*ir.Type{}}
	for option := range t.tfl.Attrs {
		value := op.Attr(option)
		if number, ok := value.(ir.Number); ok {
			value = int(number.Int)
		}
		if !slices.Contains(onlyTFLite, option) {
			state.Attrs[t.tfName(option)] = value
		}
	}
	for _, result := range op.Results() {
		state.Results = append(state.Results, ir.Unranked(result.Elem()))
	}
	return b.Create(state).Results()
}

// onlyTFLite lists the options that no tf op has.
var onlyTFLite = []string{
	tfl.Activation, "asymmetric_quantize_inputs", "pot_scale_int16", "values_count", "num", "num_splits", "offset",
}

// withOptions selects a builtin that needs options which its tf counterpart lacks.
func withOptions(def *ir.Def, attrs ir.Attrs) recipe {
	return func(b builder, op *ir.Op) []*ir.Value { return b.builtin(def, op, attrs, op.Operands()...) }
}

func channelsLast(def *ir.Def) recipe {
	return func(b builder, op *ir.Op) []*ir.Value {
		known(!tf.FormatOf(op).ChannelsFirst) // Only an unknown rank keeps it from being transposed.
		return mapping{tfl: def}.chooseAlike(b, op)
	}
}
