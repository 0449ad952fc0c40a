package stablehlo

import "github.com/tensorlathe/lathe/internal/ir"

// Ops between the processes of a grid of replicas and partitions. They count as having effects, since
// every process must reach them.
var (
	ReplicaID   = collective("replica_id", "-> result: uint32", 0, "The replica that runs this.")
	PartitionID = collective("partition_id", "-> result: uint32", 0, "The partition that runs this.")

	AllGather = collective("all_gather", "operands... -> results...", 0,
		"Joins the group's operands along all_gather_dim.")
	AllReduce = collective("all_reduce", "operands... -> results...", 1, "Combines the group's operands.")
	AllToAll  = collective("all_to_all", "operands... -> results...", 0,
		"Sends a part of each operand to each of the group, and joins what arrives.")
	ReduceScatter = collective("reduce_scatter", "operand -> result", 1,
		"Combines the group's operands, and gives each a part.")
	CollectiveBroadcast = collective("collective_broadcast", "operands... -> results...", 0,
		"The operands of the group's root; zeros outside any group.")
	CollectiveReduce = collective("collective_reduce", "operands... -> results...", 1,
		"Combines the group's operands at its root; zeros elsewhere.")
	CollectivePermute = collective("collective_permute", "operand -> result", 0,
		"The operand of the process that sends here, or else zeros.")
	CrossReplicaSum = collective("cross-replica-sum", "operand -> result", 0, "The sum of the group's operands.")

	Send = collective("send", "inputs..., token -> result", 0, "Puts the inputs on a channel.")
	Recv = collective("recv", "token -> results...", 0,
		"Takes values from a channel. The last result is a token.")
	Infeed = collective("infeed", "token -> results...", 0,
		"Takes values from the host. The last result is a token.")
	Outfeed = collective("outfeed", "inputs..., token -> result", 0, "Hands the inputs to the host.")
)

func collective(name, ports string, regions int, doc string) *ir.Def {
	return ir.Define(ir.Def{
		Name:    "stablehlo." + name,
		Doc:     doc,
		Ports:   ports,
		Regions: regions,
		Traits:  ir.Communicates,
	})
}
