package graphdef

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// body builds one function from a graph.
type body struct {
	*Importer
	graph    *graph
	function string // The library function's name, or empty for the graph itself.
	nodes    []*node
	fed      map[edge]*ir.Value
	known    map[edge]*ir.Constant

	root         *scope
	scopes       map[*ir.Block]*scope
	switches     map[*ir.Value]diag.Location // The first Switch on each predicate.
	conditionals []*conditional
	loops        []*loop
}

// node is a needed node of the graph, and what has become of it.
type node struct {
	*tfproto.Node
	kind       string
	inputs     []edge
	secondUsed bool

	after           []*node
	waited          int
	visited, placed bool

	loop *loop
	next *node // The NextIteration that feeds a loop's Merge.

	path    path
	scope   *scope
	merged  *conditional
	outputs []value
	offsets map[string]int // Where each port starts among the outputs, if there are several.
	unknown *ir.Op         // An op whose outputs nothing describes: they are added as they are used.
}

// value is what flows along an edge.
type value struct {
	*ir.Value
	path     path
	isRef    bool // A TF1 reference: the handle of a variable, which most ops read.
	loopCond bool
}

func (im *Importer) newBody(g *graph, function string) *body {
	b := &body{
		Importer: im, graph: g, function: function, nodes: make([]*node, len(g.nodes)),
		fed: map[edge]*ir.Value{}, known: map[edge]*ir.Constant{},
		scopes: map[*ir.Block]*scope{}, switches: map[*ir.Value]diag.Location{},
	}
	b.root = b.newScope(nil)
	return b
}

func (b *body) require(n *node, ok bool, message string) {
	if !ok {
		diag.Throw(diag.At(diag.Node(n.Name), "%s", message))
	}
}

// build returns a block that runs the targets and returns the fetches.
func (b *body) build(fetches, targets []edge) *ir.Block {
	b.prune(append(targets, fetches...))
	b.link()
	for _, fetch := range fetches {
		if n := b.nodes[fetch.node]; n != nil && fetch.index == 1 {
			n.secondUsed = true
		}
	}
	for _, n := range b.sorted() {
		if err := b.ctx.Err(); err != nil {
			diag.Throw(err)
		}
		if err := diag.Try(diag.Node(n.Name), func() { b.emit(n) }); err != nil {
			diag.Throw(err)
		}
	}
	b.root.closeAll()
	results := make([]*ir.Value, len(fetches))
	for i, fetch := range fetches {
		fetched := b.valueOf(fetch)
		if len(fetched.path) > 0 {
			diag.Throw(diag.InvalidInput.At(b.graph.at(fetch.node),
				"this tensor is inside a loop or a branch, so it does not always have one value").
				Fix("fetch a result of the loop or the branch instead"))
		}
		results[i] = b.read(fetched, b.root, b.graph.at(fetch.node))
	}
	b.root.add(ir.State{Def: ir.Return, Operands: results})
	b.finishRegions()
	return b.root.block
}

func (b *body) valueOf(e edge) value {
	if known := b.known[e]; known != nil && b.fed[e] == nil {
		b.fed[e] = b.constant(known, b.graph.at(e.node))
	}
	if fed := b.fed[e]; fed != nil {
		return value{Value: fed}
	}
	n := b.nodes[e.node]
	if n.unknown != nil {
		return n.unknownOutput(e)
	}
	offset, hasPort := n.offsets[e.port]
	if index := offset + e.index; index < len(n.outputs) && (hasPort || n.offsets == nil || e.port == "") {
		return n.outputs[index]
	}
	diag.Throw(diag.At(diag.Node(n.Name),
		"this %s has %d outputs, but output %s%d is asked for", n.Op, len(n.outputs), e.port, e.index))
	return value{}
}

