package text

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that only move or compare elements work on strings by running on numbers that stand for them.
var stringLayoutKernels = host.Table{
	host.Bind(func(c *host.Call) { onNumbered(c, false) },
		tf.Shape, tf.ShapeN, tf.Size, tf.Rank, tf.EnsureShape, tf.ToBool, tf.Fill, tf.Empty, tf.ZerosLike, tf.OneHot,
		tf.Reshape, tf.ExpandDims, tf.Squeeze, tf.Transpose, tf.BroadcastTo, tf.Tile,
		tf.Reverse, tf.ReverseV2, tf.ReverseSequence, tf.Roll, tf.Pad, tf.PadV2, tf.MirrorPad,
		tf.Concat, tf.ConcatV2, tf.Pack, tf.Unpack, tf.Split, tf.SplitV, tf.SpaceToDepth, tf.DepthToSpace,
		tf.Slice, tf.StridedSlice, tf.TensorStridedSliceUpdate,
		tf.Gather, tf.GatherV2, tf.GatherNd, tf.TensorScatterUpdate, tf.SparseToDense,
		tf.Select, tf.SelectV2, tf.Cast),
	host.Bind(func(c *host.Call) { onNumbered(c, true) }, tf.Equal, tf.NotEqual),
}

// numbering gives strings their numbers. That of the empty string, which ops pad with, is 0.
type numbering struct {
	strings []string
	seen    map[string]int32 // If set, equal strings get the same number.
}

func (n *numbering) encode(c *host.Call, t *tensor.Tensor) *tensor.Tensor {
	numbers := make([]int32, t.Len())
	for i, text := range dense.Values[string](t) {
		c.CheckCancelled()
		number, seen := n.seen[text]
		if !seen && text != "" {
			number, n.strings = int32(len(n.strings)), append(n.strings, text)
			if n.seen != nil {
				n.seen[text] = number
			}
		}
		numbers[i] = number
	}
	return dense.Of(numbers, t.Shape()...)
}

func onNumbered(c *host.Call, compares bool) {
	n := numbering{strings: []string{""}}
	if compares {
		n.seen = map[string]int32{}
	}
	operands, types := make([]*tensor.Tensor, len(c.Inputs)), ir.Types(c.Op.Results())
	if c.Op.Is(tf.Cast) && c.In(0).DType() != c.DType(0) {
		diag.Unsupported.Throwf("cannot cast %v to %v", c.In(0).DType(), c.DType(0))
	}
	for i := range operands {
		if operands[i] = c.In(i); operands[i].DType() == tensor.String {
			operands[i] = n.encode(c, operands[i])
		}
	}
	for i, typ := range types {
		if typ.Elem() == ir.String {
			types[i] = typ.WithElem(ir.I32)
		}
	}
	numeric := ir.NewOp(ir.State{Def: c.Op.Def, Attrs: c.Op.Attrs, Results: types, Loc: c.Op.Loc})
	for i, result := range diag.Must(tostablehlo.Evaluate(c.Context, numeric, operands)) {
		if c.DType(i) == tensor.String {
			numbers := host.CheckIndices(dense.Ints(result), len(n.strings), "string")
			result = dense.Of(dense.Pick(n.strings, numbers), result.Shape()...)
		}
		c.Outputs[i] = result
	}
}
