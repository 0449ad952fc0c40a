package plan

import (
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// recastRule returns the values that replace an op's results, or nil to leave it.
type recastRule func(b recaster, op *ir.Op) []*ir.Value

type recaster struct{ hlo.Builder }

var recastRules = map[*ir.Def]recastRule{
	hlo.FFT: fourier, hlo.SelectAndScatter: unpool, hlo.Reduce: reduceByHalves,
	hlo.Convert: decodeOnce, hlo.Sub: decodeOnce, hlo.Mul: decodeOnce, hlo.Gather: gatherStored,
	hlo.Scatter: scatterInFloats,
}

// worthwhile is the fewest elements for which the interpreter is slower than compiling more steps.
const worthwhile = 1 << 10

// recast decomposes the ops that a plan would leave to the interpreter, in a block and in its loops and branches.
func recast(block *ir.Block) {
	changed := false
	for _, op := range slices.Collect(block.Ops()) {
		for i := 0; i < len(op.Regions()) && op.Is(hlo.While, hlo.If, hlo.Case); i++ {
			recast(op.Regions()[i])
		}
		if !slices.ContainsFunc(op.Operands(), func(v *ir.Value) bool { return v.Type().Count() >= worthwhile }) {
			continue
		}
		apply := recastRules[op.Def]
		if apply == nil {
			apply = inParts
		}
		for i, value := range apply(recaster{hlo.Builder{Builder: ir.Before(op)}}, op) {
			op.Out(i).ReplaceUses(value)
			changed = true
		}
	}
	for op := block.Last(); changed && op != nil; {
		dead := op
		if op = op.Prev(); dead.Unused() && dead.Removable() && !dead.Has(ir.Terminator) {
			dead.Erase()
		}
	}
}
