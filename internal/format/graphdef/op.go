package graphdef

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// emitOp adds the op that an ordinary node stands for.
func (b *body) emitOp(n *node, data []value) {
	where := diag.Node(n.Name)
	def, takesRef := definitionOf(n.Op)
	operands := make([]*ir.Value, len(data))
	for i, v := range data {
		v.isRef = v.isRef && i >= takesRef
		operands[i] = b.read(v, n.scope, where)
	}
	if callee := b.library[n.Op]; callee != nil {
		attrs := ir.Attrs{"f": b.importFunction(n.Op)}
		call := n.scope.add(ir.State{Def: tf.LegacyCall, Operands: operands, Attrs: attrs, Loc: where})
		n.describe(call, callee.Signature.OutputArg)
		return
	}
	op := n.scope.add(ir.State{Def: def, Operands: operands, Attrs: b.attrsOf(n, def), Loc: where})
	switch {
	case def.Registered():
		n.typeByPorts(op)
	case b.opDefs[n.Op] != nil:
		n.describe(op, b.opDefs[n.Op].OutputArg)
	default:
		n.unknown, n.offsets = op, map[string]int{}
	}
	if takesRef > 0 && def.Registered() {
		b.require(n, len(data) > 0 && data[0].isRef, "its first input must be a variable")
		if len(n.outputs) == 0 { // The op that it replaces gives the variable again.
			n.outputs = data[:1]
		}
	}
}

func (n *node) typeByPorts(op *ir.Op) {
	types, _ := op.PortTypes()
	for _, typ := range types {
		op.AddResult(typ)
	}
	n.setOutputs(op.Results()...)
	if ports := op.Def.Outputs(); len(ports) > 1 {
		n.offsets = map[string]int{}
		next := 0
		for _, port := range ports {
			n.offsets[port.Name] = next
			next += len(op.ResultPort(port.Name))
		}
	}
	for name := range op.Attrs {
		if op.Def.Derived(name) {
			delete(op.Attrs, name)
		}
	}
}

// describe gives an op the results that TensorFlow's own definition states.
func (n *node) describe(op *ir.Op, outputs []*tfproto.OpDef_Arg) {
	n.offsets = map[string]int{}
	for _, arg := range outputs {
		n.offsets[arg.Name] = len(op.Results())
		for _, elem := range argElems(arg, op) {
			op.AddResult(ir.Unranked(elem))
		}
	}
	n.setOutputs(op.Results()...)
}

// maxOutputs bounds the results that one number in a file can ask for.
const maxOutputs = 1 << 20

func argElems(arg *tfproto.OpDef_Arg, op *ir.Op) []*ir.Type {
	if arg.TypeListAttr != "" {
		return ir.ListAttr[*ir.Type](op, arg.TypeListAttr)
	}
	elem, count := Elem(arg.Type), 1
	if arg.TypeAttr != "" {
		elem = ir.AttrOf[*ir.Type](op, arg.TypeAttr)
	}
	if arg.NumberAttr != "" {
		count = op.Int(arg.NumberAttr)
		diag.Require(count >= 0 && count <= maxOutputs,
			"attribute %q is %d, outside 0 to %d", arg.NumberAttr, count, maxOutputs)
	}
	return slices.Repeat([]*ir.Type{elem}, count)
}

func (n *node) unknownOutput(e edge) value {
	key := fmt.Sprint(e.port, ":", e.index)
	if _, ok := n.offsets[key]; !ok {
		n.offsets[key] = n.unknown.AddResult(ir.Unranked(ir.UnknownElem)).Index()
	}
	return value{Value: n.unknown.Out(n.offsets[key]), path: n.path}
}

// hints are attributes that change no result.
var hints = []string{
	"output_shapes", "parallel_iterations", "config", "config_proto", "executor_type", "use_locking",
	"use_cudnn_on_gpu",
}

// attrsOf converts a node's attributes, and restores the defaults that a SavedModel may strip.
func (b *body) attrsOf(n *node, def *ir.Def) ir.Attrs {
	attrs := make(ir.Attrs, len(n.Attr))
	add := func(name string, attr *tfproto.AttrValue) {
		isKept := !strings.HasPrefix(name, "_") || slices.Contains(tf.TPUMarks, name)
		if attr != nil && isKept && !slices.Contains(hints, name) {
			attrs[name] = b.convertAttr(attr)
		}
	}
	for _, attr := range n.Attr {
		add(attr.GetKey(), attr.GetValue())
	}
	for _, attr := range b.opDefs[n.Op].GetAttr() {
		if attrs[attr.Name] == nil && def.Attrs[attr.Name] == nil {
			add(attr.Name, attr.DefaultValue)
		}
	}
	// A resource with no shared name belongs to its node.
	if _, shareable := def.Attrs["shared_name"]; shareable {
		attrs["shared_name"] = b.resourceName(n)
	}
	return attrs
}
