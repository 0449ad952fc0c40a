package tpu

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FormClusters runs before calls are inlined, while a name still stands for one cluster.
var FormClusters = &ir.Pass{
	Name: "tpu-form-clusters", Aliases: []string{"tf-tpu-cluster-formation"},
	Doc: "Gathers the ops that are marked for a TPU into a tf_device.cluster, " +
		"within a tf_device.replicate if there are several replicas.",
	Run: each(formCluster, tf.TPUReplicateMetadata),
}

// formation sorts the ops of a block around one cluster.
type formation struct {
	name   string
	block  *ir.Block
	inside map[*ir.Op]bool // Its ops, and those at its edges.
}

func formCluster(metadata *ir.Op) {
	name, _ := clusterOf(metadata)
	f := formation{name, metadata.Block(), map[*ir.Op]bool{}}
	f.findMembers()
	members, after := f.order()
	b := ir.Before(members[len(members)-1].Next())
	b.Loc = diag.Node(name)

	var inputs, joins, computing, splits, outputs []*ir.Op
	for _, op := range members {
		switch {
		case op == metadata:
		case op.Is(tf.TPUReplicatedInput):
			inputs = append(inputs, op)
		case op.Is(tf.TPUReplicatedOutput):
			outputs = append(outputs, op)
		case isPartitionedInput(op):
			joins = append(joins, op)
		case isPartitionedOutput(op):
			splits = append(splits, op)
		default:
			computing = append(computing, op)
		}
	}
	cluster := enclose(b, tfgraph.Cluster, metadata.Attrs.Without("num_replicas", "name"), computing)
	for op := range cluster.Regions()[0].Walk() {
		op.Attrs = op.Attrs.Without(tf.OldReplicationAttr, tf.ReplicationAttr, tf.CompileForAttr)
	}
	replicate(b, metadata.Int("num_replicas"), inputs, slices.Concat(joins, []*ir.Op{cluster}, splits), outputs)
	for _, op := range after {
		b.Insert(op)
	}
	metadata.Erase()
}

// producers yields the ops of the block whose results an op reads.
func (f formation) producers(op *ir.Op) (ops []*ir.Op) {
	for _, value := range op.Reads() {
		if producer := value.Producer(); producer != nil && producer.Block() == f.block {
			ops = append(ops, producer)
		}
	}
	return ops
}

// findMembers takes the marked ops, loops and branches that hold any, and the edges that they touch.
func (f formation) findMembers() {
	for op := range f.block.Ops() {
		for nested := range op.Walk() {
			if name, _ := clusterOf(nested); name == f.name {
				f.inside[op] = true
			}
		}
		if op.Is(tf.TPUReplicatedOutput) || isPartitionedOutput(op) {
			source := op.In(0).Producer()
			f.inside[op] = f.inside[source] && !source.Is(tf.TPUReplicatedOutput)
		}
	}
	for op := f.block.Last(); op != nil; op = op.Prev() {
		for _, producer := range f.producers(op) {
			if f.inside[op] &&
				(producer.Is(tf.TPUReplicatedInput) || isPartitionedInput(producer) && !op.Is(tf.TPUReplicatedInput)) {
				f.inside[producer] = true
			}
		}
	}
}

// order returns the members, and the other ops among them that must wait for the cluster. An op that both
// reads from the cluster and feeds it, as those that stand for TensorFlow 1's control flow do, joins it.
func (f formation) order() (members, after []*ir.Op) {
	feeds := map[*ir.Op]bool{}
	var span []*ir.Op
	for op := f.block.Last(); op != nil; op = op.Prev() {
		if f.inside[op] || len(span) > 0 {
			span = append(span, op)
		}
		for _, producer := range f.producers(op) {
			feeds[producer] = feeds[producer] || f.inside[op] || feeds[op]
		}
	}
	waits, hasEffects := map[*ir.Op]bool{}, false
	for _, op := range slices.Backward(span) {
		producers := f.producers(op)
		leaves := slices.ContainsFunc(producers, func(p *ir.Op) bool {
			return waits[p] || f.inside[p] && p.Is(tf.TPUReplicatedOutput)
		})
		follows := slices.ContainsFunc(producers, func(p *ir.Op) bool { return f.inside[p] })
		require(op, !leaves || !f.inside[op] && !feeds[op], "the cluster %q needs its own results to run", f.name)
		if f.inside[op] = f.inside[op] || follows && feeds[op]; f.inside[op] {
			members, hasEffects = append(members, op), hasEffects || !op.IsPure() && !op.Is(tf.TPUReplicateMetadata)
		} else if leaves || follows || hasEffects && !op.IsPure() && !feeds[op] {
			waits[op], after = true, append(after, op)
		}
	}
	return members, after
}

// replicate has each replica run some ops. A value that leaves without a TPUReplicatedOutput is the first replica's.
func replicate(b *ir.Builder, n int, inputs, ops, outputs []*ir.Op) {
	for _, op := range inputs {
		require(op, len(op.Operands()) == n || len(op.Operands()) == 1 && op.Bool("is_packed"),
			"TPUReplicatedInput has %d inputs for %d replicas", len(op.Operands()), n)
	}
	for _, op := range outputs {
		require(op, len(op.Results()) == n, "TPUReplicatedOutput has %d outputs for %d replicas", len(op.Results()), n)
	}
	if n == 1 {
		for _, op := range ops {
			b.Insert(op)
		}
		for _, op := range slices.Concat(inputs, outputs) {
			op.Replace(op.In(0))
		}
		return
	}
	holder := enclose(b, tfgraph.Replicate, ir.Attrs{"n": ir.Number{Type: ir.I32, Int: int64(n)}}, ops)
	body, shared := holder.Regions()[0], holder.Results()
	slices.SortStableFunc(inputs, func(x, y *ir.Op) int { return cmp.Compare(len(y.Operands()), len(x.Operands())) })
	var replicated, packed []*ir.Value
	for _, op := range inputs {
		if len(op.Operands()) == n {
			replicated = append(replicated, op.Operands()...)
		} else {
			packed = append(packed, op.In(0))
		}
		if outside := usesOutside(body, op.Out(0)); len(outside) > 0 {
			diag.Throw(fail(outside[0].Op, "this op is in no cluster, but reads %s, which differs between replicas",
				op.Loc))
		}
		op.Out(0).ReplaceUses(body.AddArg(tfgraph.CommonType(op.Operands())))
	}
	tfgraph.SetReplicaInputs(holder, replicated, packed)
	for _, value := range shared {
		var own []*ir.Value
		for range n {
			own = append(own, holder.AddResult(value.Type()))
		}
		for _, use := range slices.Clone(value.Uses()) {
			if use.Op.Is(tf.TPUReplicatedOutput) {
				use.Op.Replace(own...)
			}
		}
		value.ReplaceUses(own[0])
	}
	holder.RemoveResults(func(i int) bool { return i < len(shared) })
	for _, op := range inputs {
		op.Erase()
	}
}
