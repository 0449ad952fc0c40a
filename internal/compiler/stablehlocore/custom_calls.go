package stablehlocore

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ResolveCustomCalls leaves unknown targets as they are, for whoever must run them to refuse.
var ResolveCustomCalls = &ir.Pass{
	Name: "resolve-custom-calls",
	Doc: "Replaces the custom calls, casts and sharding hints that lathe knows by ops, " +
		"and rng by TensorFlow's random ops.",
	Patterns: []ir.Pattern{
		{Name: "custom-call", On: []*ir.Def{hlo.CustomCall}, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			resolve := customCalls[op.Str("call_target_name")]
			if resolve != nil && op.Attr("indices_of_shape_operands") != nil { // Ops have shape rules instead.
				kept := hlo.OtherAxes(len(op.Operands()), op.Ints("indices_of_shape_operands"))
				op.SetOperands(dense.Pick(op.Operands(), kept))
			}
			return resolve != nil && r.Replace(op, resolve(expansion{hlo.Builder{Builder: r.Builder}, op})...)
		}},
		{Name: "chlo-composite", On: []*ir.Def{hlo.Composite}, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			// This is how an artifact keeps such a function whole.
			name, isCHLO := strings.CutPrefix(op.Str("name"), "chlo.")
			if !isCHLO || chlo.Unary[name] == nil {
				return false
			}
			e := expansion{hlo.Builder{Builder: r.Builder}, op}
			return r.Replace(op, as(chlo.Unary[name], nil)(e)...)
		}},
		{Name: "foreign-op", Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			resolve := foreignOps[op.Name()]
			return resolve != nil && r.Replace(op, resolve(expansion{hlo.Builder{Builder: r.Builder}, op})...)
		}},
		{Name: "slice-of-fixed-size", On: []*ir.Def{hlo.RealDynamicSlice}, Rewrite: sliceOfFixedSize},
		{Name: "rng", On: []*ir.Def{hlo.Rng}, Rewrite: drawOnHost},
	},
}

var customCalls = map[string]rule{
	"check.expect_eq":        as(chlo.ExpectEqual, nil),
	"check.expect_almost_eq": as(chlo.ExpectAlmostEqual, ir.Attrs{"tolerance": 1e-3}),
	"check.expect_close":     as(chlo.ExpectClose, ir.Attrs{"max_ulp_difference": 3}),
	"check.eq": one(func(e expansion) *ir.Value {
		e.Create(ir.State{Def: chlo.ExpectAlmostEqual, Operands: e.op.Operands()})
		return e.Scalar(ir.I1, 1)
	}),
	"shape_assertion": func(e expansion) []*ir.Value {
		return as(hlo.ShapeAssertion, ir.Attrs{"error_message": e.op.Str("error_message")})(e)
	},

	// Hints on where values lie change no value.
	"Sharding": unchanged, "LayoutConstraint": unchanged, "annotate_device_placement": unchanged,
	"xla.sdy.FuncResultSharding": unchanged, "xla.sdy.PropagationBarrier": unchanged,

	"mhlo.topk": func(e expansion) []*ir.Value {
		attrs := ir.AttrOf[ir.Attrs](e.op, "mhlo.attributes")
		return as(chlo.TopK, attrs)(e)
	},
	"stablehlo.dynamic_top_k": as(chlo.DynamicTopK, nil),
	"stablehlo.dynamic_reduce_window": func(e expansion) []*ir.Value {
		return e.Create(ir.State{
			Def:      hlo.DynamicReduceWindow,
			Operands: e.op.Operands(),
			Results:  ir.Types(e.op.Results()),
			Regions:  []*ir.Block{e.calledRegion()},
		}).Results()
	},
	"stablehlo.dynamic_rng_bit_generator": func(e expansion) []*ir.Value {
		return as(hlo.DynamicRngBitGenerator, ir.Attrs{"rng_algorithm": e.op.Attr("rng_algorithm")})(e)
	},
}

// foreignOps are those of other dialects that stand among StableHLO's.
var foreignOps = map[string]rule{
	"quant.qcast":             as(hlo.UniformQuantize, nil),
	"quant.dcast":             as(hlo.UniformDequantize, nil),
	"quant.scast":             as(hlo.Stored, nil),
	"sdy.sharding_constraint": unchanged,
	"sdy.propagation_barrier": unchanged,
	"sdy.reshard":             unchanged,
	"sdy.mesh":                unchanged,
}

// JAX writes the functions that only MHLO has as custom calls.
func init() {
	for name, def := range chlo.Unary {
		customCalls["mhlo."+name] = as(def, nil)
	}
}

func as(def *ir.Def, attrs ir.Attrs) rule {
	return func(e expansion) []*ir.Value {
		state := ir.State{Def: def, Attrs: attrs, Operands: e.op.Operands(), Results: ir.Types(e.op.Results())}
		return e.Create(state).Results()
	}
}

func unchanged(e expansion) []*ir.Value { return e.op.Operands() }
