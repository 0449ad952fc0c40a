package graphdef

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func isPlaceholder(n *tfproto.Node) bool {
	return n.GetOp() == "Placeholder" || n.GetOp() == "PlaceholderV2"
}

// lastAmbiguousProducer is the last version of the format that wrote an unknown shape as a scalar's.
const lastAmbiguousProducer = 21

// feedType returns the type of the argument that stands for a tensor.
func (o *Origin) feedType(source edge, stated *ir.Type) *ir.Type {
	n := o.graph.nodes[source.node]
	if isPlaceholder(n) || n.Op == "PlaceholderWithDefault" {
		shape := Shape(tfproto.Find(n.Attr, "shape").GetShape())
		if len(shape.Sizes) == 0 && o.producer <= lastAmbiguousProducer && n.Op == "Placeholder" {
			shape = ir.Shape{}
		}
		return shape.Of(Elem(tfproto.Find(n.Attr, "dtype").GetType()))
	}
	if stated != nil && stated.Elem() != ir.UnknownElem {
		return stated
	}
	def, _ := definitionOf(n.Op)
	if elem := portElem(n, def.Outputs(), source.index); elem != nil {
		return ir.Unranked(elem)
	}
	for _, user := range o.graph.nodes {
		position := slices.IndexFunc(user.GetInput(), func(input string) bool {
			e, ok := o.graph.find(input)
			return ok && e == source
		})
		if position < 0 {
			continue
		}
		def, _ := definitionOf(user.Op)
		if elem := portElem(user, def.Inputs(), position); elem != nil {
			return ir.Unranked(elem)
		}
	}
	diag.Throw(diag.InvalidInput.At(diag.Node(n.Name), "the graph does not state which dtype this %s gives", n.Op).
		Fix("feed another tensor"))
	return nil
}

// portElem returns the element type that a node's attributes give the value at a position, or nil.
func portElem(n *tfproto.Node, ports []ir.Port, position int) *ir.Type {
	for _, port := range ports {
		attr, count := tfproto.Find(n.Attr, port.Type), 1
		if port.IsList {
			count = len(attr.GetList().GetType())
		} else if port.Count != "" {
			count = int(max(0, tfproto.Find(n.Attr, port.Count).GetI()))
		}
		switch {
		case position >= count:
			position -= count
		case port.IsList:
			return Elem(attr.GetList().Type[position])
		case attr != nil:
			return Elem(attr.GetType())
		default:
			return elemNamed(port.Type)
		}
	}
	return nil
}

func elemNamed(name string) *ir.Type {
	for dtype := tensor.Bool; dtype <= tensor.String; dtype++ {
		if dtype.String() == name {
			return ir.ElemOf(dtype)
		}
	}
	return nil
}
