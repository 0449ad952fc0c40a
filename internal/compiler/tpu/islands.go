package tpu

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

const outlinedModule = "_tpu_v1_compat_outlined"

// InlineIslands undoes the step by which TensorFlow 1 sets TPU islands apart from a graph's other ops.
var InlineIslands = &ir.Pass{
	Name: "tpu-inline-islands", Aliases: []string{"tf-executor-tpu-v1-island-inlining"},
	Doc: "Inlines the calls into the nested module " + outlinedModule + ", and removes it.",
	Run: func(env *ir.Env, m ir.Module) error {
		symbols := m.Symbols()
		nested := symbols[outlinedModule]
		if nested == nil || !nested.Is(ir.ModuleOp) {
			return nil
		}
		nested.Detach()
		inner := ir.Module{Op: nested}.Symbols()
		var needed []*ir.Op
		err := each(func(call *ir.Op) {
			path, _ := call.Attrs["f"].(ir.Verbatim)
			if name, ok := strings.CutPrefix(string(path), "@"+outlinedModule+"::@"); ok {
				callee := inner.Func(ir.Symbol(strings.Trim(name, `"`)))
				diag.Require(callee.Body().Last() != nil && len(callee.Body().Returned()) == len(call.Results()),
					"the call does not fit the function %q", callee.Name())
				call.Replace(ir.Before(call).Inline(callee.Body(), call.Operands(), ir.Mapping{})...)
				needed = append(needed, inner.Reachable(callee.Op)[1:]...)
			}
		})(env, m)
		// The functions that the islands call were copied, so the outer module may have them still.
		for _, fn := range needed {
			if name := ir.Symbol(fn.Str("sym_name")); symbols[name] == nil {
				symbols[name] = fn
				m.Body().Insert(fn, nil)
			}
		}
		return err
	},
}
