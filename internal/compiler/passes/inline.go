package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Inline is the inliner that leaves alone what the model asks it to.
var Inline = &ir.Pass{
	Name: "inline",
	Doc:  "Replaces calls by the bodies of their functions, except composites and functions marked tf._noinline.",
	Run: func(env *ir.Env, m ir.Module) error {
		return inline(env, m, func(call *ir.Op, callee ir.Func) bool {
			return !call.Is(stablehlo.Composite) && !noInline(call) && !noInline(callee.Op)
		})
	},
}

// InlineAll is the inliner for programs that must run or convert.
var InlineAll = &ir.Pass{
	Name: "inline-all",
	Doc:  "Replaces every call by the body of its function.",
	Run: func(env *ir.Env, m ir.Module) error {
		return inline(env, m, func(*ir.Op, ir.Func) bool { return true })
	},
}

// InlineExcept returns an inliner that leaves the calls for which kept holds.
func InlineExcept(kept func(call *ir.Op) bool) *ir.Pass {
	pass := *InlineAll
	pass.Run = func(env *ir.Env, m ir.Module) error {
		return inline(env, m, func(call *ir.Op, _ ir.Func) bool { return !kept(call) })
	}
	return &pass
}

func noInline(op *ir.Op) bool {
	return op.Attrs["tf._noinline"] == true || op.Attrs["_noinline"] == true
}

// inline works from the entry points down, so that each op of the result is copied once.
func inline(env *ir.Env, m ir.Module, wanted func(call *ir.Op, callee ir.Func) bool) error {
	symbols, roots := m.Symbols(), entryPoints(m)
	if err := checkExpansion(env, symbols, roots); err != nil {
		return err
	}
	queued := map[*ir.Op]bool{}
	var work []*ir.Op
	enqueue := func(named *ir.Op) {
		if named != nil && !queued[named] {
			queued[named] = true
			work = slices.AppendSeq(work, named.Walk())
		}
	}
	for _, root := range roots {
		enqueue(root)
	}
	for len(work) > 0 {
		op := work[len(work)-1]
		work = work[:len(work)-1]
		references := op.References()
		if op.Has(ir.Calls) && len(references) == 1 {
			var copies []*ir.Op
			inlined := false
			if err := diag.Try(op.Loc, func() {
				callee := symbols.Func(references[0])
				if inlined = callee.Body().Last() != nil && wanted(op, callee); inlined {
					copies = inlineCall(op, callee)
				}
			}); err != nil {
				return err
			}
			if inlined {
				work = append(work, copies...)
				if err := env.Rewrote("inline", op.Loc); err != nil {
					return err
				}
				continue
			}
		}
		for _, name := range references {
			enqueue(symbols[name])
		}
	}
	removeDeadSymbols(m)
	return nil
}

// inlineCall returns the ops that it added, those in regions too.
func inlineCall(call *ir.Op, callee ir.Func) (copies []*ir.Op) {
	previous := call.Prev()
	returned := ir.Before(call).Inline(callee.Body(), call.Operands(), ir.Mapping{})
	diag.Require(len(returned) == len(call.Results()),
		"function %q gives %d results, where %d are expected", callee.Name(), len(returned), len(call.Results()))
	for op := call.Prev(); op != previous; op = op.Prev() {
		copies = slices.AppendSeq(copies, op.Walk())
	}
	replaceUses(call.Results(), returned)
	call.Erase()
	return copies
}
