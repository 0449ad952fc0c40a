package savedmodel

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// The collections in which a TF1 model lists its variables.
const (
	allVariables       = "variables"
	localVariables     = "local_variables"
	trainableVariables = "trainable_variables"
)

// listed returns the imported variables that a collection lists, each with its record.
func (r *reader) listed(collection string) (variables []*saved.Variable, records []*tfproto.VariableDef) {
	for _, data := range r.meta.GetCollectionDef()[collection].GetBytesList().GetValue() {
		record := &tfproto.VariableDef{}
		if proto.Unmarshal(data, record) != nil {
			continue
		}
		node := r.Node(record.VariableName)
		name := cmp.Or(string(tfproto.Find(node.GetAttr(), "shared_name").GetS()), node.GetName())
		if variable := r.Variable(name); variable != nil {
			variables, records = append(variables, variable), append(records, record)
		}
	}
	return variables, records
}

// restoreListed is for a model with no saver. TensorFlow makes one for the listed variables, which finds each in
// the checkpoint under its node's name.
func (r *reader) restoreListed() {
	variables, records := r.listed(allVariables)
	for i, record := range records {
		key, slice := r.Node(record.VariableName).GetName(), ""
		if part := record.GetSaveSliceInfoDef(); part != nil {
			key, slice = part.FullName, sliceText(part)
		}
		setValue(variables[i], r.savedTensor(key, slice))
	}
}

// sliceText is the inverse of parseSlice.
func sliceText(part *tfproto.VariableDef_Slice) string {
	rank := len(part.FullShape)
	hasRank := len(part.VarOffset) == rank && len(part.VarShape) == rank
	diag.Require(hasRank, "the record of %q is damaged", part.FullName)
	var sizes, extents []string
	for axis, size := range part.FullShape {
		sizes = append(sizes, fmt.Sprint(size))
		extents = append(extents, fmt.Sprintf("%d,%d", part.VarOffset[axis], part.VarShape[axis]))
	}
	return strings.Join(append(sizes, strings.Join(extents, ":")), " ")
}

// markFixed marks the variables that the model lists as not trainable.
func (r *reader) markFixed(objects map[int32]string) {
	for _, collection := range []string{allVariables, localVariables, trainableVariables} {
		variables, _ := r.listed(collection)
		for _, variable := range variables {
			variable.Fixed = collection != trainableVariables
		}
	}
	for id, name := range objects {
		if variable := r.Variable(name); variable != nil {
			variable.Fixed = !r.meta.ObjectGraphDef.Nodes[id].GetVariable().GetTrainable()
		}
	}
}
