package tf

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that old frozen graphs hold, and that TensorFlow's graph tools put in.
var (
	BatchNormWithGlobalNormalization = pure(ir.Def{
		Name:  "BatchNormWithGlobalNormalization",
		Doc:   "Normalizes each channel by the given statistics. gamma counts only if scale_after_normalization.",
		Ports: "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
		Infer: func(c *ir.Inference) {
			shape := c.ShapeOfRank(0, 4)
			for operand := 1; operand <= 4; operand++ {
				shape[3] = ir.SameSize(shape[3], c.ShapeOfRank(operand, 1)[0])
			}
			c.Set(0, shape...)
		},
	})
	FusedPadConv2D = pure(ir.Def{
		Name:   "FusedPadConv2D",
		Doc:    "MirrorPad, then Conv2D, of each image. TensorFlow 2.19 repeats the result of a batch's first.",
		Ports:  "input: T, paddings: int32, filter: T -> output: T",
		Static: []string{"paddings"},
		Infer:  inferPaddedConv,
		Flops:  convFlops(resultOf(0), operandOf(2), true),
	})
	FusedResizeAndPadConv2D = pure(ir.Def{
		Name:   "FusedResizeAndPadConv2D",
		Doc:    "ResizeBilinear, then FusedPadConv2D.",
		Ports:  "input: T, size: int32, paddings: int32, filter: T -> output: T",
		Attrs:  ir.Attrs{"resize_align_corners": false},
		Static: []string{"size", "paddings"},
		Infer:  inferPaddedConv,
		Flops:  convFlops(resultOf(0), operandOf(3), true),
	})
	QuantizeAndDequantize = pure(ir.Def{
		Name:  "QuantizeAndDequantize",
		Doc:   "QuantizeAndDequantizeV2 with its range as attributes.",
		Ports: "input: T -> output: T",
		Infer: likeInput,
		Attrs: ir.Attrs{
			"signed_input": true,
			"num_bits":     8,
			"range_given":  false,
			"input_min":    float32(0),
			"input_max":    float32(0),
		},
	})
	DataFormatVecPermute = pure(ir.Def{
		Name:  "DataFormatVecPermute",
		Doc:   "Reorders an item or a pair for each axis, or for each spatial one, from src_format to dst_format.",
		Ports: "x: T -> y: T",
		Attrs: ir.Attrs{"src_format": "NHWC", "dst_format": "NCHW"},
		Infer: likeInput,
	})
	AccumulateNV2 = pure(ir.Def{
		Name:  "AccumulateNV2",
		Doc:   "AddN of tensors of a stated shape.",
		Ports: "inputs: N*T -> sum: T",
		Infer: func(c *ir.Inference) {
			AddN.Infer(c)
			c.SetType(0, ir.AttrOf[ir.Shape](c.Op, "shape").Of(c.Op.In(0).Elem()))
		},
	})
	ParallelConcat = pure(ir.Def{
		Name:  "ParallelConcat",
		Doc:   "Joins tensors of one row each into a stated shape.",
		Ports: "values: N*T -> output: T",
		Infer: func(c *ir.Inference) {
			shape := slices.Clone(ir.AttrOf[ir.Shape](c.Op, "shape").Sizes)
			requireRank(c, shape, 1)
			for i := range c.Op.Operands() {
				ir.SameShape(c.ShapeOfRank(i, len(shape)), slices.Concat([]int{1}, shape[1:]))
			}
			shape[0] = ir.SameSize(shape[0], len(c.Op.Operands()))
			c.Set(0, shape...)
		},
	})
	ScatterNdNonAliasingAdd = tensorScatter("ScatterNdNonAliasingAdd", "An older name of TensorScatterAdd.")
	SparseMatMul            = pure(ir.Def{
		Name:  "SparseMatMul",
		Doc:   "MatMul in float32 of dense matrices that may hold many zeros.",
		Ports: "a: Ta, b: Tb -> product: float32",
		Attrs: ir.Attrs{"transpose_a": false, "transpose_b": false, "a_is_sparse": false, "b_is_sparse": false},
		Flops: matMulFlops,
		Infer: MatMul.Infer,
	})
)

func inferPaddedConv(c *ir.Inference) {
	last := len(c.Op.Operands()) - 1
	shape, filter := c.ShapeOfRank(0, 4), c.ShapeOfRank(last, 4)
	ir.SameSize(shape[3], filter[2])
	if HasOperand(c.Op, "size") {
		copy(shape[1:], sizesOfLength(c, 1, 2))
	}
	low, high := Pairs(sizesOfLength(c, last-1, 8))
	diag.Require(max(low[0], high[0], low[3], high[3]) <= 0,
		"%s cannot pad the batch or the channels", c.Op.Def.ShortName())
	w := WindowOf(c.Op)
	diag.Require(len(w.Strides) == 2, "%s must have 4 strides", c.Op.Def.ShortName())
	padded := []int{ir.Sum(low[1], shape[1], high[1]), ir.Sum(low[2], shape[2], high[2])}
	c.Set(0, w.Join(shape[0], w.Output(padded), filter[3])...)
}

// FormatOrder returns the place in src_format of each letter of dst_format. A count that leaves out the
// batch and the channels is of the spatial axes alone.
func FormatOrder(op *ir.Op, count int) []int {
	from, to := op.Str("src_format"), op.Str("dst_format")
	fromLetters := slices.Sorted(slices.Values([]byte(from)))
	toLetters := slices.Compact(slices.Sorted(slices.Values([]byte(to))))
	alike := slices.Equal(fromLetters, toLetters)
	supportedRank := len(from) == 4 || len(from) == 5
	diag.Require(alike && len(from) == len(to) && supportedRank,
		"%q and %q are not two orders of 4 or 5 axes", from, to)
	if count == len(from)-2 {
		spatial := strings.NewReplacer("N", "", "C", "")
		from, to = spatial.Replace(from), spatial.Replace(to)
	}
	diag.Require(count == len(from), "%d items do not fit the format %q", count, from)
	order := make([]int, count)
	for i := range order {
		order[i] = strings.IndexByte(from, to[i])
	}
	return order
}
