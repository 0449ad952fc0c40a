package islands

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ToExecutor leaves alone a function that is one graph already.
var ToExecutor = &ir.Pass{
	Name: "functional-to-executor", Aliases: []string{"tf-functional-to-executor-conversion"},
	Doc: "Puts each function's ops in a graph of one island.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for fn := range m.Funcs() {
			if fn.Body().Last() != nil && graphOf(fn) == nil {
				toExecutor(fn)
			}
		}
		return nil
	},
}

// ToFunctional keeps the order of the text, in which every control comes before its readers.
var ToFunctional = &ir.Pass{
	Name: "executor-to-functional", Aliases: []string{"tf-executor-to-functional-conversion"},
	Doc: "Takes ops out of their islands and graphs.",
	Run: eachGraph(func(graph *ir.Op) {
		for _, op := range bodyOf(graph).Contents() {
			if !op.Is(tfgraph.Island) && op.Name() != "tf_executor.ControlTrigger" {
				diag.Throw(diag.Unsupported.At(op.Loc, "%s has no functional form", op.Name()).
					Fix("give lathe the GraphDef or the SavedModel, whose control flow it rebuilds"))
			}
			if op.Is(tfgraph.Island) {
				for _, inner := range dissolve(op) {
					graph.Block().Insert(inner, graph)
				}
			}
		}
		dissolve(graph)
		graph.Erase()
	}),
}

// graphOf returns the graph that is all of a function, or nil.
func graphOf(fn ir.Func) *ir.Op {
	if first := fn.Body().First(); first != nil && first.Is(tfgraph.Graph) && first.Next() == fn.Body().Last() {
		return first
	}
	return nil
}

func toExecutor(fn ir.Func) {
	body, end, returned := ir.NewBlock(), fn.Body().Last(), slices.Clone(fn.Body().Returned())
	b := ir.AtEnd(body, fn.Loc)
	fetched := enclose(b, fn.Body().Contents(), returned, nil).Results()
	b.Insert(ir.NewOp(ir.State{Def: tfgraph.Fetch, Operands: fetched[:max(len(returned), 1)], Loc: fn.Loc}))
	state := ir.State{Def: tfgraph.Graph, Results: ir.Types(returned), Regions: []*ir.Block{body}, Loc: fn.Loc}
	graph := ir.Before(end).Insert(ir.NewOp(state))
	end.SetOperands(graph.Results())
}
