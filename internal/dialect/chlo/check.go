package chlo

import "github.com/tensorlathe/lathe/internal/ir"

// The assertions with which StableHLO programs test themselves. Those that end in Const hold
// the expected tensor in the attribute value.
var (
	ExpectEqual       = defineCheck("expect_eq", "lhs, rhs", nil, "All elements are equal.")
	ExpectEqualConst  = defineCheck("expect_eq_const", "lhs", nil, "All elements are equal.")
	ExpectAlmostEqual = defineCheck("expect_almost_eq", "lhs, rhs", tolerance,
		"No elements differ by more than tolerance.")
	ExpectAlmostEqualConst = defineCheck("expect_almost_eq_const", "lhs", tolerance,
		"No elements differ by more than tolerance.")
	ExpectClose = defineCheck("expect_close", "lhs, rhs",
		ir.Attrs{"min_ulp_difference": 0, "max_ulp_difference": 1}, "The elements lie so many floats apart.")
)

var tolerance = ir.Attrs{"tolerance": 1e-4}

func defineCheck(name, ports string, attrs ir.Attrs, doc string) *ir.Def {
	return ir.Define(ir.Def{Name: "check." + name, Doc: doc, Ports: ports, Attrs: attrs, Traits: ir.Checks})
}

// RunParallel runs a grid of processes.
var RunParallel = ir.Define(ir.Def{
	Name:  "interpreter.run_parallel",
	Ports: "inputs... -> results...",
	Doc:   "Runs programs[replica][partition]. Its operands and results are those of all the processes, in order.",
})
