package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var normRules = rules{
	tf.BiasAdd: pairwise(addBias), tf.BiasAddV1: pairwise(addBias),
	tf.BiasAddGrad: mapping(func(e expansion, x *ir.Value) *ir.Value { return e.perChannel(tf.Sum, x) }),

	tf.FusedBatchNorm: batchNorm, tf.FusedBatchNormV2: batchNorm, tf.FusedBatchNormV3: batchNorm,
	tf.FusedBatchNormGrad:   batchNormGradient,
	tf.FusedBatchNormGradV2: batchNormGradient,
	tf.FusedBatchNormGradV3: batchNormGradient,

	tf.SoftmaxCrossEntropyWithLogits:       crossEntropy,
	tf.SparseSoftmaxCrossEntropyWithLogits: sparseCrossEntropy,
}

// channels shapes a vector so that it broadcasts along the channels of x.
func (e expansion) channels(vector, x *ir.Value) *ir.Value {
	return e.Along(vector, tf.FormatOf(e.op).ChannelAxis(x.Rank()), x.Rank())
}

// perChannel reduces every axis of x but the channels.
func (e expansion) perChannel(def *ir.Def, x *ir.Value) *ir.Value {
	return e.Reduce(def, x, false, otherAxes(x.Rank(), tf.FormatOf(e.op).ChannelAxis(x.Rank()))...)
}

func addBias(e expansion, x, bias *ir.Value) *ir.Value { return e.Add(x, e.channels(bias, x)) }

// withScratch follows values with zeros for the op's remaining results, which mean nothing.
func (e expansion) withScratch(values ...*ir.Value) []*ir.Value {
	for _, result := range e.op.Results()[len(values):] {
		shape := result.Shape()
		for axis, size := range shape {
			shape[axis] = max(size, 0)
		}
		values = append(values, e.Tensor(dense.Zeros(result.Type().DType(), shape...)))
	}
	return values
}

func batchNorm(e expansion) []*ir.Value {
	scale, offset, mean, variance := e.in(1), e.in(2), e.in(3), e.in(4)
	x := e.Cast(e.in(0), scale.Elem())
	factor := func(variance *ir.Value) *ir.Value {
		return e.Mul(e.Op(tf.Rsqrt, e.Add(variance, e.op.Float("epsilon"))), scale)
	}
	if !e.op.Bool("is_training") {
		centred := e.Sub(x, e.channels(mean, x))
		y := e.Add(e.Mul(centred, e.channels(factor(variance), x)), e.channels(offset, x))
		return e.withScratch(e.Cast(y, e.elem()), mean, variance, mean, variance)
	}
	batchMean := e.perChannel(tf.Mean, x)
	centred := e.Sub(x, e.channels(batchMean, x))
	batchVariance := e.perChannel(tf.Mean, e.Mul(centred, centred))
	y := e.Add(e.Mul(centred, e.channels(factor(batchVariance), x)), e.channels(offset, x))

	axes := otherAxes(x.Rank(), tf.FormatOf(e.op).ChannelAxis(x.Rank()))
	count := e.Cast(e.Product(dense.Pick(e.Dims(x), axes)...).Value(), x.Elem())
	unbiased := e.Mul(batchVariance, e.RealDiv(count, e.Max(e.Sub(count, 1), 1)))
	running := func(old, seen *ir.Value) *ir.Value {
		if weight := e.op.Float("exponential_avg_factor"); weight != 1 {
			return e.Add(e.Mul(old, 1-weight), e.Mul(seen, weight))
		}
		return seen
	}
	result := e.Cast(y, e.elem())
	return e.withScratch(result, running(mean, batchMean), running(variance, unbiased), batchMean, batchVariance)
}

func batchNormGradient(e expansion) []*ir.Value {
	scale, mean, variance := e.in(2), e.in(3), e.in(4)
	dy, x := e.Cast(e.in(0), scale.Elem()), e.Cast(e.in(1), scale.Elem())
	spread := e.Op(tf.Rsqrt, e.Add(variance, e.op.Float("epsilon")))
	normal := e.Mul(e.Sub(x, e.channels(mean, x)), e.channels(spread, x))
	aligned, dx := e.Mul(dy, normal), dy
	if e.op.Bool("is_training") {
		centered := e.Sub(dy, e.channels(e.perChannel(tf.Mean, dy), x))
		dx = e.Sub(centered, e.Mul(normal, e.channels(e.perChannel(tf.Mean, aligned), x)))
	}
	dx = e.Mul(dx, e.channels(e.Mul(scale, spread), x))
	return e.withScratch(e.Cast(dx, e.elem()), e.perChannel(tf.Sum, aligned), e.perChannel(tf.Sum, dy))
}

func crossEntropy(e expansion) []*ir.Value {
	logits, labels := e.in(0), e.in(1)
	if logits.Dim(-1) == 1 {
		logits = e.Add(logits, e.Op(tf.ZerosLike, labels))
	}
	logs := e.Op(tf.LogSoftmax, logits)
	return []*ir.Value{e.Neg(e.Reduce(tf.Sum, e.Mul(labels, logs), false, 1)), e.Sub(e.Exp(logs), labels)}
}

func sparseCrossEntropy(e expansion) []*ir.Value {
	logs, labels := e.Op(tf.LogSoftmax, e.in(0)), e.in(1)
	hot := e.Op(tf.OneHot, labels, e.Dim(logs, 1), e.ScalarLike(logs, 1), e.ScalarLike(logs, 0))
	return []*ir.Value{e.Neg(e.BatchGather(logs, labels, 1)), e.Sub(e.Exp(logs), hot)}
}
