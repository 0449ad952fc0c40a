package graphdef

import (
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// graph is the nodes of a GraphDef or of a function, indexed by name.
type graph struct {
	nodes  []*tfproto.Node
	byName map[string]int
}

// edge is an output of a node. In a function, the index counts within a named port.
type edge struct {
	node  int
	port  string
	index int
}

// control is the index of an edge that only orders two nodes.
const control = -1

func newGraph(nodes []*tfproto.Node) *graph {
	g := &graph{nodes, make(map[string]int, len(nodes))}
	for i, node := range nodes {
		if _, twice := g.byName[node.GetName()]; twice {
			diag.Throwf("the graph has two nodes named %q", node.GetName())
		}
		g.byName[node.GetName()] = i
	}
	return g
}

// find reads "^node", "node", "node:1" or "node:port:1".
func (g *graph) find(text string) (e edge, ok bool) {
	if name, isControl := strings.CutPrefix(text, "^"); isControl {
		e.node, ok = g.byName[name]
		e.index = control
		return e, ok
	}
	name, index, indexed := strings.Cut(text, ":")
	if e.node, ok = g.byName[name]; !ok || !indexed {
		return e, ok
	}
	if port, within, hasPort := strings.Cut(index, ":"); hasPort {
		e.port, index = port, within
	}
	number, err := strconv.ParseUint(index, 10, 20)
	e.index = int(number)
	return e, err == nil
}

func (g *graph) edge(text string) edge {
	e, ok := g.find(text)
	if !ok {
		diag.Throwf("the graph has no tensor named %q", text)
	}
	return e
}

// inputs returns a node's data edges in order, and its control edges.
func (g *graph) inputs(node int) []edge {
	texts := g.nodes[node].GetInput()
	edges := make([]edge, len(texts))
	for i, text := range texts {
		var ok bool
		if edges[i], ok = g.find(text); !ok {
			diag.Throw(diag.At(g.at(node), "its input %q is not in the graph", text))
		}
	}
	return edges
}

func (g *graph) at(node int) diag.Location { return diag.Node(g.nodes[node].GetName()) }

// kind returns a node's op, with the variants of TF1's control flow that pass references folded in.
func (g *graph) kind(node int) string {
	switch op := g.nodes[node].GetOp(); op {
	case "RefSwitch", "RefMerge", "RefEnter", "RefExit", "RefNextIteration":
		return strings.TrimPrefix(op, "Ref")
	default:
		return op
	}
}
