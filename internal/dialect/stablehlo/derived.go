package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that no device runs, since package stablehlocore lowers them to others.
var (
	UniformQuantize = shapePreserving("uniform_quantize", "operand -> result",
		"The nearest value of the result's quantized type.")
	UniformDequantize = shapePreserving("uniform_dequantize", "operand -> result",
		"The real number that a quantized value stands for.")
	ReducePrecision = shapePreserving("reduce_precision", "operand: T -> output: T",
		"Rounds to a float of exponent_bits and mantissa_bits.")

	BatchNormInference = shapePreserving("batch_norm_inference", "operand, scale, offset, mean, variance -> result",
		"Normalizes by given statistics along feature_index.")
	BatchNormTraining = shapePreserving("batch_norm_training",
		"operand, scale, offset -> output, batch_mean, batch_var",
		"Normalizes by the batch's own statistics.")
	BatchNormGrad = shapePreserving("batch_norm_grad",
		"operand, scale, mean, variance, grad_output -> grad_operand, grad_scale, grad_offset",
		"The gradients of batch_norm_training.")

	Map = define(ir.Def{
		Name:    "map",
		Doc:     "Applies a region to each element of the inputs.",
		Ports:   "inputs... -> result",
		Regions: 1,
		Infer: ranked(func(c *ir.Inference) {
			checkRegion(c.Op.Regions()[0], len(c.Op.Operands()), 1)
			c.SetType(0, ir.Tensor(c.Op.Regions()[0].Returned()[0].Elem(), commonShape(c.Op.Operands())...))
		}),
	})
	RngBitGenerator = define(ir.Def{
		Name:  "rng_bit_generator",
		Doc:   "Random bits from a state, and the next state.",
		Ports: "initial_state: S -> output_state: S, output",
		Infer: func(c *ir.Inference) { c.SetLike(0, 0) },
	})
	Rng = ir.Define(ir.Def{
		Name:   "stablehlo.rng",
		Doc:    "Random numbers: uniform from a up to b, or normal with mean a and deviation b.",
		Ports:  "a: T, b: T, shape -> result: T",
		Traits: ir.ReadsState,
		Static: []string{"shape"},
		Infer:  shapedByLast,
	})
)

// Ops that the specification has dropped, but that older files still hold.
var (
	Broadcast = define(ir.Def{
		Name:  "broadcast",
		Doc:   "Repeats the operand along new leading axes of broadcast_sizes.",
		Ports: "operand: T -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			c.Set(0, slices.Concat(c.Op.Ints("broadcast_sizes"), c.Op.In(0).Shape())...)
		}),
	})
	PlainDot = define(ir.Def{
		Name:  "dot",
		Doc:   "The product of vectors or matrices.",
		Ports: "lhs, rhs -> result",
		Infer: ranked(func(c *ir.Inference) {
			lhs, rhs := c.Op.In(0).Shape(), c.Op.In(1).Shape()
			diag.Require(min(len(lhs), len(rhs)) >= 1 && max(len(lhs), len(rhs)) <= 2, "dot takes vectors and matrices")
			ir.SameSize(lhs[len(lhs)-1], rhs[0])
			setResult(c, 0, c.Op.In(0).Elem(), slices.Concat(lhs[:len(lhs)-1], rhs[1:]))
		}),
	})
	Einsum = define(ir.Def{
		Name:  "einsum",
		Doc:   "The sum of products that einsum_config spells.",
		Ports: "lhs, rhs -> result",
	})
	UnaryEinsum = define(ir.Def{
		Name:  "unary_einsum",
		Doc:   "The sum that einsum_config spells.",
		Ports: "operand -> result",
	})

	TorchIndexSelect = define(ir.Def{
		Name:  "torch_index_select",
		Doc:   "Picks along the axis dim by index, whose first batch_dims axes are the operand's.",
		Ports: "operand: T, index -> result: T",
		Infer: ranked(func(c *ir.Inference) {
			shape, index := c.Op.In(0).Shape(), c.Op.In(1).Shape()
			axis, batch := ir.Axis(c.Op.Int("dim"), len(shape)), c.Op.Int("batch_dims")
			diag.Require(batch >= 0 && batch <= min(axis, len(index)), "batch_dims is %d", batch)
			c.Set(0, slices.Concat(shape[:axis], index[batch:], shape[axis+1:])...)
		}),
	})
)

func shapePreserving(name, ports, doc string) *ir.Def {
	return define(ir.Def{Name: name, Doc: doc, Ports: ports, Infer: func(c *ir.Inference) { c.SetLike(0, 0) }})
}
