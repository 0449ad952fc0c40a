package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Control flow. Regions may read values from outside.
var (
	Return = define(ir.Def{Name: "return", Doc: "Ends a region.", Ports: "results...", Traits: ir.Terminator})
	While  = define(ir.Def{
		Name:    "while",
		Doc:     "Runs its second region while its first returns true. Both take the carried values.",
		Ports:   "operand... -> results...",
		Regions: 2,
		Infer:   inferWhile,
	})
	If = define(ir.Def{
		Name:    "if",
		Doc:     "Runs its first region if a scalar holds, or else its second.",
		Ports:   "pred: bool -> results...",
		Regions: 2,
		Infer:   inferBranches,
	})
	Case = define(ir.Def{
		Name:    "case",
		Doc:     "Runs one of its regions; the last if the index is out of range.",
		Ports:   "index: int32 -> results...",
		Regions: ir.Variadic,
		Infer:   inferBranches,
	})
	Composite = define(ir.Def{
		Name:   "composite",
		Doc:    "The op called name, which means the same as a call of the function decomposition.",
		Ports:  "inputs... -> results...",
		Traits: ir.Calls,
		Attrs:  ir.Attrs{"composite_attributes": ir.Attrs{}, "version": 0},
	})
)

// Guard is lathe's own addition, which keeps TensorFlow's errors where StableHLO would carry on.
var Guard = ir.Define(ir.Def{
	Name:   "lathe.guard",
	Doc:    "Fails the call with message unless every element of the condition holds.",
	Ports:  "condition: bool",
	Traits: ir.Checks,
	Verify: func(op *ir.Op) { op.Str("message") },
})

func checkRegion(region *ir.Block, args, results int) {
	diag.Require(region.Last() != nil && region.Last().Is(Return), "a region does not end with stablehlo.return")
	diag.Require(len(region.Args()) == args,
		"a region takes %d arguments, where %d are expected", len(region.Args()), args)
	diag.Require(len(region.Returned()) == results,
		"a region returns %d values, where %d are expected", len(region.Returned()), results)
}

func inferWhile(c *ir.Inference) {
	cond, body, carried := c.Op.Regions()[0], c.Op.Regions()[1], c.Op.Operands()
	checkRegion(cond, len(carried), 1)
	checkRegion(body, len(carried), len(carried))
	diag.Require(cond.Returned()[0].Type() == ir.Tensor(ir.I1), "a loop's condition must be a bool scalar")
	for i, initial := range carried {
		typ := body.Args()[i].Type()
		for _, other := range []*ir.Value{initial, cond.Args()[i], body.Returned()[i]} {
			if ir.Refine(typ, other.Type()) == nil {
				diag.Throwf("the loop's value %d is both %s and %s", i, typ.Describe(), other.Type().Describe())
			}
		}
		c.SetType(i, typ)
	}
}

func inferBranches(c *ir.Inference) {
	c.ShapeOfRank(0, 0)
	branches := c.Op.Regions()
	diag.Require(len(branches) > 0 && branches[0].Last() != nil, "%s has no branch", c.Op.Def.ShortName())
	types := ir.Types(branches[0].Returned())
	for _, branch := range branches {
		checkRegion(branch, 0, len(types))
		for i, returned := range branch.Returned() {
			types[i] = ir.Join(types[i], returned.Type())
			diag.Require(types[i] != nil, "the branches give different types for result %d", i)
		}
	}
	for i, typ := range types {
		c.SetType(i, typ)
	}
}

// While adds a loop, and returns the carried values as they are when it ends.
func (b Builder) While(
	initial []*ir.Value, cond func(Builder, []*ir.Value) *ir.Value, body func(Builder, []*ir.Value) []*ir.Value,
) []*ir.Value {
	types := ir.Types(initial)
	test := b.Region(types, func(b Builder, carried []*ir.Value) []*ir.Value { return []*ir.Value{cond(b, carried)} })
	regions := []*ir.Block{test, b.Region(types, body)}
	return b.Create(ir.State{Def: While, Operands: initial, Regions: regions}).Results()
}

// For adds a loop whose body sees an int32 scalar count from 0 to iterations-1.
func (b Builder) For(
	iterations int, initial []*ir.Value, body func(b Builder, iteration *ir.Value, carried []*ir.Value) []*ir.Value,
) []*ir.Value {
	return b.While(slices.Insert(slices.Clone(initial), 0, b.Scalar(ir.I32, 0)),
		func(b Builder, all []*ir.Value) *ir.Value { return b.Lt(all[0], b.Like(all[0], float64(iterations))) },
		func(b Builder, all []*ir.Value) []*ir.Value {
			return append([]*ir.Value{b.Add(all[0], b.Like(all[0], 1))}, body(b, all[0], all[1:])...)
		})[1:]
}

// Guard fails the call with a message unless every element of condition holds.
func (b Builder) Guard(condition *ir.Value, message string) {
	b.Create(ir.State{Def: Guard, Operands: []*ir.Value{condition}, Attrs: ir.Attrs{"message": message}})
}
