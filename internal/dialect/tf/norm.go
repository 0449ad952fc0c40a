package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Biases and normalizations.
var (
	BiasAdd = pure(ir.Def{
		Name:  "BiasAdd",
		Doc:   "Adds a value to each channel.",
		Ports: "value: T, bias: T -> output: T",
		Attrs: ir.Attrs{"data_format": "NHWC"},
		Infer: withShape(inferBiasAdd),
	})
	BiasAddV1 = pure(ir.Def{
		Name:  "BiasAddV1",
		Doc:   "BiasAdd with the channels last.",
		Ports: "value: T, bias: T -> output: T",
		Infer: withShape(inferBiasAdd),
	})
	BiasAddGrad = pure(ir.Def{
		Name:  "BiasAddGrad",
		Doc:   "The sum of each channel.",
		Ports: "out_backprop: T -> output: T",
		Attrs: ir.Attrs{"data_format": "NHWC"},
		Infer: func(c *ir.Inference) { c.Set(0, channelsOf(c)) },
	})

	FusedBatchNorm   = batchNorm("FusedBatchNorm", "")
	FusedBatchNormV2 = batchNorm("FusedBatchNormV2", "")
	FusedBatchNormV3 = batchNorm("FusedBatchNormV3", ", reserve_space_3: U")

	FusedBatchNormGrad   = batchNormGradient("FusedBatchNormGrad", "", "reserve_space_3: U, reserve_space_4: U")
	FusedBatchNormGradV2 = batchNormGradient("FusedBatchNormGradV2", "", "reserve_space_3: U, reserve_space_4: U")
	FusedBatchNormGradV3 = batchNormGradient("FusedBatchNormGradV3", ", reserve_space_3: U",
		"reserve_space_4: U, reserve_space_5: U")

	LRN = pure(ir.Def{
		Name:  "LRN",
		Doc:   "Divides by (bias + alpha*s)^beta, where s sums the squares of the channels within depth_radius.",
		Ports: "input: T -> output: T",
		Attrs: ir.Attrs{"depth_radius": 5, "bias": float32(1), "alpha": float32(1), "beta": float32(0.5)},
		Infer: func(c *ir.Inference) { c.Set(0, c.ShapeOfRank(0, 4)...) },
	})
)

// Softmax and its losses, along the last axis.
var (
	Softmax = pure(ir.Def{
		Name:  "Softmax",
		Doc:   "Exponentials that sum to one.",
		Ports: "logits: T -> softmax: T",
		Infer: likeInput,
	})
	LogSoftmax = pure(ir.Def{
		Name:  "LogSoftmax",
		Doc:   "The logarithm of Softmax.",
		Ports: "logits: T -> logsoftmax: T",
		Infer: likeInput,
	})

	SoftmaxCrossEntropyWithLogits = pure(ir.Def{
		Name:  "SoftmaxCrossEntropyWithLogits",
		Doc:   "Each row's cross entropy against probabilities, and its gradient.",
		Ports: "features: T, labels: T -> loss: T, backprop: T",
		Infer: func(c *ir.Inference) {
			shape := ir.DynamicShape(2)
			if c.Op.In(0).Rank() >= 0 && c.Op.In(1).Rank() >= 0 {
				features, _ := c.Shape(0)
				labels, _ := c.Shape(1)
				shape = ir.SameShape(shape, ir.Broadcast(features, labels))
			}
			c.Set(0, shape[0])
			c.Set(1, shape...)
		},
	})
	SparseSoftmaxCrossEntropyWithLogits = pure(ir.Def{
		Name:  "SparseSoftmaxCrossEntropyWithLogits",
		Doc:   "Each row's cross entropy against a class index, and its gradient.",
		Ports: "features: T, labels: Tlabels -> loss: T, backprop: T",
		Infer: func(c *ir.Inference) {
			perRow(c)
			c.Set(1, c.ShapeOfRank(0, 2)...)
		},
	})
)

func inferBiasAdd(c *ir.Inference, shape []int) {
	requireRank(c, shape, 2)
	axis := FormatOf(c.Op).ChannelAxis(len(shape))
	shape[axis] = ir.SameSize(shape[axis], c.ShapeOfRank(1, 1)[0])
	c.Set(0, shape...)
}

// channelsOf returns the number of channels in the first operand.
func channelsOf(c *ir.Inference) int {
	shape, ranked := c.Shape(0)
	if !ranked {
		return ir.Dynamic
	}
	requireRank(c, shape, 2)
	return shape[FormatOf(c.Op).ChannelAxis(len(shape))]
}

var batchNormAttrs = ir.Attrs{
	"epsilon":                float32(1e-4),
	"exponential_avg_factor": float32(1),
	"data_format":            "NHWC",
	"is_training":            true,
}

func batchNorm(name, results string) *ir.Def {
	return pure(ir.Def{
		Name: name,
		Doc:  "Normalizes each channel by the given statistics or, if is_training, by those of the batch.",
		Ports: "x: T, scale: U, offset: U, mean: U, variance: U " +
			"-> y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U" + results,
		Attrs: batchNormAttrs,
		Infer: func(c *ir.Inference) { inferBatchNorm(c, 1, 5) },
	})
}

func batchNormGradient(name, operands, results string) *ir.Def {
	return pure(ir.Def{
		Name: name,
		Doc:  "The gradients of a batch normalization.",
		Ports: "y_backprop: T, x: T, scale: U, reserve_space_1: U, " +
			"reserve_space_2: U" + operands + " -> x_backprop: T, scale_backprop: U, offset_backprop: U, " + results,
		Attrs: batchNormAttrs,
		Infer: func(c *ir.Inference) { inferBatchNorm(c, 2, 3) },
	})
}

// inferBatchNorm gives the results before scratch an item for each channel. Those from scratch on mean
// nothing, and lathe makes them empty unless the model states a shape.
func inferBatchNorm(c *ir.Inference, scale, scratch int) {
	likeInput(c)
	channels := ir.SameSize(channelsOf(c), c.ShapeOfRank(scale, 1)[0])
	for i, result := range c.Op.Results()[1:] {
		if i+1 < scratch {
			c.Set(i+1, channels)
		} else if !result.Type().Static() && result.Rank() <= 1 {
			c.Set(i+1, 0)
		}
	}
}
