package tpu

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Validate changes nothing. It takes graphs of islands too, and either name of each attribute.
var Validate = &ir.Pass{
	Name: "tpu-validate-inputs", Aliases: []string{"tf-tpu-validate-inputs"},
	Doc: "Checks a TPU graph's replica counts, packed and partitioned inputs, shardings and the edges of its clusters.",
	Run: func(env *ir.Env, m ir.Module) error {
		var clusters metadata
		return each(func(op *ir.Op) {
			if op.Is(ir.FuncOp) {
				clusters = metadata{}
				clusters.gather(op)
			}
			checkMarks(op)
			clusters.checkSharding(op)
			for _, operand := range op.Operands() {
				if source := sourceOf(operand); source != nil && !op.Is(tfgraph.Yield) {
					clusters.checkEdge(source, op)
				}
			}
		})(env, m)
	},
}

// metadata holds the TPUReplicateMetadata of a function's clusters.
type metadata map[string]*ir.Op

func fail(op *ir.Op, format string, args ...any) diag.Draft { return diag.At(op.Loc, format, args...) }

func require(op *ir.Op, ok bool, format string, args ...any) {
	if !ok {
		diag.Throw(fail(op, format, args...))
	}
}

func (clusters metadata) gather(fn *ir.Op) {
	for op := range fn.Walk() {
		if !op.Is(tf.TPUReplicateMetadata) {
			continue
		}
		name, _ := clusterOf(op)
		require(op, name != "", "TPUReplicateMetadata names no cluster")
		require(op, clusters[name] == nil, "the cluster %q has a second TPUReplicateMetadata", name)
		clusters[name] = op
		replicas, cores := op.Int("num_replicas"), op.Int("num_cores_per_replica")
		require(op, min(replicas, cores) >= 1 && max(replicas, cores) <= tfgraph.MostReplicas,
			"the cluster %q has %d replicas of %d cores, where each count must be 1 to %d",
			name, replicas, cores, tfgraph.MostReplicas)
		assigned := len(op.Ints("device_assignment"))
		require(op, assigned%(replicas*cores) == 0,
			"device_assignment has %d numbers, which do not place %d replicas of %d cores", assigned, replicas, cores)
	}
}

// sourceOf returns the op that gives a value, looking into islands.
func sourceOf(v *ir.Value) *ir.Op {
	for island := v.From(tfgraph.Island); island != nil; island = v.From(tfgraph.Island) {
		yielded := island.Regions()[0].Returned()
		if v.Index() >= len(yielded) {
			return nil
		}
		v = yielded[v.Index()]
	}
	return v.Producer()
}

func isPartitionedInput(op *ir.Op) bool {
	return op.Is(tf.TPUPartitionedInput, tf.TPUPartitionedInputV2)
}

func isPartitionedOutput(op *ir.Op) bool {
	return op.Is(tf.TPUPartitionedOutput, tf.TPUPartitionedOutputV2)
}

func (clusters metadata) checkEdge(from, to *ir.Op) {
	giver, _ := clusterOf(from)
	taker, _ := clusterOf(to)
	switch {
	case giver != "" && taker != "" && giver != taker && !from.Has(ir.ConstantLike):
		diag.Throw(fail(to, "this op of the cluster %q reads %s, of the cluster %q", taker, from.Loc, giver).
			Fix("return the value from one computation, and pass it to the other"))
	case taker != "" && (from.Is(tf.TPUReplicatedInput) || isPartitionedInput(from)):
		clusters.checkInput(from, taker)
	case giver != "" && (to.Is(tf.TPUReplicatedOutput) || isPartitionedOutput(to)):
		what, want := clusters.counted(to, giver, isPartitionedOutput(to))
		require(to, len(to.Results()) == want,
			"%s has %d outputs, but the cluster %q has %d %s",
			to.Def.ShortName(), len(to.Results()), giver, want, what)
	case from.Is(tf.TPUReplicatedInput) && !isPartitionedInput(to) && len(to.Regions()) == 0 && !to.Has(ir.Terminator):
		diag.Throw(fail(to, "this op is in no cluster, but reads %s, which differs between replicas", from.Loc))
	case to.Is(tf.TPUReplicatedOutput) && giver == "" && !isPartitionedOutput(from) && len(from.Regions()) == 0:
		diag.Throw(fail(to, "TPUReplicatedOutput reads %s, which is in no cluster", from.Loc))
	}
}

func (clusters metadata) counted(edge *ir.Op, cluster string, cores bool) (what string, count int) {
	require(edge, clusters[cluster] != nil, "the cluster %q has no TPUReplicateMetadata", cluster)
	if cores {
		return "cores to a replica", clusters[cluster].Int("num_cores_per_replica")
	}
	return "replicas", clusters[cluster].Int("num_replicas")
}

func (clusters metadata) checkInput(op *ir.Op, cluster string) {
	what, want := clusters.counted(op, cluster, isPartitionedInput(op))
	name, inputs := op.Def.ShortName(), len(op.Operands())
	if op.Attr("is_packed") == true {
		require(op, inputs == 1, "%s is packed, and so needs one input, but has %d", name, inputs)
	} else {
		require(op, inputs == want, "%s has %d inputs, but the cluster %q has %d %s", name, inputs, cluster, want, what)
	}
	for _, operand := range op.Operands() {
		source := sourceOf(operand)
		if source != nil && (source.Is(tf.TPUReplicatedInput) || isPartitionedInput(source)) {
			require(op, isPartitionedInput(source) != isPartitionedInput(op), "%s reads another, %s", name, source.Loc)
			clusters.checkInput(source, cluster)
		}
	}
}

func (clusters metadata) checkSharding(op *ir.Op) {
	name, _ := clusterOf(op)
	s, ok := shardingOf(op)
	if !ok {
		return
	}
	if s.kind == tupleSharding {
		diag.Require(len(s.members) == len(op.Results()),
			"the sharding has %d members for %d outputs", len(s.members), len(op.Results()))
	}
	for _, member := range append(s.members, s) {
		diag.Require(member.kind != tiledSharding || dense.Count(member.tiles) == len(member.cores),
			"the sharding puts %v tiles on %d cores", member.tiles, len(member.cores))
		for _, core := range member.cores {
			if clusters[name] != nil {
				cores := clusters[name].Int("num_cores_per_replica")
				diag.Require(core >= 0 && core < cores,
					"the sharding names the core %d, but a replica of the cluster %q has %d", core, name, cores)
			}
		}
	}
}
