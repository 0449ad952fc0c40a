package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Older and newer names of ops, and ops that differ from another only in what is an attribute.
var aliasRules = rules{
	tf.Inv:          alias(tf.Reciprocal),
	tf.InvGrad:      alias(tf.ReciprocalGrad),
	tf.Rint:         alias(tf.Round),
	tf.Mod:          alias(tf.TruncateMod),
	tf.SegmentSumV2: alias(tf.UnsortedSegmentSum), tf.SegmentProdV2: alias(tf.UnsortedSegmentProd),
	tf.SegmentMaxV2: alias(tf.UnsortedSegmentMax), tf.SegmentMinV2: alias(tf.UnsortedSegmentMin),

	tf.Concat: func(e expansion) []*ir.Value {
		return e.as(tf.ConcatV2, append(slices.Clone(e.op.Port("values")), e.in(0))...)
	},
	tf.TopK: func(e expansion) []*ir.Value { return e.as(tf.TopKV2, e.in(0), e.Int32(e.op.Int("k"))) },
	tf.InTopK: func(e expansion) []*ir.Value {
		return e.as(tf.InTopKV2, e.in(0), e.in(1), table(e, e.in(1).Elem(), []int{e.op.Int("k")}))
	},
	tf.SpaceToBatch: onSquares(tf.SpaceToBatchND), tf.BatchToSpace: onSquares(tf.BatchToSpaceND),
	tf.Reverse: func(e expansion) []*ir.Value {
		flags := e.ints(1)
		diag.Require(len(flags) == e.in(0).Rank(), "%d flags are given for rank %d", len(flags), e.in(0).Rank())
		axes := slices.DeleteFunc(dense.Iota(len(flags)), func(axis int) bool { return flags[axis] == 0 })
		return e.as(tf.ReverseV2, e.in(0), e.Int32s(axes...))
	},
	tf.Empty: mapping(func(e expansion, shape *ir.Value) *ir.Value {
		return e.Op(tf.Fill, shape, e.Scalar(e.elem(), 0))
	}),
	tf.ConjugateTranspose: pairwise(func(e expansion, x, perm *ir.Value) *ir.Value {
		return e.Op(tf.Transpose, e.conjugate(x), perm)
	}),
}

// as adds an op of another kind with the same attributes and result types.
func (e expansion) as(def *ir.Def, operands ...*ir.Value) []*ir.Value {
	state := ir.State{Def: def, Attrs: e.op.Attrs, Operands: operands, Results: ir.Types(e.op.Results())}
	return e.Create(state).Results()
}

func alias(def *ir.Def) rule {
	return func(e expansion) []*ir.Value { return e.as(def, e.op.Operands()...) }
}

func onSquares(def *ir.Def) rule {
	return func(e expansion) []*ir.Value {
		return e.as(def, e.in(0), e.Int32s(e.op.Int("block_size"), e.op.Int("block_size")), e.in(1))
	}
}
