package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/compiler/schedule"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

// Cost is that of one call of a signature whose work is always the same.
type Cost struct {
	// Flops counts arithmetic, at 2 for a multiply-add. ProductFlops is the part in convolutions and matrix products.
	Flops               int64 `json:"flops"`
	ProductFlops        int64 `json:"product_flops"`
	BytesMoved          int64 `json:"bytes_moved"`
	PeakActivationBytes int64 `json:"peak_activation_bytes"`
	// Layers holds the costliest ops, the costliest first.
	Layers []Layer `json:"layers"`
}

// Layer is one op, with what was fused into it.
type Layer struct {
	Name       string `json:"name"`
	Op         string `json:"op"`
	Flops      int64  `json:"flops"`
	BytesMoved int64  `json:"bytes_moved"`
}

// costOf counts the ops that a TFLite file would hold, whose layers are fused. For a model that has no such
// form it counts the optimized function. It returns nil if the work varies.
func costOf(ctx context.Context, source ir.Module, key string, optimized ir.Func, layers int) *Cost {
	m, body := source.Clone(), optimized.Body()
	if slices.ContainsFunc(body.Args(), func(v *ir.Value) bool { return !v.Type().Static() }) {
		return nil
	}
	if format.Keep(m, key); diag.Refusal(pipeline.Builtins(fold.NewEnv(ctx), m)) == nil {
		body = saved.Signatures(m)[0].Func.Body()
	}
	if !cost.Fixed(body) {
		return nil
	}
	total, all := cost.OfBlock(body), []Layer{}
	for _, op := range cost.Steps(body) {
		own := cost.Of(op)
		all = append(all, Layer{op.Loc.String(), op.Def.ShortName(), own.Flops, own.Bytes})
	}
	slices.SortStableFunc(all, func(a, b Layer) int {
		return cmp.Or(cmp.Compare(b.Flops, a.Flops), cmp.Compare(b.BytesMoved, a.BytesMoved))
	})
	return &Cost{total.Flops, total.Products, total.Bytes, schedule.Peak(body), all[:min(layers, len(all))]}
}
