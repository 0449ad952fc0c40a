package tf

import "github.com/tensorlathe/lathe/internal/ir"

// XlaCallModule is how a SavedModel holds a JAX program.
var XlaCallModule = define(ir.Def{
	Name:  "XlaCallModule",
	Doc:   "Runs the main function of the StableHLO portable artifact in module.",
	Ports: "args: Tin... -> output: Tout...",
	Attrs: ir.Attrs{"dim_args_spec": ir.List{}, "platforms": ir.List{}, "function_list": ir.List{}},
})

// What a graph tells XLA about layout and sizes.
var (
	XlaOptimizationBarrier = forwarding("XlaOptimizationBarrier", "input: T... -> output: T...", "Its inputs.")

	XlaSharding = pure(ir.Def{
		Name:  "XlaSharding",
		Doc:   "Its input, which is spread over cores according to sharding.",
		Ports: "input: T -> output: T",
		Attrs: ir.Attrs{"sharding": ""},
		Infer: likeInput,
	})
	XlaSetBound = pure(ir.Def{
		Name:  "XlaSetBound",
		Doc:   "Its input, which is at most bound.",
		Ports: "input: int32, bound: int32 -> output: int32",
		Infer: likeInput,
	})

	XlaSetDynamicDimensionSize = pure(ir.Def{
		Name:  "XlaSetDynamicDimensionSize",
		Doc:   "The first size elements along the axis dim_index; the others are padding.",
		Ports: "input: T, dim_index: int32, size: int32 -> output: T",
		Infer: func(c *ir.Inference) {
			shape, ranked := c.Shape(0)
			if axis, known := c.Int(1); ranked && known {
				shape[ir.Axis(axis, len(shape))] = ir.Dynamic
				c.Set(0, shape...)
			}
		},
	})
)
