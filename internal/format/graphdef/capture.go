package graphdef

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Capture is what a custom gradient reads from outside: a tensor of a function, a variable, or a Const of
// the graph. It is zero for anything else.
type Capture struct {
	Function, Tensor string
	Variable         string
	Type             *ir.Type // The variable's.
	Constant         string
}

// captureEdges has a node wait for the tensors that its gradient reads, which nothing else may need.
func (b *body) captureEdges(n *tfproto.Node) (edges []edge) {
	for _, capture := range b.Gradients[gradientName(n)].Captures {
		if e, ok := b.findCapture(capture); ok {
			edges = append(edges, edge{node: e.node, index: control})
		}
	}
	return edges
}

func (b *body) findCapture(c Capture) (edge, bool) {
	name := b.nameWithin(b.function, c, map[string]bool{})
	if name == "" {
		return edge{}, false
	}
	return b.graph.find(name)
}

func (b *body) captured(n *node, c Capture) *ir.Value {
	where := diag.Node(n.Name)
	switch {
	case c.Variable != "":
		return b.handle(c.Variable, c.Type, where)
	case c.Constant != "":
		return b.constant(ConstantOf(tfproto.Find(b.Node(c.Constant).GetAttr(), "value").GetTensor()), where)
	}
	diag.Require(c.Tensor != "", "the custom gradient reads a table or an asset")
	e, ok := b.findCapture(c)
	if !ok {
		diag.Throw(diag.Errorf("the custom gradient reads %s, which the function around this node is not given",
			c.Tensor).
			Fix("make that tensor an argument of the function that has the custom gradient"))
	}
	return b.read(b.valueOf(e), n.scope, where)
}

// nameWithin returns a function's name for a captured tensor, which it may be handed through calls, loops
// and branches, or else "".
func (o *Origin) nameWithin(function string, c Capture, tried map[string]bool) string {
	if c.Tensor == "" || function == c.Function {
		return c.Tensor
	}
	tried[function] = true
	for _, caller := range slices.Sorted(maps.Keys(o.library)) {
		for _, call := range o.library[caller].NodeDef {
			if tried[caller] || !calls(call, function) {
				continue
			}
			outer := o.nameWithin(caller, c, maps.Clone(tried))
			isOuter := func(input string) bool { return o.isTensor(caller, input, outer) }
			position := slices.IndexFunc(call.Input, isOuter)
			if strings.HasSuffix(call.Op, "If") || strings.HasSuffix(call.Op, "Case") {
				position-- // The first input chooses the branch.
			}
			if args := o.library[function].GetSignature().GetInputArg(); position >= 0 && position < len(args) {
				return args[position].GetName() + ":0"
			}
		}
	}
	return ""
}

func calls(n *tfproto.Node, function string) bool {
	named := func(f *tfproto.FunctionName) bool { return f != nil && f.Name == function }
	return n.GetOp() == function || slices.ContainsFunc(n.GetAttr(), func(attr *tfproto.Attr) bool {
		return named(attr.GetValue().GetFunc()) || slices.ContainsFunc(attr.GetValue().GetList().GetFunc(), named)
	})
}

// isTensor reports whether an input within a function, "arg" or "node:port:1", is the tensor "node:2".
func (o *Origin) isTensor(function, input, tensor string) bool {
	name, index, _ := strings.Cut(tensor, ":")
	parts := strings.Split(input, ":")
	if parts[0] != name || len(parts) != 3 {
		return input == name
	}
	nodes := o.library[function].NodeDef
	at := slices.IndexFunc(nodes, func(n *tfproto.Node) bool { return n.GetName() == name })
	if at < 0 {
		return false
	}
	offset := 0
	for _, port := range o.opDefs[nodes[at].Op].GetOutputArg() {
		if port.GetName() == parts[1] {
			within, err := strconv.Atoi(parts[2])
			return err == nil && strconv.Itoa(offset+within) == index
		}
		if port.GetNumberAttr() != "" || port.GetTypeListAttr() != "" {
			break
		}
		offset++
	}
	return false
}
