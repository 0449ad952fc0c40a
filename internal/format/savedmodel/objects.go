package savedmodel

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// A TF2 model's graph calls each signature's function with the handles that it captured. Which variable
// a handle is, and where that is in the checkpoint, only the object graph says for certain: the graph's
// own restore op misses the variables of a Keras 3 model that was saved without export.

// objectsKey is where a checkpoint keeps its own numbering of the objects.
const objectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

// bindObjects names the variables of a TF2 model, and returns the names of those that functions
// capture, by object. It is nil for a TF1 model.
func (r *reader) bindObjects() map[int32]string {
	objects := r.meta.GetObjectGraphDef()
	if len(objects.GetNodes()) == 0 {
		return nil
	}
	names := map[int32]string{}
	r.VariableNames = map[string]string{}
	for _, node := range r.meta.GetGraphDef().GetNode() {
		if _, named := r.VariableNames[node.GetName()]; !named && node.GetOp() == "VarHandleOp" {
			r.VariableNames[node.Name] = node.Name // Two variables may have one shared_name.
		}
		captured := objects.ConcreteFunctions[tfproto.Find(node.GetAttr(), "f").GetFunc().GetName()].GetBoundInputs()
		isControl := func(input string) bool { return strings.HasPrefix(input, "^") }
		inputs := slices.DeleteFunc(slices.Clone(node.GetInput()), isControl)
		for i, id := range captured {
			fits := len(captured) <= len(inputs) && id >= 0 && int(id) < len(objects.Nodes)
			diag.Require(fits, "the object graph does not fit the call %q", node.Name)
			handle := r.Node(inputs[len(inputs)-len(captured)+i])
			if objects.Nodes[id].GetVariable() == nil || handle.GetOp() != "VarHandleOp" {
				continue
			}
			if names[id] == "" {
				names[id] = handle.Name
			}
			r.VariableNames[handle.Name] = names[id]
		}
	}
	return names
}

// restoreObjects gives the captured variables their saved values. It reports whether the checkpoint may
// hold other state that the signatures use, such as a table's.
func (r *reader) restoreObjects(names map[int32]string) (more bool) {
	isResource := func(object *tfproto.ObjectGraph_Object) bool { return object.GetResource() != nil }
	resources := slices.ContainsFunc(r.meta.ObjectGraphDef.Nodes, isResource)
	if len(names) == 0 && !resources {
		return false
	}
	stored := dense.Values[string](diag.Must(r.weights().Read(objectsKey)))
	var objects tfproto.CheckpointObjects
	parses := len(stored) == 1 && proto.Unmarshal([]byte(stored[0]), &objects) == nil
	diag.Require(parses, "the checkpoint's object graph is damaged")
	for id, object := range objects.Nodes {
		isSavedResource := id < len(r.meta.ObjectGraphDef.Nodes) && r.meta.ObjectGraphDef.Nodes[id].GetResource() != nil
		more = more || len(object.GetAttributes()) > 0 && isSavedResource
	}
	for _, id := range slices.Sorted(maps.Keys(names)) {
		variable := r.Variable(names[id])
		if variable == nil {
			continue
		}
		if key := valueKey(&objects, id); key != "" {
			setValue(variable, r.savedTensor(key, ""))
		} else {
			more = true // Its owner saves it, as a part of a sharded variable for one.
		}
	}
	return more
}

func valueKey(objects *tfproto.CheckpointObjects, id int32) string {
	if int(id) < len(objects.Nodes) {
		for _, attribute := range objects.Nodes[id].GetAttributes() {
			if attribute.GetName() == "VARIABLE_VALUE" {
				return attribute.CheckpointKey
			}
		}
	}
	return ""
}
