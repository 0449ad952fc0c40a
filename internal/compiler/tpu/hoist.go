package tpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// HoistInvariants is not optional: once a shared variable is read before the replicas, none sees another's write.
var HoistInvariants = &ir.Pass{
	Name: "tpu-hoist-invariants", Aliases: []string{"tf-replicate-invariant-op-hoisting"},
	Doc: "Moves out of a tf_device.replicate the ops that give the same on every replica.",
	Run: each(hoist, tfgraph.Replicate),
}

func hoist(replicate *ir.Op) {
	body := replicate.Regions()[0]
	for i, values := range tfgraph.ReplicaInputs(replicate) {
		if !slices.ContainsFunc(values, func(v *ir.Value) bool { return v != values[0] }) {
			body.Args()[i].ReplaceUses(values[0])
		}
	}
	written := false
	for _, op := range body.Contents() {
		varies := slices.ContainsFunc(op.Reads(), func(v *ir.Value) bool { return body.Encloses(v.Block()) })
		reads := op.Removable() && slices.ContainsFunc(op.Operands(), isResource) && !written
		if !varies && (op.IsPure() || reads) {
			replicate.Block().Insert(op, replicate)
		}
		written = written || !op.Removable()
	}
}
