package passes

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// entryPoints returns the module's ops that are alive whatever refers to them.
func entryPoints(m ir.Module) []*ir.Op {
	var roots []*ir.Op
	for op := range m.Body().Ops() {
		if !op.Is(ir.FuncOp) || (ir.Func{Op: op}).Public() {
			roots = append(roots, op)
		}
	}
	return roots
}

// checkExpansion refuses recursion, and calls that would expand past the limit on ops: a small file can double
// their number at every level.
func checkExpansion(env *ir.Env, symbols ir.Symbols, roots []*ir.Op) error {
	reached, most := symbols.Reachable(roots...), limit.Of(env.Context).Ops
	size, waiting := map[*ir.Op]int{}, map[*ir.Op]int{}
	callers, callees := map[*ir.Op][]*ir.Op{}, map[*ir.Op][]*ir.Op{}
	var ready []*ir.Op
	for _, caller := range reached {
		for op := range caller.Walk() {
			size[caller]++
			for _, name := range op.References() {
				if callee := symbols[name]; callee != nil {
					callers[callee], callees[caller] = append(callers[callee], caller), append(callees[caller], callee)
				}
			}
		}
		if waiting[caller] = len(callees[caller]); waiting[caller] == 0 {
			ready = append(ready, caller)
		}
	}
	for next := 0; next < len(ready); next++ {
		callee := ready[next]
		if size[callee] > most {
			exceeded := limit.Exceeded("ops", "this function has more than %d ops once its calls are expanded", most)
			return diag.Locate(callee.Loc, exceeded)
		}
		for _, caller := range callers[callee] {
			size[caller] += size[callee]
			if waiting[caller]--; waiting[caller] == 0 {
				ready = append(ready, caller)
			}
		}
	}
	for _, stuck := range reached {
		if waiting[stuck] > 0 {
			return recursionFrom(stuck, callees, waiting)
		}
	}
	return nil
}

// recursionFrom follows functions that wait for one another until it meets one again.
func recursionFrom(op *ir.Op, callees map[*ir.Op][]*ir.Op, waiting map[*ir.Op]int) error {
	var path []string
	position := map[*ir.Op]int{}
	for position[op] == 0 {
		path = append(path, ir.Func{Op: op}.Name())
		position[op] = len(path)
		for _, callee := range callees[op] {
			if waiting[callee] > 0 {
				op = callee
				break
			}
		}
	}
	cycle := path[position[op]-1:]
	return diag.At(op.Loc, "function %q is recursive: %s calls %s", cycle[0], strings.Join(cycle, " calls "), cycle[0]).
		Fix("write the recursion as a loop (tf.while_loop)")
}
