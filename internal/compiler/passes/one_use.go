package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
)

// OneUsePerFunction lets later passes specialize a function to its caller.
var OneUsePerFunction = &ir.Pass{
	Name: "one-use-per-function", Aliases: []string{"tf-guarantee-all-funcs-one-use"},
	Doc: "Copies functions until one op refers to each.",
	Run: copyForEachUse,
}

func copyForEachUse(env *ir.Env, m ir.Module) error {
	symbols, work := m.Symbols(), slices.Collect(m.Body().Ops())
	if err := checkExpansion(env, symbols, work); err != nil {
		return err
	}
	used := map[ir.Symbol]bool{}
	var claim func(attr any) any
	claim = func(attr any) any {
		if list, ok := attr.(ir.List); ok {
			claimed := make(ir.List, len(list))
			for i, item := range list {
				claimed[i] = claim(item)
			}
			return claimed
		}
		name, ok := attr.(ir.Symbol)
		if !ok || symbols[name] == nil || !symbols[name].Is(ir.FuncOp) {
			return attr
		}
		if used[name] {
			clone := ir.Func{Op: symbols[name].Clone(ir.Mapping{})}
			name = ir.Symbol(symbols.Fresh(string(name)))
			clone.SetAttr("sym_name", string(name))
			saved.Unexport(clone)
			m.Body().Insert(clone.Op, nil)
			symbols[name], work = clone.Op, append(work, clone.Op)
		}
		used[name] = true
		return name
	}
	for next := 0; next < len(work); next++ {
		for op := range work[next].Walk() {
			if len(op.References()) == 0 {
				continue
			}
			attrs := ir.Attrs{}
			for _, name := range op.Attrs.Names() {
				attrs[name] = claim(op.Attrs[name])
			}
			op.Attrs = attrs
		}
	}
	return nil
}
