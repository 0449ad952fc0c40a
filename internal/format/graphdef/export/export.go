// Package export writes functions of tf ops as the nodes of a GraphDef.
package export

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tf/registry"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// producer is the version of the format that TensorFlow 2.19 writes.
const producer = 2129

// Graph is a GraphDef in the making. Its methods throw.
type Graph struct {
	scope
	library []*tfproto.Function
	// Constant, if set, is told of each constant outside the loops and branches, and of its tensor's name.
	Constant func(value *ir.Constant, tensor string)
}

// scope is the nodes of the graph, or of one function.
type scope struct {
	graph      *Graph
	isFunction bool
	nodes      []*tfproto.Node
	taken      map[string]bool
	tensors    map[*ir.Value]string
	resources  map[string]string // The tensor that is the handle of each variable and table.
	// The last node that changed any state, and those that have read some since.
	writer  string
	readers []string
}

func newScope(g *Graph, isFunction bool) scope {
	return scope{
		graph:      g,
		isFunction: isFunction,
		taken:      map[string]bool{},
		tensors:    map[*ir.Value]string{},
		resources:  map[string]string{},
	}
}

// New returns an empty graph.
func New() *Graph {
	g := &Graph{}
	g.scope = newScope(g, false)
	return g
}

// Proto returns the graph.
func (g *Graph) Proto() *tfproto.Graph {
	return &tfproto.Graph{
		Node:     g.nodes,
		Library:  &tfproto.Graph_Library{Function: g.library},
		Versions: &tfproto.Graph_Versions{Producer: producer},
	}
}

var unfitForName = regexp.MustCompile(`^[^A-Za-z0-9]|[^A-Za-z0-9_./-]`)

// Add adds a node, named like name, and returns its name.
func (s *scope) Add(name, op string, attrs ir.Attrs, inputs ...string) string {
	name = unfitForName.ReplaceAllString(name, "x")
	for base, n := name, len(s.nodes); s.taken[name] || name == ""; n++ {
		name = base + "x" + strconv.Itoa(n)
	}
	node := &tfproto.Node{Name: name, Op: op, Input: inputs}
	for _, key := range attrs.Names() {
		node.Attr = append(node.Attr, &tfproto.Attr{Key: key, Value: attrValue(attrs[key])})
	}
	s.nodes, s.taken[name] = append(s.nodes, node), true
	return name
}

// Handle returns the tensor that is a variable's handle.
func (s *scope) Handle(name string, holds *ir.Type) string {
	if s.resources[name] == "" {
		attrs := ir.Attrs{"shared_name": name, "dtype": holds.Elem(), "shape": shapeOf(holds)}
		s.resources[name] = s.tensor(s.Add(name, "VarHandleOp", attrs), "resource", 0, 0)
	}
	return s.resources[name]
}

// tensor names a node's output. A function counts within each port, and a graph across them all.
func (s *scope) tensor(node, port string, inPort, inNode int) string {
	if s.isFunction {
		return node + ":" + port + ":" + strconv.Itoa(inPort)
	}
	return node + ":" + strconv.Itoa(inNode)
}

// Body adds a block's ops, with these tensors for its arguments. It returns the tensors that the block
// gives, and control inputs that wait for all its effects.
func (s *scope) Body(block *ir.Block, args []string) (results, effects []string) {
	s.writer, s.readers = "", nil
	for i, arg := range block.Args() {
		s.tensors[arg] = args[i]
	}
	for op := block.First(); op != block.Last(); op = op.Next() {
		if err := diag.Try(op.Loc, func() { s.op(op) }); err != nil {
			diag.Throw(err)
		}
	}
	return s.names(block.Returned()), s.effects()
}

func (s *scope) effects() []string {
	controls := append([]string{s.writer}, s.readers...)
	return slices.DeleteFunc(controls, func(control string) bool { return control == "" })
}

func (s *scope) names(values []*ir.Value) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = s.tensors[v]
	}
	return names
}

func (s *scope) op(op *ir.Op) {
	_, shared := op.Def.Attrs["shared_name"]
	switch spec := registry.Lookup(op.Def.ShortName()); {
	case op.Is(tf.WhileRegion, tf.IfRegion, tf.CaseRegion):
		s.control(op)
	case op.Is(training.CustomGradient):
		s.customGradient(op)
	case spec == nil || op.Def.Dialect() != tf.Const.Dialect():
		diag.Throw(diag.Errorf("cannot write %s to a SavedModel", op.Def.ShortName()).
			Fix("leave out the signatures that use it"))
	case op.Is(tf.VarHandleOp):
		holds := tf.Contents(op.Out(0))
		diag.Require(holds != nil, "the variable has no type")
		s.tensors[op.Out(0)] = s.Handle(op.Str("shared_name"), holds)
	case shared && s.resources["table "+op.Str("shared_name")] != "":
		s.tensors[op.Out(0)] = s.resources["table "+op.Str("shared_name")]
	default:
		node, next := s.ordered(op, spec.Name, attrsOf(op, spec), s.names(op.Operands())), 0
		for i, port := range op.Def.Outputs() {
			for j, result := range op.ResultPort(port.Name) {
				s.tensors[result], next = s.tensor(node, spec.Outputs[i].Name, j, next), next+1
			}
		}
		if shared && op.Str("shared_name") != "" {
			s.resources["table "+op.Str("shared_name")] = s.tensors[op.Out(0)]
		}
		if op.Is(tf.Const) && !s.isFunction && s.graph.Constant != nil {
			s.graph.Constant(op.Out(0).Constant(), s.tensors[op.Out(0)])
		}
	}
}

// ordered adds an op's node, with the control inputs that keep its effects in their order.
func (s *scope) ordered(op *ir.Op, kind string, attrs ir.Attrs, inputs []string) string {
	switch {
	case op.IsPure():
		return s.Add(op.Loc.Node, kind, attrs, inputs...)
	case op.Removable():
		if s.writer != "" {
			inputs = append(inputs, s.writer)
		}
		node := s.Add(op.Loc.Node, kind, attrs, inputs...)
		s.readers = append(s.readers, "^"+node)
		return node
	}
	node := s.Add(op.Loc.Node, kind, attrs, append(inputs, s.effects()...)...)
	s.writer, s.readers = "^"+node, nil
	return node
}