// gather returns a node's data inputs, and the conditions under which all of its inputs are alive.
func (b *body) gather(inputs []edge) (data []value, alive path) {
	for _, input := range inputs {
		source := b.nodes[input.node]
		if !b.isFed(input) && source.merged != nil {
			source.merged.close()
		}
		if input.index != control {
			data = append(data, b.valueOf(input))
			alive = alive.union(data[len(data)-1].path)
		} else if !b.isFed(input) {
			alive = alive.union(source.path)
		}
	}
	return data, alive
}

// place gives a node its scope, after all that it waits for.
func (b *body) place(n *node, alive path) {
	n.path, n.scope = alive, b.scopeOf(alive)
	for _, source := range n.after {
		for s := source.scope; s != nil && s.owner != nil && !s.encloses(n.scope); s = s.parent {
			s.owner.close()
		}
	}
}

func (b *body) emit(n *node) {
	if b.emitControlFlow(n) {
		return
	}
	data, alive := b.gather(n.inputs)
	b.place(n, alive)
	switch {
	case n.kind == "NoOp":
	case n.kind == "Identity" && !isTPUEdge(n) || n.kind == "NextIteration" || n.kind == "DestroyTemporaryVariable":
		b.require(n, len(data) == 1, "this node needs one input")
		n.outputs = []value{{Value: b.readFor(n, data[0]), loopCond: data[0].loopCond}}
	case n.kind == "RefIdentity":
		n.outputs = data
	case n.kind == "Const":
		n.setOutputs(b.constant(ConstantOf(tfproto.Find(n.Attr, "value").GetTensor()), diag.Node(n.Name)))
	case isVariable(n.Node):
		b.emitVariable(n)
	case isPlaceholder(n.Node):
		diag.Throw(diag.Errorf("the outputs need this placeholder, but it is not one of the inputs").
			Fix("feed it: in a GraphDef add --feed %s; "+
				"a SavedModel needs a signature, or a TF_SessionRun, that takes it", n.Name))
	default:
		b.emitOp(n, data)
	}
	if b.hasGradient(n.Node) {
		if b.SawGradients = true; b.withGradients {
			b.attachGradient(n, data)
		}
	}
	for i := range n.outputs {
		n.outputs[i].path = n.path
	}
}

// isTPUEdge reports whether an Identity is needed to record which cluster a replicated value belongs to.
func isTPUEdge(n *node) bool {
	return tfproto.Find(n.Attr, tf.OldReplicationAttr) != nil || tfproto.Find(n.Attr, tf.ReplicationAttr) != nil
}

func (n *node) setOutputs(values ...*ir.Value) {
	n.outputs = make([]value, len(values))
	for i, v := range values {
		n.outputs[i].Value = v
	}
}

// addSource adds an op with no operands where every region sees it.
func (b *body) addSource(def *ir.Def, typ *ir.Type, attrs ir.Attrs, where diag.Location) *ir.Value {
	op := ir.NewOp(ir.State{Def: def, Results: []*ir.Type{typ}, Attrs: attrs, Loc: where})
	var before *ir.Op
	if len(b.loops) > 0 { // A loop that is already in place may still come to read it.
		before = b.root.block.First()
	}
	b.root.block.Insert(op, before)
	return op.Out(0)
}

func (b *body) constant(value *ir.Constant, where diag.Location) *ir.Value {
	return b.addSource(tf.Const, value.Type(), ir.Attrs{"value": value}, where)
}

// read returns a value as a scope sees it, and a reference's contents.
func (b *body) read(v value, in *scope, where diag.Location) *ir.Value {
	reached := b.reach(v.Value, in)
	if !v.isRef {
		return reached
	}
	holds := reached.Elem().Members()[0]
	read := ir.State{Def: tf.ReadVariableOp, Operands: []*ir.Value{reached}, Results: []*ir.Type{holds}, Loc: where}
	return in.add(read).Out(0)
}

// readFor is read for a node that only passes a value on, and so need not see it.
func (b *body) readFor(n *node, v value) *ir.Value {
	if v.isRef {
		return b.read(v, n.scope, diag.Node(n.Name))
	}
	return v.Value
}
