// Package tpu is the bridge from graphs that were built for TPUs.
//
// Such a graph marks the ops of each cluster with an attribute, and the values that differ between
// replicas with TPUReplicatedInput and TPUReplicatedOutput. The first passes check that, and turn it into
// tf_device.replicate and tf_device.cluster. From there one pipeline leads to plain tf ops with the replicas
// side by side, which any device runs, and the other to a StableHLO function for each cluster.
package tpu

import (
	"errors"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// each makes a pass's Run from what it does to each op of some kinds, or to every op if none is named.
// It reports every op at fault.
func each(visit func(*ir.Op), defs ...*ir.Def) func(*ir.Env, ir.Module) error {
	return func(_ *ir.Env, m ir.Module) error {
		var faults []error
		for _, op := range slices.Collect(m.Body().Walk()) {
			if op.Block() == nil || len(defs) > 0 && !op.Is(defs...) {
				continue
			}
			if err := diag.Try(op.Loc, func() { visit(op) }); err != nil {
				faults = append(faults, err)
			}
		}
		return errors.Join(faults...)
	}
}

// clusterOf returns the name of the cluster that an op is marked for.
func clusterOf(op *ir.Op) (name string, marked bool) {
	if name, marked = op.Attrs[tf.ReplicationAttr].(string); !marked {
		name, marked = op.Attrs[tf.OldReplicationAttr].(string)
	}
	return name, marked
}

// add inserts an op as it is described, inferring nothing.
func add(b *ir.Builder, state ir.State) *ir.Op {
	state.Loc = b.Loc
	return b.Insert(ir.NewOp(state))
}

// enclose moves ops into the region of a new op, whose results stand for the values that are read elsewhere.
func enclose(b *ir.Builder, def *ir.Def, attrs ir.Attrs, ops []*ir.Op) *ir.Op {
	body := ir.NewBlock()
	holder := add(b, ir.State{Def: def, Attrs: attrs, Regions: []*ir.Block{body}})
	for _, op := range ops {
		body.Insert(op, nil)
	}
	var returned []*ir.Value
	for _, op := range ops {
		for _, value := range op.Results() {
			if outside := usesOutside(body, value); len(outside) > 0 {
				returned = append(returned, value)
				redirect(outside, holder.AddResult(value.Type()))
			}
		}
	}
	add(b.Within(body), ir.State{Def: tfgraph.DeviceReturn, Operands: returned})
	return holder
}

func usesOutside(body *ir.Block, value *ir.Value) []ir.Use {
	return slices.DeleteFunc(slices.Clone(value.Uses()), func(use ir.Use) bool { return body.Encloses(use.Op.Block()) })
}

func redirect(uses []ir.Use, value *ir.Value) {
	for _, use := range uses {
		use.Op.SetIn(use.Index, value)
	}
}

// dissolve is the inverse of enclose.
func dissolve(op *ir.Op) {
	for _, inner := range op.Regions()[0].Contents() {
		op.Block().Insert(inner, op)
	}
	op.Replace(op.Regions()[0].Returned()...)
}

func isResource(v *ir.Value) bool { return v.Elem().Kind() == ir.ResourceKind }

func int32Of(b *ir.Builder, n int) *ir.Value { return tf.Scalar(b, ir.I32, float64(n)) }
