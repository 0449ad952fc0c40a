// Package chlo defines the ops of CHLO, which JAX and TensorFlow emit beside StableHLO's for the
// compiler to expand. Package stablehlocore does that.
package chlo

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

func define(def ir.Def) *ir.Def {
	def.Name, def.Traits = "chlo."+def.Name, def.Traits|ir.Pure
	return ir.Define(def)
}

// Elementwise functions, by name without the dialect.
var (
	Unary = table(unaryFunctions,
		ir.Def{Ports: "operand -> result", Traits: ir.Elementwise, Infer: likeFirst})
	Binary = table("mulhi next_after polygamma zeta", ir.Def{
		Ports:  "x: T, y: T -> result: T",
		Traits: ir.Elementwise,
		Infer:  likeFirst,
	})
	// Broadcasting holds ops such as broadcast_add. Each is the op that it names, after its operands
	// are broadcast as NumPy would, or by broadcast_dimensions.
	Broadcasting = table("broadcast_"+strings.Join(strings.Fields(broadcastable), " broadcast_"),
		ir.Def{Ports: "operands... -> result", Infer: inferBroadcasting})
)

const unaryFunctions = `acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc
	is_inf is_neg_inf is_pos_inf lgamma sinh square tan`

const broadcastable = `add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power
	remainder select
	shift_left shift_right_arithmetic shift_right_logical subtract xor zeta`

func table(names string, like ir.Def) map[string]*ir.Def {
	defs := map[string]*ir.Def{}
	for name := range strings.FieldsSeq(names) {
		like.Name, like.Doc = name, "The function "+name+" of each element."
		defs[name] = define(like)
	}
	return defs
}

func likeFirst(c *ir.Inference) { c.SetLike(0, 0) }

// Aligned returns the shapes of a broadcasting op's operands, with the same rank if
// broadcast_dimensions specifies how.
func Aligned(op *ir.Op) [][]int {
	var shapes [][]int
	rank := 0
	for _, operand := range op.Operands() {
		shapes, rank = append(shapes, operand.Shape()), max(rank, operand.Rank())
	}
	for i, shape := range shapes {
		if op.Attr("broadcast_dimensions") == nil || len(shape) == rank {
			continue
		}
		axes := op.Ints("broadcast_dimensions")
		fits := len(axes) == len(shape) && slices.IsSorted(axes)
		diag.Require(fits, "broadcast_dimensions is %v for rank %d", axes, len(shape))
		shapes[i] = slices.Repeat([]int{1}, rank)
		for j, axis := range axes {
			shapes[i][ir.Axis(axis, rank)] = shape[j]
		}
	}
	return shapes
}

func inferBroadcasting(c *ir.Inference) {
	if slices.ContainsFunc(c.Op.Operands(), func(v *ir.Value) bool { return v.Rank() < 0 }) {
		return
	}
	var shape []int
	for _, aligned := range Aligned(c.Op) {
		shape = ir.Broadcast(shape, aligned)
	}
	c.Set(0, shape...)
}

// The other ops.
var (
	Constant = define(ir.Def{
		Name:   "constant",
		Doc:    "A tensor that is part of the program.",
		Ports:  "-> output",
		Traits: ir.ConstantLike,
		Infer:  func(c *ir.Inference) { c.SetType(0, ir.AttrOf[*ir.Constant](c.Op, "value").Type()) },
	})
	ConstantLike = define(ir.Def{
		Name:   "constant_like",
		Doc:    "The scalar value in the operand's shape.",
		Ports:  "operand -> result",
		Traits: ir.ShapeOnly,
		Infer:  likeFirst,
	})
	TopK = define(ir.Def{
		Name:  "top_k",
		Doc:   "The k greatest elements of the last axis, and their indices.",
		Ports: "operand: T -> values: T, indices: int32",
		Infer: func(c *ir.Inference) { inferTopK(c, c.Op.Int("k")) },
	})
	// DynamicTopK is not in the dialect: JAX writes it as a custom call.
	DynamicTopK = define(ir.Def{
		Name:   "dynamic_top_k",
		Doc:    "As top_k, with k as an operand.",
		Ports:  "operand: T, k -> values: T, indices: int32",
		Static: []string{"k"},
		Infer: func(c *ir.Inference) {
			if k, ok := c.Int(1); ok {
				inferTopK(c, k)
			}
		},
	})
	RaggedDot = define(ir.Def{
		Name:  "ragged_dot",
		Doc:   "A dot_general in which one axis of lhs is cut into groups of group_sizes.",
		Ports: "lhs, rhs, group_sizes -> result",
	})
	Scan = define(ir.Def{
		Name: "scan",
		Doc: "Runs a region on each slice of the inputs along dimension, carrying values from inits on. " +
			"The region takes slices and carried values, and returns the same.",
		Ports:   "operands... -> results...",
		Regions: 1,
		Attrs:   ir.Attrs{"is_reverse": false},
	})
)

func inferTopK(c *ir.Inference, k int) {
	if shape, ranked := c.Shape(0); ranked {
		last := ir.Axis(-1, len(shape))
		diag.Require(k >= 0 && (shape[last] < 0 || k <= shape[last]), "cannot take %d of %d elements", k, shape[last])
		shape[last] = k
		c.Set(0, shape...)
		c.Set(1, shape...)
	}
}

// ScanOperands returns the tensors that a scan slices, and the initial values of what it carries.
func ScanOperands(op *ir.Op) (inputs, initial []*ir.Value) {
	args, operands := op.Regions()[0].Args(), op.Operands()
	diag.Require(len(args) == len(operands), "the region takes %d arguments for %d operands", len(args), len(operands))
	sliced := 0
	for sliced < len(args) && args[sliced].Rank() < operands[sliced].Rank() {
		sliced++
	}
	diag.Require(sliced > 0, "scan has no input to slice")
	return operands[:sliced], operands[sliced:]
}

// RaggedOf returns a ragged_dot's dimension numbers, the ragged axis of lhs, and the group axis of rhs if it has one.
func RaggedOf(op *ir.Op) (d stablehlo.Dot, ragged int, group []int) {
	record := ir.AttrOf[ir.Record](op, "ragged_dot_dimension_numbers")
	axes := func(role string) []int {
		axes, _ := record.Fields[role+"_dimensions"].([]int)
		return axes
	}
	diag.Require(len(axes("lhs_ragged")) == 1, "lhs needs one ragged dimension")
	return stablehlo.Dot{
		LhsBatching: axes("lhs_batching"), RhsBatching: axes("rhs_batching"),
		LhsContracting: axes("lhs_contracting"), RhsContracting: axes("rhs_contracting"),
	}, axes("lhs_ragged")[0], axes("rhs_group")
}
