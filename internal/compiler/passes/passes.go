// Package passes holds the passes that stay within one dialect, a file to a pass. Those that ask
// only about traits serve tf, stablehlo and tfl alike. Package pipeline puts them in order.
package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// eachFunc makes a pass's Run from what it does to one function that has a body.
func eachFunc(run func(*ir.Env, ir.Func) error) func(*ir.Env, ir.Module) error {
	return func(env *ir.Env, m ir.Module) error {
		for fn := range m.Funcs() {
			if fn.Body().Last() == nil {
				continue
			}
			if err := run(env, fn); err != nil {
				return err
			}
		}
		return nil
	}
}

// isLoop reports whether op has a condition and a body that both take its operands, and whose last
// values are its results.
func isLoop(op *ir.Op) bool { return op.Is(tf.WhileRegion, stablehlo.While) }

// isBranch reports whether op's one operand picks a region, which gives its results.
func isBranch(op *ir.Op) bool {
	return op.Is(tf.IfRegion, tf.CaseRegion, stablehlo.If, stablehlo.Case)
}

// constantFor adds a constant before op, in op's dialect.
func constantFor(op *ir.Op, value *ir.Constant) *ir.Value {
	if op.Def.Dialect() == stablehlo.Constant.Dialect() {
		return stablehlo.Builder{Builder: ir.Before(op)}.Constant(value)
	}
	return tf.Constant(ir.Before(op), value)
}

func replaceUses(old, values []*ir.Value) {
	for i, value := range old {
		value.ReplaceUses(values[i])
	}
}

func dropOperands(op *ir.Op, drop func(index int) bool) {
	var kept []*ir.Value
	for i, operand := range op.Operands() {
		if !drop(i) {
			kept = append(kept, operand)
		}
	}
	op.SetOperands(kept)
}

// dropResults removes results of a loop or a branch, with all that only served to give them.
func dropResults(op *ir.Op, dropped []bool) {
	if !slices.Contains(dropped, true) {
		return
	}
	drop := func(index int) bool { return dropped[index] }
	op.RemoveResults(drop)
	givers := op.Regions()
	if isLoop(op) {
		dropOperands(op, drop)
		for _, region := range op.Regions() {
			region.RemoveArgs(drop)
		}
		givers = givers[1:]
	}
	for _, region := range givers {
		dropOperands(region.Last(), drop)
	}
}
