package islands

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ControlToData lets the iterations of a loop overlap. A body that fetches controls must end before the next iteration
// begins, while a carried value holds back only the ops that wait for it.
var ControlToData = &ir.Pass{
	Name: "control-to-data-outputs", Aliases: []string{"tf-executor-convert-control-to-data-outputs"},
	Doc: "Replaces the controls that a loop's body fetches by a carried value for each chain of effects on resources.",
	Run: func(_ *ir.Env, m ir.Module) error {
		symbols, references := m.Symbols(), map[ir.Symbol]int{}
		var loops []*ir.Op
		for op := range m.Walk() {
			for _, name := range op.References() {
				references[name]++
			}
			if op.Is(tf.While) {
				loops = append(loops, op)
			}
		}
		for _, loop := range loops {
			cond, body := ir.AttrOf[ir.Symbol](loop, "cond"), ir.AttrOf[ir.Symbol](loop, "body")
			usedOnce := references[cond] == 1 && references[body] == 1
			if usedOnce && graphOf(symbols.Func(body)) != nil && hasNoEffects(symbols.Func(cond)) {
				chainLoop(loop, symbols.Func(cond), symbols.Func(body))
			}
		}
		return nil
	},
}

func hasNoEffects(fn ir.Func) bool {
	for op := range fn.Body().Walk() {
		if !op.Is(tfgraph.Graph, tfgraph.Island) && op.Def.Traits&(ir.Pure|ir.Terminator) == 0 {
			return false
		}
	}
	return fn.Body().Last() != nil
}

// chainsOf groups a graph's islands by the resources that they share. It returns nil if some op's effects
// are not known, since that must stay in step with all the others.
func chainsOf(graph *ir.Op) (chains [][]*ir.Op) {
	chainOf := map[resource]int{}
	for _, island := range bodyOf(graph).Contents() {
		if !island.Is(tfgraph.Island) || !wrapsOne(island) {
			return nil
		}
		e := effectOf(bodyOf(island).First())
		if e.anywhere {
			return nil
		}
		own := len(chains)
		chains = append(chains, nil)
		for _, r := range e.resources {
			if earlier, ok := chainOf[r]; ok && earlier != own {
				chains[own], chains[earlier] = append(chains[own], chains[earlier]...), nil
				for other, chain := range chainOf {
					if chain == earlier {
						chainOf[other] = own
					}
				}
			}
			chainOf[r] = own
		}
		if len(e.resources) > 0 {
			chains[own] = append(chains[own], island)
		}
	}
	return slices.DeleteFunc(chains, func(chain []*ir.Op) bool { return chain == nil })
}

func chainLoop(loop *ir.Op, cond, body ir.Func) {
	graph := graphOf(body)
	fetch, chains := bodyOf(graph).Last(), chainsOf(graph)
	if len(chains) == 0 || len(tfgraph.Controls(fetch.Operands())) == 0 {
		return
	}
	token := ir.Tensor(ir.I32)
	fetched := tfgraph.Data(fetch.Operands())
	for _, chain := range chains {
		addArgument(cond, token)
		carried := addArgument(body, token)
		source := alone(ir.Before(bodyOf(graph).First()), func(b *ir.Builder) *ir.Value {
			return b.Make(tf.Identity, nil, carried)
		})
		sink := alone(ir.Before(fetch), func(b *ir.Builder) *ir.Value { return b.Make(tf.Identity, nil, carried) })
		for _, island := range chain {
			wait(island, tfgraph.ControlOf(source))
			wait(sink, tfgraph.ControlOf(island))
		}
		fetched = append(fetched, sink.Out(0))
		body.Body().Last().SetOperands(append(body.Body().Returned(), graph.AddResult(token)))
		pad(body, "res_attrs")
		carry(loop, token)
	}
	fetch.SetOperands(fetched)
}

// alone adds an island for the one op that build makes.
func alone(b *ir.Builder, build func(*ir.Builder) *ir.Value) *ir.Op {
	v := build(b)
	return enclose(b, []*ir.Op{v.Producer()}, []*ir.Value{v}, nil)
}

func addArgument(fn ir.Func, typ *ir.Type) *ir.Value {
	pad(fn, "arg_attrs")
	return fn.Body().AddArg(typ)
}

// pad keeps a list of attributes as long as the values that it describes, which have grown by one.
func pad(fn ir.Func, name string) {
	if list, ok := fn.Attrs[name].(ir.List); ok {
		fn.SetAttr(name, append(slices.Clip(list), ir.Attrs{}))
	}
}

// carry has a loop carry one more value. An island that wraps the loop still does.
func carry(loop *ir.Op, typ *ir.Type) {
	constant := func(b *ir.Builder) *ir.Value { return tf.Scalar(b, typ.Elem(), 1) }
	island := loop.Parent()
	if !island.Is(tfgraph.Island) || !wrapsOne(island) {
		loop.SetOperands(append(loop.Operands(), constant(ir.Before(loop))))
		loop.AddResult(typ)
		return
	}
	loop.SetOperands(append(loop.Operands(), alone(ir.Before(island), constant).Out(0)))
	bodyOf(island).Last().SetOperands(append(bodyOf(island).Returned(), loop.AddResult(typ)))
	control := tfgraph.ControlOf(island)
	control.ReplaceUses(island.AddResult(tfgraph.Control))
	control.SetType(typ)
}
