package graphdef

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Origin is the graph that a module came from, kept so that more of it can be imported later. Once that
// module is finished it never changes, and is safe for concurrent use.
type Origin struct {
	// VariableNames, if it has a node's name, overrides the name that the node gives its variable.
	VariableNames map[string]string
	// Assets holds the paths that a loader feeds to the tensors which name them.
	Assets map[string]*ir.Constant
	// Gradients holds the gradients that TensorFlow 2 saved, by the _gradient_op_type of their nodes.
	Gradients map[string]Gradient

	graph      *graph
	producer   int32
	opDefs     map[string]*tfproto.OpDef
	library    map[string]*tfproto.Function
	gradientOf map[string]string // TensorFlow 1's gradients, by the names of their functions.
}

func newOrigin(source *tfproto.Graph, opDefs []*tfproto.OpDef) *Origin {
	o := &Origin{
		graph: newGraph(source.GetNode()), producer: source.GetVersions().GetProducer(),
		opDefs: map[string]*tfproto.OpDef{}, library: map[string]*tfproto.Function{}, gradientOf: map[string]string{},
	}
	for _, def := range opDefs {
		o.opDefs[def.GetName()] = def
	}
	for _, def := range source.GetLibrary().GetFunction() {
		o.library[def.GetSignature().GetName()] = def
	}
	for _, entry := range source.GetLibrary().GetGradient() {
		o.gradientOf[entry.GetFunctionName()] = entry.GetGradientFunc()
	}
	return o
}

// importer returns an importer that adds to a module.
func (o *Origin) importer(ctx context.Context, m ir.Module) *Importer {
	im := &Importer{
		Origin:    o,
		Module:    m,
		ctx:       ctx,
		functions: map[string]*function{},
		variables: map[string]*saved.Variable{},
		kept:      map[string]bool{},
		taken:     map[string]bool{},
		cuts:      map[string]Cut{},
	}
	for name := range m.Symbols() {
		im.taken[string(name)] = true
	}
	// Functions and variables share the module's names, and it is the variables' that users know.
	for _, node := range o.graph.nodes {
		if isVariable(node) {
			im.taken[node.Name], im.taken[sharedName(node)] = true, true
		}
	}
	return im
}

// Add imports one more part of the graph, as a private function of a module that declares its variables.
func (o *Origin) Add(ctx context.Context, m ir.Module, name string, cut Cut) (ir.Func, error) {
	return o.importer(ctx, m).Import(name, cut)
}

// Node returns the node that gives a tensor, or nil.
func (o *Origin) Node(tensor string) *tfproto.Node {
	if source, ok := o.graph.find(tensor); ok {
		return o.graph.nodes[source.node]
	}
	return nil
}

// TypeOf returns what the graph records of a tensor's type. It throws if that is nothing.
func (o *Origin) TypeOf(tensor string) *ir.Type {
	source := o.graph.edge(tensor)
	typ := o.feedType(source, nil)
	shapes := tfproto.Find(o.graph.nodes[source.node].Attr, "_output_shapes").GetList().GetShape()
	if !typ.Ranked() && source.index < len(shapes) {
		return Shape(shapes[source.index]).Of(typ.Elem())
	}
	return typ
}

// GradientImporter returns a function that imports a module's signatures again, with their custom gradients, or nil
// if they have none. So a model that only runs or converts pays nothing for those.
func (im *Importer) GradientImporter() func(context.Context, ir.Module) error {
	if !im.SawGradients {
		return nil
	}
	origin, cuts := im.Origin, im.cuts
	return func(ctx context.Context, m ir.Module) (err error) {
		defer diag.Catch(&err)
		again := origin.importer(ctx, m)
		again.withGradients = true
		for _, signature := range saved.Signatures(m) {
			old := signature.Func
			fresh := diag.Must(again.Import(old.Name(), cuts[old.Name()]))
			for i, arg := range old.Body().Args() { // Its shape may have been pinned.
				fresh.Body().Args()[i].SetType(arg.Type())
			}
			fresh.Attrs = old.Attrs
			old.Erase()
		}
		return nil
	}
}
