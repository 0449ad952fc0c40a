package passes

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ExpandBatchNorm decomposes a batch norm as Keras 3 does, so that FoldAffine serves both.
var ExpandBatchNorm = rewrites("expand-batch-norm",
	"Turns a batch norm with constant statistics into a multiply and an add.",
	pattern("batch-norm", expandBatchNorm, tf.FusedBatchNorm, tf.FusedBatchNormV2, tf.FusedBatchNormV3))

// farMean is the distance from zero, in deviations, past which a mean is subtracted first. Folded into the
// shift, it would cancel the digits that matter.
const farMean = 16

func expandBatchNorm(r *ir.Rewriter, op *ir.Op) bool {
	x := op.In(0)
	statisticsRead := slices.ContainsFunc(op.Results()[1:], func(v *ir.Value) bool { return len(v.Uses()) > 0 })
	if op.Bool("is_training") || statisticsRead || x.Elem() != ir.F32 || x.Rank() < 2 {
		return false
	}
	channels := op.In(1).Type().Count()
	var parameters [][]float64
	for _, operand := range op.Operands()[1:] {
		if operand.Constant() == nil || operand.Type().Count() != channels {
			return false
		}
		parameters = append(parameters, dense.Numbers[float64](operand.Constant().Must()))
	}
	gamma, beta, mean, variance := parameters[0], parameters[1], parameters[2], parameters[3]
	centre, scale, shift := make([]float32, channels), make([]float32, channels), make([]float32, channels)
	for i := range channels {
		deviation := math.Sqrt(variance[i] + op.Float("epsilon"))
		if math.Abs(mean[i]) > farMean*deviation {
			centre[i], mean[i] = float32(mean[i]), 0
		}
		factor := gamma[i] / deviation
		scale[i], shift[i] = float32(factor), float32(beta[i]-mean[i]*factor)
	}
	shape := slices.Repeat([]int{1}, x.Rank()-tf.FormatOf(op).ChannelAxis(x.Rank()))
	shape[0] = channels
	if slices.ContainsFunc(centre, func(mean float32) bool { return mean != 0 }) {
		x = r.Make(tf.Sub, nil, x, floats(r, centre, shape...))
	}
	results := make([]*ir.Value, len(op.Results()))
	results[0] = r.Make(tf.AddV2, nil, r.Make(tf.Mul, nil, x, floats(r, scale, shape...)), floats(r, shift, shape...))
	return r.Replace(op, results...)
}
