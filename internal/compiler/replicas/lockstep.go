package replicas

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// lockstep makes one loop or branch of those that communicate, once every process has reached its own. The
// call fails if the processes then want to go different ways.
func (s schedule) lockstep(op *ir.Op) bool {
	isLoop := op.Is(hlo.While, tf.WhileRegion)
	diag.Require(isLoop || op.Is(hlo.If, hlo.Case, tf.IfRegion, tf.CaseRegion),
		"a region of %s cannot communicate", op.Def.ShortName())
	ops := s.waiting(dense.Iota(len(s.blocks)), op)
	if ops == nil {
		return false
	}
	state := ir.State{Def: op.Def, Attrs: op.Attrs, Loc: op.Loc}
	for _, own := range ops {
		state.Operands = append(state.Operands, own.Operands()...)
		state.Results = append(state.Results, ir.Types(own.Results())...)
	}
	if !isLoop {
		state.Operands = agreed(s.Builder, state.Operands)
	}
	for i := range op.Regions() {
		state.Regions = append(state.Regions, s.mergeRegions(ops, i, isLoop && i == 0))
	}
	results := s.Insert(ir.NewOp(state)).Results()
	for _, own := range ops {
		count := len(own.Results())
		own.Replace(results[:count]...)
		results = results[count:]
	}
	return true
}

func (s schedule) mergeRegions(ops []*ir.Op, index int, isCondition bool) *ir.Block {
	merged, terminator := ir.NewBlock(), ops[0].Regions()[index].Last().Def
	blocks, args := make([]*ir.Block, len(ops)), make([][]*ir.Value, len(ops))
	for process, op := range ops {
		blocks[process] = op.Regions()[index]
		for _, arg := range blocks[process].Args() {
			args[process] = append(args[process], merged.AddArg(arg.Type()))
		}
	}
	b := hlo.Builder{Builder: s.Within(merged)}
	returned := slices.Concat(Grid{Programs: s.Programs}.merge(b, blocks, args)...)
	if isCondition {
		returned = agreed(b, returned)
	}
	b.Create(ir.State{Def: terminator, Operands: returned})
	return merged
}

// agreed returns the first of some selectors, after a check that they are all the same.
func agreed(b hlo.Builder, selectors []*ir.Value) []*ir.Value {
	for _, other := range selectors[1:] {
		equal := ir.Enum{Dialect: "stablehlo", Kind: "comparison_direction", Value: "EQ"}
		b.Guard(b.Make(hlo.Compare, ir.Attrs{"comparison_direction": equal}, selectors[0], other),
			"the processes part ways at a loop or a branch that communicates")
	}
	return selectors[:1]
}
