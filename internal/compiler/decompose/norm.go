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
	tf.FusedBatchNormGrad: batchNormGradient, tf.FusedBatchNormGradV2: batchNormGradient, tf.FusedBatchNormGradV3: batchNormGradient,

	tf.SoftmaxCrossEntropyWithLogits:       crossEntropy,
	tf.SparseSoftmaxCrossEntropyWithLogits: sparseCrossEntropy,
}

// channels shapes a vector so that it broadcasts along the channels of x.
func (e expansion) channels(vector, x *ir.Value) *ir.Value {
	return e.along(vector, tf.FormatOf(e.op).ChannelAxis(x.Rank()), x.Rank())
}

// perChannel reduces every axis of x but the channels.
func (e expansion) perChannel(def *ir.Def, x *ir.Value) *ir.Value {
	return e.reduce(def, x, false, otherAxes(x.Rank(), tf.FormatOf(e.op).ChannelAxis(x.Rank()))...)
}

func addBias(e expansion, x, bias *ir.Value) *ir.Value { return e.add(x, e.channels(bias, x)) }

// withScratch follows values with zeros for the op's remaining results, which mean nothing.
func (e expansion) withScratch(values ...*ir.Value) []*ir.Value {
	for _, result := range e.op.Results()[len(values):] {
		shape := result.Shape()
		for axis, size := range shape {
			shape[axis] = max(size, 0)
		}
		values = append(values, tf.ConstantOf(e.Builder, dense.Zeros(result.Type().DType(), shape...)))
	}
	return values
}

func batchNorm(e expansion) []*ir.Value {
	scale, offset, mean, variance := e.in(1), e.in(2), e.in(3), e.in(4)
	x := e.cast(e.in(0), scale.Elem())
	factor := func(variance *ir.Value) *ir.Value {
		return e.mul(e.do(tf.Rsqrt, e.add(variance, e.op.Float("epsilon"))), scale)
	}
	if !e.op.Bool("is_training") {
		centred := e.sub(x, e.channels(mean, x))
		y := e.add(e.mul(centred, e.channels(factor(variance), x)), e.channels(offset, x))
		return e.withScratch(e.cast(y, e.elem()), mean, variance, mean, variance)
	}
	batchMean := e.perChannel(tf.Mean, x)
	centred := e.sub(x, e.channels(batchMean, x))
	batchVariance := e.perChannel(tf.Mean, e.mul(centred, centred))
	y := e.add(e.mul(centred, e.channels(factor(batchVariance), x)), e.channels(offset, x))

	count := e.cast(e.product(dense.Pick(e.dims(x), otherAxes(x.Rank(), tf.FormatOf(e.op).ChannelAxis(x.Rank())))...), x.Elem())
	unbiased := e.mul(batchVariance, e.div(count, e.max(e.sub(count, 1), 1)))
	running := func(old, seen *ir.Value) *ir.Value {
		if weight := e.op.Float("exponential_avg_factor"); weight != 1 {
			return e.add(e.mul(old, 1-weight), e.mul(seen, weight))
		}
		return seen
	}
	return e.withScratch(e.cast(y, e.elem()), running(mean, batchMean), running(variance, unbiased), batchMean, batchVariance)
}

func batchNormGradient(e expansion) []*ir.Value {
	scale, mean, variance := e.in(2), e.in(3), e.in(4)
	dy, x := e.cast(e.in(0), scale.Elem()), e.cast(e.in(1), scale.Elem())
	spread := e.do(tf.Rsqrt, e.add(variance, e.op.Float("epsilon")))
	normal := e.mul(e.sub(x, e.channels(mean, x)), e.channels(spread, x))
	aligned, dx := e.mul(dy, normal), dy
	if e.op.Bool("is_training") {
		dx = e.sub(e.sub(dy, e.channels(e.perChannel(tf.Mean, dy), x)), e.mul(normal, e.channels(e.perChannel(tf.Mean, aligned), x)))
	}
	dx = e.mul(dx, e.channels(e.mul(scale, spread), x))
	return e.withScratch(e.cast(dx, e.elem()), e.perChannel(tf.Sum, aligned), e.perChannel(tf.Sum, dy))
}

func crossEntropy(e expansion) []*ir.Value {
	logits, labels := e.in(0), e.in(1)
	if logits.Dim(-1) == 1 {
		logits = e.add(logits, e.do(tf.ZerosLike, labels))
	}
	logs := e.do(tf.LogSoftmax, logits)
	return []*ir.Value{e.neg(e.reduce(tf.Sum, e.mul(labels, logs), false, 1)), e.sub(e.exp(logs), labels)}
}

func sparseCrossEntropy(e expansion) []*ir.Value {
	logs, labels := e.do(tf.LogSoftmax, e.in(0)), e.in(1)
	hot := e.do(tf.OneHot, labels, e.dim(logs, 1), e.like(logs, 1), e.like(logs, 0))
	return []*ir.Value{e.neg(e.gather(logs, labels, 1, 1)), e.sub(e.exp(logs), hot)}
}
