package graphdef

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// function is the outcome of importing one of the library's functions. It is zero while that goes on.
type function struct {
	symbol ir.Symbol
	err    error
}

// importFunction adds a function of the library to the module, once.
func (im *Importer) importFunction(name string) ir.Symbol {
	f := im.functions[name]
	if f == nil {
		def := im.library[name]
		diag.Require(def != nil, "the graph has no function %q", name)
		f = &function{}
		im.functions[name] = f
		f.err = diag.Try(diag.Node(name), func() { f.symbol = ir.Symbol(im.buildFunction(def).Name()) })
	}
	if f.err != nil {
		diag.Throw(f.err)
	}
	if f.symbol == "" {
		diag.Throw(diag.Unsupported.Errorf("the function %q calls itself", name).
			Fix("write the recursion as a tf.while_loop"))
	}
	return f.symbol
}

func (im *Importer) buildFunction(def *tfproto.Function) ir.Func {
	args := def.Signature.GetInputArg()
	checkInputShapes(def, len(args))
	nodes := make([]*tfproto.Node, 0, len(args)+len(def.NodeDef))
	for _, arg := range args {
		nodes = append(nodes, &tfproto.Node{Name: arg.GetName(), Op: "Placeholder"})
	}
	g := newGraph(append(nodes, def.NodeDef...))
	b := im.newBody(g, def.Signature.Name)
	for i, arg := range args {
		if arg.GetType() == tfproto.DataType_DT_INVALID {
			diag.Throw(diag.Unsupported.Errorf("the type of the argument %q is a parameter of a function template",
				arg.GetName()).
				Fix("export a concrete function"))
		}
		b.fed[edge{node: i}] = b.root.block.AddArg(ir.Unranked(Elem(arg.Type)))
	}
	fn := im.addFunc(def.Signature.Name, b.build(functionResults(g, def), functionEffects(g, def)))
	if tfproto.Find(def.Attr, "_noinline").GetB() {
		fn.SetAttr("tf._noinline", true)
	}
	return fn
}

// checkInputShapes refuses a function whose record of its arguments' shapes belongs to another. The
// shapes themselves are inferred from the callers.
func checkInputShapes(def *tfproto.Function, args int) {
	if attr := tfproto.Find(def.Attr, "_input_shapes"); attr != nil {
		shapes := attr.GetList().GetShape()
		if attr.Value != nil && attr.GetList() == nil || len(shapes) != args {
			diag.Throw(diag.Errorf("this function takes %d arguments, but its _input_shapes lists %d shapes",
				args, len(shapes)).
				Fix("export the model again"))
		}
	}
}

func functionResults(g *graph, def *tfproto.Function) []edge {
	bound := map[string]string{}
	for _, binding := range def.Ret {
		bound[binding.GetKey()] = binding.GetValue()
	}
	var results []edge
	for _, arg := range def.Signature.OutputArg {
		result := g.edge(bound[arg.GetName()])
		diag.Require(result.index != control, "the result %q is not a tensor", arg.GetName())
		results = append(results, result)
	}
	return results
}

// functionEffects returns the nodes that run though no result needs them. Functions from before these
// were listed run all that change state.
func functionEffects(g *graph, def *tfproto.Function) []edge {
	var effects []edge
	for _, binding := range def.ControlRet {
		effects = append(effects, g.edge("^"+binding.GetValue()))
	}
	for i, node := range g.nodes {
		if def, _ := definitionOf(node.GetOp()); def.Traits&ir.WritesState != 0 {
			effects = append(effects, edge{node: i, index: control})
		}
	}
	return effects
}
