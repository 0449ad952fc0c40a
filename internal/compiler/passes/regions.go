package passes

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ControlFlowToRegions leaves a call in each region, for the inliner.
var ControlFlowToRegions = &ir.Pass{
	Name: "control-flow-to-regions", Aliases: []string{"tf-functional-control-flow-to-regions"},
	Doc: "Turns While, If and Case, which name functions, into ops with regions that call them.",
	Run: func(env *ir.Env, m ir.Module) error {
		symbols := m.Symbols()
		for op := range m.Walk() {
			if !op.Is(tf.While, tf.If, tf.Case) {
				continue
			}
			if err := diag.Try(op.Loc, func() { toRegions(op, symbols) }); err != nil {
				return err
			}
		}
		return nil
	},
}

func toRegions(op *ir.Op, symbols ir.Symbols) {
	b := ir.Before(op)
	call := func(region *ir.Block, name ir.Symbol, args []*ir.Value) []*ir.Value {
		resultTypes := symbols.Func(name).Type().Results()
		state := ir.State{Def: ir.Call, Attrs: ir.Attrs{"callee": name}, Operands: args, Results: resultTypes}
		return b.Within(region).Create(state).Results()
	}
	yield := func(region *ir.Block, values ...*ir.Value) *ir.Block {
		b.Within(region).Create(ir.State{Def: tf.Yield, Operands: values})
		return region
	}
	branches := func(names ...ir.Symbol) (regions []*ir.Block) {
		for _, name := range names {
			region := ir.NewBlock()
			regions = append(regions, yield(region, call(region, name, op.Operands()[1:])...))
		}
		return regions
	}
	named := func(attr string) ir.Symbol { return ir.AttrOf[ir.Symbol](op, attr) }

	state := ir.State{Results: ir.Types(op.Results())}
	switch op.Def {
	case tf.If:
		state.Def, state.Operands = tf.IfRegion, []*ir.Value{truth(b, op.In(0))}
		state.Regions = branches(named("then_branch"), named("else_branch"))
	case tf.Case:
		state.Def, state.Operands = tf.CaseRegion, op.Operands()[:1]
		state.Regions = branches(ir.ListAttr[ir.Symbol](op, "branches")...)
	default:
		// What shapes the carried values keep is for inference to find.
		carried := ir.Types(op.Operands())
		for i, typ := range carried {
			carried[i] = anyShape(typ)
		}
		cond, body := ir.NewBlock(carried...), ir.NewBlock(carried...)
		holds := call(cond, named("cond"), cond.Args())
		diag.Require(len(holds) == 1, "a loop's condition gives %d values", len(holds))
		state.Def, state.Operands = tf.WhileRegion, op.Operands()
		state.Regions = []*ir.Block{
			yield(cond, truth(b.Within(cond), holds[0])), yield(body, call(body, named("body"), body.Args())...),
		}
	}
	state.Loc = op.Loc
	replacement := b.Insert(ir.NewOp(state))
	replacement.Def.Verify(replacement)
	replaceUses(op.Results(), replacement.Results())
	op.Erase()
}

// anyShape returns the type of all that a loop can turn a value of type t into.
func anyShape(t *ir.Type) *ir.Type {
	if t.Elem().Kind() == ir.VariantKind {
		return ir.Unranked(ir.Variant())
	}
	return ir.Unranked(t.Elem())
}

// truth returns the bool scalar that TensorFlow takes a condition of any type and shape for.
func truth(b *ir.Builder, cond *ir.Value) *ir.Value {
	if cond.Type() == ir.Tensor(ir.I1) {
		return cond
	}
	return b.MakeTyped(tf.ToBool, ir.Tensor(ir.I1), nil, cond)
}
