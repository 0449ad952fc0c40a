package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Calls and control flow as graphs have them, naming functions.
var (
	PartitionedCall         = call("PartitionedCall", "Calls the function f.")
	StatefulPartitionedCall = call("StatefulPartitionedCall", "Calls the function f, which may have effects.")
	LegacyCall              = call("LegacyCall", "Calls the function f, which the graph used as an op.")

	While = define(ir.Def{
		Name:  "While",
		Doc:   "Applies the function body while the function cond holds.",
		Ports: "input: T... -> output: T...",
	})
	If = define(ir.Def{
		Name:  "If",
		Doc:   "Calls then_branch or else_branch. A condition that is not a scalar holds if it is not empty.",
		Ports: "cond: Tcond, input: Tin... -> output: Tout...",
	})
	Case = define(ir.Def{
		Name:  "Case",
		Doc:   "Calls one of branches; the last if the index is out of range.",
		Ports: "branch_index: int32, input: Tin... -> output: Tout...",
	})
)

func call(name, doc string) *ir.Def {
	return define(ir.Def{Name: name, Doc: doc, Ports: "args: Tin... -> output: Tout...", Traits: ir.Calls})
}

// Control flow with regions, which may read values from outside. Passes and the runtime work on these.
var (
	WhileRegion = define(ir.Def{
		Name:    "WhileRegion",
		Doc:     "Runs its second region while its first yields true. Both take the carried values.",
		Ports:   "input: T... -> output: T...",
		Regions: 2,
		Traits:  ir.Pure,
		Verify:  verifyWhile,
	})
	IfRegion = define(ir.Def{
		Name:    "IfRegion",
		Doc:     "Runs its first region if a scalar holds, or else its second.",
		Ports:   "cond: bool -> output...",
		Regions: 2,
		Traits:  ir.Pure,
		Verify:  verifyBranches,
		Infer:   joinBranches,
	})
	CaseRegion = define(ir.Def{
		Name:    "CaseRegion",
		Doc:     "Runs one of its regions; the last if the index is out of range.",
		Ports:   "branch_index: int32 -> output...",
		Regions: ir.Variadic,
		Traits:  ir.Pure,
		Verify:  verifyBranches,
		Infer:   joinBranches,
	})
	Yield = define(ir.Def{Name: "Yield", Doc: "Ends a region.", Ports: "results...", Traits: ir.Terminator})
)

func verifyWhile(op *ir.Op) {
	carried := len(op.Operands())
	diag.Require(len(op.Results()) == carried,
		"the loop carries %d values, but has %d results", carried, len(op.Results()))
	verifyRegion(op.Regions()[0], carried, 1)
	verifyRegion(op.Regions()[1], carried, carried)
}

func verifyBranches(op *ir.Op) {
	diag.Require(len(op.Regions()) > 0, "%s has no branch", op.Def.ShortName())
	for _, region := range op.Regions() {
		verifyRegion(region, 0, len(op.Results()))
	}
}

func verifyRegion(region *ir.Block, args, yields int) {
	diag.Require(region.Last() != nil && region.Last().Is(Yield), "a region does not end with tf.Yield")
	diag.Require(len(region.Args()) == args,
		"a region takes %d arguments, where %d are expected", len(region.Args()), args)
	diag.Require(len(region.Returned()) == yields,
		"a region yields %d values, where %d are expected", len(region.Returned()), yields)
}

func joinBranches(c *ir.Inference) {
	branches := c.Op.Regions()
	for i, first := range branches[0].Returned() {
		joined := first.Type()
		for _, branch := range branches[1:] {
			other := branch.Returned()[i].Type()
			if other.Elem() == ir.UnknownElem || joined.Elem() == ir.UnknownElem {
				joined = ir.Unranked(ir.UnknownElem)
				continue
			}
			wider := ir.Join(joined, other)
			diag.Require(wider != nil,
				"the branches give %s and %s for result %d", joined.Describe(), other.Describe(), i)
			joined = wider
		}
		c.SetType(i, joined)
	}
}
