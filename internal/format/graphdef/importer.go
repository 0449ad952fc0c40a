// Package graphdef turns TensorFlow's graphs into functions of the tf dialect.
//
// Only what a caller asks for is read, so the rest of a graph may hold anything. Control edges become
// the order of ops, TF1's Switch and Merge become regions, and its reference variables become resources.
// Results get their element types here, and their shapes from inference later: the shapes that a graph
// records may be stale.
package graphdef

import (
	"context"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Importer adds parts of one graph to a module.
type Importer struct {
	*Origin
	Module ir.Module
	// SawGradients reports whether an imported node has a custom gradient.
	SawGradients bool

	ctx           context.Context
	withGradients bool
	functions     map[string]*function
	variables     map[string]*saved.Variable
	declared      []*saved.Variable
	kept          map[string]bool // The variables that stay even if no function uses them.
	taken         map[string]bool
	cuts          map[string]Cut // By the names of their functions.
}

// NewImporter returns an importer with an empty module. The op definitions, which a SavedModel carries,
// give the result types of ops that lathe does not know.
func NewImporter(ctx context.Context, source *tfproto.Graph, opDefs []*tfproto.OpDef) (im *Importer, err error) {
	defer diag.Catch(&err)
	return newOrigin(source, opDefs).importer(ctx, ir.NewModule()), nil
}

// Feed is a tensor of the graph that becomes an argument.
type Feed struct {
	Tensor string
	Type   *ir.Type // Used unless the tensor is a placeholder, which has its own. It may be nil.
}

// Cut specifies which part of a graph makes a function. Tensors are named "node" or "node:1".
type Cut struct {
	Feeds   []Feed
	Known   map[string]*ir.Constant // Tensors that have these values instead of their own.
	Fetches []string                // The results.
	Targets []string                // Nodes that run for their effects.
}

// Import adds a private function, named like name, for a part of the graph.
func (im *Importer) Import(name string, cut Cut) (fn ir.Func, err error) {
	defer diag.Catch(&err)
	b := im.newBody(im.graph, "")
	for tensor, value := range cut.Known {
		if source, ok := im.graph.find(tensor); ok {
			b.known[source] = value
		}
	}
	for _, feed := range cut.Feeds {
		source := im.graph.edge(feed.Tensor)
		diag.InvalidInput.Require(b.fed[source] == nil, "the tensor %q is fed twice", feed.Tensor)
		b.fed[source] = b.root.block.AddArg(im.feedType(source, feed.Type))
	}
	var fetches, targets []edge
	for _, tensor := range cut.Fetches {
		fetches = append(fetches, im.graph.edge(tensor))
	}
	for _, node := range cut.Targets {
		targets = append(targets, edge{node: im.graph.edge(node).node, index: control})
	}
	fn = im.addFunc(name, b.build(fetches, targets))
	im.cuts[fn.Name()] = cut
	return fn, nil
}

func (im *Importer) addFunc(base string, body *ir.Block) ir.Func {
	name := base
	for n := 1; im.taken[name] || im.variables[name] != nil; n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	im.taken[name] = true
	return im.Module.AddFunc(name, body)
}

// Variable returns a variable that an imported function uses, for its value to be set, or else nil.
func (im *Importer) Variable(name string) *saved.Variable { return im.variables[name] }

// Finish drops the private functions that no public one needs, declares the variables that the rest
// use, and returns the module.
func (im *Importer) Finish() ir.Module {
	var roots []*ir.Op
	for op := range im.Module.Body().Ops() {
		if !op.Is(ir.FuncOp) || (ir.Func{Op: op}).Public() {
			roots = append(roots, op)
		}
	}
	needed, used := map[*ir.Op]bool{}, map[string]bool{}
	for _, op := range im.Module.Symbols().Reachable(roots...) {
		needed[op] = true
		for nested := range op.Walk() {
			if name, ok := VariableOf(nested); ok && !nested.Unused() {
				used[name] = true
			} else if ok {
				nested.Erase()
			}
		}
	}
	for op := range im.Module.Body().Ops() {
		if !needed[op] {
			op.Erase()
		}
	}
	for _, variable := range im.declared {
		if used[variable.Name] || im.kept[variable.Name] {
			saved.AddVariable(im.Module, *variable)
		}
	}
	return im.Module
}
