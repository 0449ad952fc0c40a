package tfl

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Convolutions, with their channels last. A 2-D filter's axes are output channels, height, width and
// input channels; a depthwise one has 1 for the first, and its output channels last.
var (
	Conv2D = pure("conv_2d", 3, weighted, conv2DOptions, kernel{
		takes:   "f32",
		indices: floatFilter,
		check:   needsBias,
		version: func(op *ir.Op) int { return since(6, op.In(0).Rank() == 4 && op.In(0).Dim(3) > op.In(1).Dim(3)) },
	})
	DepthwiseConv2D = pure("depthwise_conv_2d", 4, weighted,
		options(2, padding, strideW, strideH, integer("depth_multiplier"), activation, dilationW, dilationH), kernel{
			takes:   "f32",
			indices: floatFilter,
			check:   needsBias,
			version: func(op *ir.Op) int {
				return since(2, op.Int(dilationW.Attr) != 1 || op.Int(dilationH.Attr) != 1)
			},
		})
	TransposeConv = pure("transpose_conv", 67, transposed, transposeConvOptions, kernel{
		takes:   "f32",
		data:    2,
		indices: map[int]string{0: "i32", 1: "f32"},
		version: func(op *ir.Op) int {
			return max(since(3, !Absent(op.In(3))), since(4, op.Str(Activation) != "NONE"))
		},
	})
	Conv3D          = pure("conv_3d", 132, weighted, conv3DOptions, kernel{takes: "f32"})
	Conv3DTranspose = pure("conv_3d_transpose", 141, transposed, conv3DOptions, kernel{
		takes:   "f32",
		data:    2,
		indices: map[int]string{0: "i32"},
	})

	AveragePool2D = pool("average_pool_2d", 1)
	MaxPool2D     = pool("max_pool_2d", 17)
	L2Pool2D      = pool("l2_pool_2d", 12)
)

var (
	conv2DOptions        = options(1, padding, strideW, strideH, activation, dilationW, dilationH, biasType)
	transposeConvOptions = options(49, padding, strideW, strideH, activation, biasType)
)

// Products. The weights of FullyConnected have a row for each output.
var (
	FullyConnected = pure("fully_connected", 9, weighted,
		options(8, activation, enum("weights_format", "DEFAULT", "SHUFFLED4x16INT8"), flag("keep_num_dims"), asymmetric,
			biasType, Field{Attr: "quant_spec", Kind: Refused}),
		kernel{
			takes:   "f32",
			indices: floatFilter,
			version: func(op *ir.Op) int { return since(5, op.Bool("keep_num_dims")) },
		})
	BatchMatMul = pure("batch_matmul", 126, "x, y -> output", options(101, flag("adj_x"), flag("adj_y"), asymmetric),
		kernel{takes: "f32", indices: floatFilter, rank: 5, check: notEmpty(1)})
)

// Normalizations along the last axis.
var (
	Softmax         = unary("softmax", 25, options(9, float("beta")), "f32")
	LogSoftmax      = unary("log_softmax", 50, options(36), "f32")
	L2Normalization = pure("l2_normalization", 11, "input -> output", options(12, activation),
		kernel{takes: "f32", rank: 4})
	LRN = unary("local_response_normalization", 13,
		options(13, integer("radius"), float("bias"), float("alpha"), float("beta")), "f32")
)

