package tfgraph

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The ops of tf_executor that hold other ops. In a graph the order of ops means nothing: each runs once its data
// and its controls are ready. Switch, Merge and the rest of TF1's control flow are kept without a definition.
var (
	Graph = ir.Define(ir.Def{
		Name:    "tf_executor.graph",
		Doc:     "A dataflow graph, whose results are the data that it fetches.",
		Ports:   "-> results...",
		Regions: 1,
		Verify:  endsWith("tf_executor.fetch"),
	})
	Island = ir.Define(ir.Def{
		Name:    "tf_executor.island",
		Doc:     "Ops that run in order, after some controls. Its last result is its own control.",
		Ports:   "controls... -> outputs..., control",
		Regions: 1,
		Verify:  endsWith("tf_executor.yield"),
	})
	Fetch = ir.Define(ir.Def{
		Name:   "tf_executor.fetch",
		Doc:    "Ends a graph, with its data and then the controls that it waits for.",
		Ports:  "fetches...",
		Traits: ir.Terminator,
	})
	Yield = ir.Define(ir.Def{
		Name:   "tf_executor.yield",
		Doc:    "Ends an island.",
		Ports:  "fetches...",
		Traits: ir.Terminator,
	})
)

// Control is the type of a value that only signals that an op has run.
var Control = ir.Opaque("!tf_executor.control")

func endsWith(name string) func(*ir.Op) {
	return func(op *ir.Op) {
		last := op.Regions()[0].Last()
		diag.Require(last != nil && last.Name() == name, "%s does not end with %s", op.Name(), name)
		given, stated := len(Data(last.Operands())), len(Data(op.Results()))
		diag.Require(given == stated, "%s gives %d values, but has %d results for them", op.Name(), given, stated)
	}
}

// Data returns the values that are not controls.
func Data(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return v.Type() == Control })
}

// Controls returns the values that are controls.
func Controls(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return v.Type() != Control })
}

// ControlOf returns an island's control.
func ControlOf(island *ir.Op) *ir.Value { return island.Out(len(island.Results()) - 1) }
