package passes

import "github.com/tensorlathe/lathe/internal/ir"

// RemoveDeadSymbols drops functions that nothing can call.
var RemoveDeadSymbols = &ir.Pass{
	Name: "remove-dead-symbols", Aliases: []string{"symbol-dce"},
	Doc: "Removes private functions that no signature or initializer reaches.",
	Run: func(_ *ir.Env, m ir.Module) error {
		removeDeadSymbols(m)
		return nil
	},
}

func removeDeadSymbols(m ir.Module) {
	alive := map[*ir.Op]bool{}
	for _, op := range m.Symbols().Reachable(entryPoints(m)...) {
		alive[op] = true
	}
	for fn := range m.Funcs() {
		if !alive[fn.Op] {
			fn.Erase()
		}
	}
}
