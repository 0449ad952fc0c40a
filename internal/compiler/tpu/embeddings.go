package tpu

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// PairEmbeddings prepares a graph for a TPU's embedding engine. No device of lathe's own has one.
var PairEmbeddings = &ir.Pass{
	Name: "tpu-pair-embeddings", Aliases: []string{"tf-tpu-update-embedding-enqueue-op-inputs"},
	Doc: "Pairs each embedding layer's enqueue op with its activations, " +
		"and sets its mode to train if it has gradients.",
	Run: each(pairEmbeddings, ir.FuncOp),
}

func pairEmbeddings(fn *ir.Op) {
	type role struct{ layer, kind string }
	var ops []*ir.Op
	found, roles := map[role]bool{}, map[*ir.Op]role{}
	for op := range fn.Walk() {
		layer, ok := op.Attrs[tf.EmbeddingLayerAttr].(string)
		r := role{layer, op.Def.ShortName()}
		if strings.HasPrefix(r.kind, "EnqueueTPUEmbedding") {
			r.kind = "enqueue op"
		} else if !op.Is(tf.RecvTPUEmbeddingActivations, tf.SendTPUEmbeddingGradients) {
			continue
		}
		require(op, ok, "%s needs the attribute %s", op.Def.ShortName(), tf.EmbeddingLayerAttr)
		require(op, !found[r], "the embedding layer %q has a second %s", layer, r.kind)
		found[r], roles[op], ops = true, r, append(ops, op)
	}
	for _, op := range ops {
		layer := roles[op].layer
		for _, kind := range []string{"enqueue op", tf.RecvTPUEmbeddingActivations.ShortName()} {
			require(op, found[role{layer, kind}], "the embedding layer %q has no %s", layer, kind)
		}
		if op.Attrs = op.Attrs.Without(tf.EmbeddingLayerAttr); roles[op].kind != "enqueue op" {
			continue
		}
		require(op, len(op.Operands()) > 0, "the enqueue op has no operand for its mode")
		mode := "inference"
		if found[role{layer, tf.SendTPUEmbeddingGradients.ShortName()}] {
			mode = "train"
		}
		constant := tf.ConstantOf(ir.Before(op), dense.Of([]string{mode}))
		if place := op.Attrs[tf.OutsideAttr]; place != nil {
			constant.Producer().SetAttr(tf.OutsideAttr, place)
		}
		op.SetIn(len(op.Operands())-1, constant)
	}
}
