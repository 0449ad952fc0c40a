package savedmodel

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// findGradients describes the functions that tf.custom_gradient left. The library has only their code: what
// they capture, and which of their results were None, is in the object graph. Variables that only they
// read are added to names.
func (r *reader) findGradients(names map[int32]string) {
	r.Gradients = map[string]graphdef.Gradient{}
	for _, entry := range r.meta.GetGraphDef().GetLibrary().GetRegisteredGradients() {
		concrete := r.meta.GetObjectGraphDef().GetConcreteFunctions()[entry.GetGradientFunc()]
		if concrete == nil || names == nil {
			continue
		}
		g := graphdef.Gradient{Function: entry.GradientFunc, Receivers: receivers(concrete.OutputSignature)}
		for _, id := range concrete.BoundInputs {
			g.Captures = append(g.Captures, r.capture(id, names))
		}
		r.Gradients[entry.RegisteredOpType] = g
	}
}

// receivers returns the places in a gradient function's results that are not None.
func receivers(results *tfproto.ObjectGraph_Structure) (places []int) {
	items := cmp.Or(results.GetListValue(), results.GetTupleValue())
	if items == nil {
		items = &tfproto.ObjectGraph_Structure_Items{Values: []*tfproto.ObjectGraph_Structure{results}}
	}
	for i, item := range items.Values {
		if item.GetNoneValue() == nil {
			places = append(places, i)
		}
	}
	return places
}

func (r *reader) capture(id int32, names map[int32]string) graphdef.Capture {
	objects := r.meta.ObjectGraphDef.Nodes
	if id < 0 || int(id) >= len(objects) {
		return graphdef.Capture{}
	}
	variable, captured := objects[id].GetVariable(), objects[id].GetCapturedTensor()
	if variable == nil {
		return graphdef.Capture{
			Function: captured.GetConcreteFunction(),
			Tensor:   captured.GetName(),
			Constant: objects[id].GetConstant().GetOperation(),
		}
	}
	if names[id] == "" {
		name, taken := cmp.Or(variable.Name, "Variable"), slices.Collect(maps.Values(names))
		for slices.Contains(taken, name) || r.Module.Symbols()[ir.Symbol(name)] != nil {
			name += "_"
		}
		names[id], variable.Trainable = name, false // No result depends on it.
	}
	typ := graphdef.Shape(variable.Shape).Of(graphdef.Elem(variable.Dtype))
	r.Keep(names[id], typ)
	return graphdef.Capture{Variable: names[id], Type: typ}
}
