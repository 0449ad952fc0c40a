package savedmodel

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// The collections in which a TF1 model lists its variables.
const (
	allVariables       = "variables"
	localVariables     = "local_variables"
	trainableVariables = "trainable_variables"
)

// markFixed marks the variables that the model says are not trainable.
func (r *reader) markFixed(objects map[int32]string) {
	mark := func(name string, fixed bool) {
		if variable := r.Variable(name); variable != nil {
			variable.Fixed = fixed
		}
	}
	for _, collection := range []string{allVariables, localVariables, trainableVariables} {
		for _, record := range r.meta.GetCollectionDef()[collection].GetBytesList().GetValue() {
			var listed tfproto.VariableDef
			if proto.Unmarshal(record, &listed) == nil {
				node := r.Node(listed.VariableName)
				mark(cmp.Or(string(tfproto.Find(node.GetAttr(), "shared_name").GetS()), node.GetName()), collection != trainableVariables)
			}
		}
	}
	for id, name := range objects {
		mark(name, !r.meta.ObjectGraphDef.Nodes[id].GetVariable().GetTrainable())
	}
}
