package stablehlo

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that take as operands what their static counterparts take as attributes. Once those are constant, the
// counterpart takes their place; see Static.
var (
	DynamicReshape = dynamic("dynamic_reshape", "operand: T, output_shape -> result: T", "reshape",
		shapedByLast, "output_shape")
	DynamicIota           = dynamic("dynamic_iota", "output_shape -> result", "iota", shapedByLast, "output_shape")
	DynamicBroadcastInDim = dynamic("dynamic_broadcast_in_dim", "operand: T, output_dimensions -> result: T",
		"broadcast_in_dim", shapedByLast, "output_dimensions")

	RealDynamicSlice = dynamic("real_dynamic_slice", "operand: T, start_indices, limit_indices, strides -> result: T",
		"slice", likeCounterpart, "start_indices", "limit_indices", "strides")
	DynamicPad = dynamic("dynamic_pad",
		"operand: T, padding_value: T, edge_padding_low, edge_padding_high, interior_padding -> result: T", "pad",
		likeCounterpart, "edge_padding_low", "edge_padding_high", "interior_padding")
	DynamicGather = dynamic("dynamic_gather", "operand: T, start_indices, slice_sizes -> result: T", "gather",
		likeCounterpart, "slice_sizes")
	DynamicConv = dynamic("dynamic_conv", "lhs, rhs, padding -> result", "convolution", likeCounterpart, "padding")

	// These two are not in the specification: JAX writes them as custom calls.
	DynamicRngBitGenerator = dynamic("dynamic_rng_bit_generator",
		"initial_state: S, output_shape -> output_state: S, output", "rng_bit_generator", shapedByLast, "output_shape")
	DynamicReduceWindow = dynamic("dynamic_reduce_window",
		"inputs..., init_values..., window_dimensions, window_strides, base_dilations, window_dilations, padding "+
			"-> results...",
		"reduce_window", likeCounterpart, "window_dimensions", "window_strides", "base_dilations", "window_dilations",
		"padding")
)

// Ops on the size of one axis.
var (
	GetDimensionSize = define(ir.Def{
		Name:   "get_dimension_size",
		Doc:    "The size of the axis dimension.",
		Ports:  "operand -> result: int32",
		Traits: ir.ShapeOnly,
		Infer: ranked(func(c *ir.Inference) {
			shape, _ := c.Shape(0)
			c.Set(0)
			c.SetPartial(0, []ir.Partial{ir.PartialOf(shape[ir.Axis(c.Op.Int("dimension"), len(shape))])})
		}),
	})
	SetDimensionSize = define(ir.Def{
		Name:   "set_dimension_size",
		Doc:    "The first size elements along the axis dimension.",
		Ports:  "operand: T, size: int32 -> result: T",
		Static: []string{"size"},
		Infer: ranked(func(c *ir.Inference) {
			shape := c.Op.In(0).Shape()
			axis := ir.Axis(c.Op.Int("dimension"), len(shape))
			if shape[axis] = ir.Dynamic; c.Op.In(1).Constant() != nil {
				shape[axis], _ = c.Int(1)
			}
			c.Set(0, shape...)
		}),
	})
)

// counterparts names the static counterpart of each dynamic op.
var counterparts = map[string]string{}

func dynamic(name, ports, counterpart string, infer func(*ir.Inference), static ...string) *ir.Def {
	counterparts["stablehlo."+name] = "stablehlo." + counterpart
	def := ir.Def{
		Name:   name,
		Doc:    "As " + counterpart + ", with operands in place of attributes.",
		Ports:  ports,
		Static: static,
		Infer:  infer,
	}
	if counterpart == "reduce_window" {
		def.Regions = 1
	}
	return define(def)
}

func shapedByLast(c *ir.Inference) {
	if sizes, ok := c.Ints(-1); ok {
		for _, size := range sizes {
			diag.Require(size >= 0, "%s is given the shape %v", c.Op.Def.ShortName(), sizes)
		}
	}
	if shape, ok := c.AsShape(-1); ok {
		c.Set(max(len(c.Op.Results())-1, 0), shape...)
	}
}

func likeCounterpart(c *ir.Inference) {
	state, ok := Static(c.Op)
	if !ok {
		return
	}
	// The counterpart stands on values of its own, since a shape rule must leave the op's untouched.
	state.Operands = ir.NewBlock(ir.Types(state.Operands)...).Args()
	for i, typ := range diag.Must((*ir.Facts)(nil).Infer(ir.NewOp(state))) {
		c.SetType(i, typ)
	}
}

// Static describes the counterpart of a dynamic op, with copies of its regions. It reports false for other ops,
// and while the operands that become attributes are not constant.
func Static(op *ir.Op) (ir.State, bool) {
	if counterparts[op.Name()] == "" {
		return ir.State{}, false
	}
	state := ir.State{
		Def: ir.Lookup(counterparts[op.Name()]), Attrs: op.Attrs, Loc: op.Loc, Results: ir.Types(op.Results()),
		Operands: op.Operands()[:len(op.Operands())-len(op.Def.Static)],
	}
	for _, name := range op.Def.Static {
		switch constant := op.Port(name)[0].Constant(); {
		case constant == nil:
			return ir.State{}, false
		case name == "padding": // The operand may be of any integer type, but the attribute is int64.
			padding := dense.FromNumbers(tensor.Int64, constant.Ints(), constant.Type().Shape()...)
			state.Attrs = state.Attrs.With(name, ir.ConstantOf(padding))
		case name != "output_shape" && name != "output_dimensions":
			state.Attrs = state.Attrs.With(name, constant.Ints())
		}
	}
	for _, region := range op.Regions() {
		diag.Require(len(region.Captures()) == 0, "the region of %s reads a value from outside", op.Def.ShortName())
		state.Regions = append(state.Regions, region.Clone(ir.Mapping{}))
	}
	return state, true
}

// ShapeAssertion is how a shape-polymorphic program states what it assumes of its inputs' sizes. JAX writes
// it as a custom call.
var ShapeAssertion = ir.Define(ir.Def{
	Name:   "lathe.shape_assertion",
	Doc:    "Fails with error_message unless the condition holds. {0}, {1}, ... stand for the sizes.",
	Ports:  "condition: bool, sizes...",
	Traits: ir.Checks,
	Static: []string{"condition", "sizes"},
	Infer: func(c *ir.Inference) {
		if holds := c.Op.In(0).Constant(); holds == nil || !slices.Contains(holds.Ints(), 0) {
			return
		}
		message := c.Op.Str("error_message")
		for i := range c.Op.Port("sizes") {
			if size, ok := c.Int(i + 1); ok {
				message = strings.ReplaceAll(message, "{"+strconv.Itoa(i)+"}", strconv.Itoa(size))
			}
		}
		diag.Throwf("%s", message)
	},
})