// Images and signals.
var (
	ResizeBilinear = pure("resize_bilinear", 23, "input, size -> output",
		options(15, Field{}, Field{}, alignCorners, halfPixel), kernel{
			takes:   "f32",
			version: func(op *ir.Op) int { return since(3, op.Bool(halfPixel.Attr)) },
		})
	ResizeNearestNeighbor = pure("resize_nearest_neighbor", 97, "input, size -> output",
		options(74, alignCorners, halfPixel), kernel{
			takes:   "f32 ui8 i8:2 i16:4",
			version: func(op *ir.Op) int { return since(3, op.Bool(halfPixel.Attr) || op.Bool(alignCorners.Attr)) },
		})
	NonMaxSuppressionV4 = pure("non_max_suppression_v4", 120, suppressing+" -> selected_indices, valid_outputs",
		options(95), kernel{takes: "f32"})
	NonMaxSuppressionV5 = pure("non_max_suppression_v5", 121,
		suppressing+", soft_nms_sigma -> selected_indices, selected_scores, valid_outputs",
		options(96), kernel{takes: "f32"})

	RFFT2D = pure("rfft2d", 131, "input, fft_length -> output", options(105), kernel{
		takes: "f32",
		check: func(op *ir.Op) {
			lengths, known := op.In(1).Ints()
			for _, length := range lengths {
				known = known && length > 0 && length&(length-1) == 0
			}
			diag.Require(known && lengths[1] > 1, "TFLite's RFFT2D needs lengths that are constant powers of two")
		},
	})
)

// Recurrent cells. Their operands are the input; four input and four recurrent matrices, for the input,
// forget, cell and output gates; three peepholes; four biases; a projection and its bias; the output and
// cell states; and four layer norms.
var (
	LSTM = recurrent("lstm", 16,
		options(14, activation, cellClip, projClip, enum("kernel_type", "FULL", "BASIC"), asymmetric))

	UnidirectionalSequenceLSTM = recurrent("unidirectional_sequence_lstm", 44,
		options(71, activation, cellClip, projClip, flag("time_major"), asymmetric, flag("diagonal_recurrent_tensors")))

	BidirectionalSequenceLSTM = stateful("bidirectional_sequence_lstm", 52, "inputs... -> outputs...",
		options(69, activation, cellClip, projClip, flag("merge_outputs"),
			Field{Attr: "time_major", Kind: Bool, Default: true}, asymmetric),
		35, 36, 37, 38)
)

// Simpler recurrent cells.
var (
	RNN                       = stateful("basic_rnn", 24, remembering, options(7, activation, asymmetric), 4)
	UnidirectionalSequenceRNN = stateful("unidirectional_sequence_rnn", 35, remembering,
		options(31, flag("time_major"), activation, asymmetric), 4)
	SVDF = stateful("svdf", 27, remembering, options(6, integer("rank"), activation, asymmetric),
		4)
)

const (
	weighted    = "input, filter, bias -> output"
	transposed  = "output_shape, filter, input, bias -> output"
	remembering = "input, weights, state_weights, bias, state -> output"
	suppressing = "boxes, scores, max_output_size, iou_threshold, score_threshold"
)

var (
	strideW, strideH        = integer("stride_w"), integer("stride_h")
	dilationW, dilationH    = factor("dilation_w_factor"), factor("dilation_h_factor")
	alignCorners, halfPixel = flag("align_corners"), flag("half_pixel_centers")
	cellClip, projClip      = float("cell_clip"), float("proj_clip")

	conv3DOptions = options(106, padding, integer("stride_d"), strideW, strideH, activation,
		factor("dilation_d_factor"), dilationW, dilationH)
	floatFilter = map[int]string{1: "f32"}
)

func needsBias(op *ir.Op) {
	diag.Require(!Absent(op.In(2)), "TFLite's %s needs a bias", BuiltinOf(op).Name())
}

func pool(name string, code int) *ir.Def {
	window := options(5, padding, strideW, strideH, integer("filter_width"), integer("filter_height"), activation)
	return unary(name, code, window, "f32")
}

func recurrent(name string, code int, options Options) *ir.Def {
	return stateful(name, code, "inputs... -> outputs...", options, 18, 19)
}

func stateful(name string, code int, ports string, options Options, state ...int) *ir.Def {
	def := define(name, code, ports, 0, options, kernel{takes: "f32", indices: map[int]string{2: "f32"}})
	byDef[def].State = state
	return def
}
