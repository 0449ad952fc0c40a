package inspect

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

func bytesOf(typ *ir.Type) int64 { return int64(max(typ.Count(), 0)) * int64(typ.DType().Size()) }

// hasFixedCost reports whether every call of a function does the same work.
func hasFixedCost(fn ir.Func) bool {
	open := func(v *ir.Value) bool { return !v.Type().Static() }
	for op := range fn.Body().Ops() {
		// A reduction's region is arithmetic on scalars, and its op counts that.
		if len(op.Regions()) > 0 && op.Def.Flops == nil || slices.ContainsFunc(op.Results(), open) {
			return false
		}
	}
	return !slices.ContainsFunc(fn.Body().Args(), open)
}

// flops counts arithmetic, at 2 for a multiply-add and 1 for each element of an elementwise op.
func flops(fn ir.Func) int64 {
	var total int64
	for op := range fn.Body().Ops() {
		if op.Def.Flops != nil {
			total += op.Def.Flops(op)
		} else if op.Has(ir.Elementwise) {
			total += int64(op.Out(0).Type().Count())
		}
	}
	return total
}

// peakActivationBytes returns the most bytes of inputs and results that are alive at once, if the ops run
// one by one in their order. Weights do not count.
func peakActivationBytes(fn ir.Func) int64 {
	var peak, alive int64
	live := map[*ir.Value]bool{}
	for op := fn.Body().Last(); op != nil; op = op.Prev() {
		for _, v := range slices.Concat(op.Operands(), op.Results()) {
			if !live[v] && v.Constant() == nil {
				live[v], alive = true, alive+bytesOf(v.Type())
			}
		}
		peak = max(peak, alive)
		for _, result := range op.Results() {
			if live[result] {
				alive -= bytesOf(result.Type())
			}
		}
	}
	return peak
}
