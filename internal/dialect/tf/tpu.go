package tf

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that mark the edges of a TPU computation, which package tpu turns into regions.
var (
	TPUReplicateMetadata = define(ir.Def{
		Name: "TPUReplicateMetadata",
		Doc:  "States on how many replicas and cores the ops of one cluster run.",
		Attrs: ir.Attrs{
			"num_cores_per_replica":         1,
			"device_assignment":             ir.List{},
			"use_spmd_for_xla_partitioning": false,
		},
	})
	TPUReplicatedInput = pure(ir.Def{
		Name:  "TPUReplicatedInput",
		Doc:   "Gives each replica its own input or, if packed, the only one.",
		Ports: "inputs: N*T -> output: T",
		Attrs: ir.Attrs{"is_packed": false, "is_mirrored_variable": false, "index": -1},
	})
	TPUReplicatedOutput = pure(ir.Def{
		Name:  "TPUReplicatedOutput",
		Doc:   "The value that its input has on each replica.",
		Ports: "input: T -> outputs: num_replicas*T",
	})
	TPUPartitionedInput = pure(ir.Def{
		Name:  "TPUPartitionedInput",
		Doc:   "Joins the parts that the cores hold along partition_dim; with -1 each holds the whole.",
		Ports: "inputs: N*T -> output: T",
		Attrs: ir.Attrs{"partition_dim": 0},
	})
	TPUPartitionedInputV2 = pure(ir.Def{
		Name:  "TPUPartitionedInputV2",
		Doc:   "Joins the tiles that the cores hold, so many along each axis; with none each holds the whole.",
		Ports: "inputs: N*T -> output: T",
		Attrs: ir.Attrs{"is_packed": false},
	})
	TPUPartitionedOutput = pure(ir.Def{
		Name:  "TPUPartitionedOutput",
		Doc:   "The inverse of TPUPartitionedInput.",
		Ports: "inputs: T -> output: num_splits*T",
		Attrs: ir.Attrs{"partition_dim": 0},
	})
	TPUPartitionedOutputV2 = pure(ir.Def{
		Name:  "TPUPartitionedOutputV2",
		Doc:   "The inverse of TPUPartitionedInputV2.",
		Ports: "inputs: T -> output: num_splits*T",
	})
)

// Ops that drive a TPU, and that mean little or nothing without one.
var (
	TPUPartitionedCall = define(ir.Def{
		Name:  "TPUPartitionedCall",
		Doc:   "Calls the function f, on whatever device the model runs on.",
		Ports: "args: Tin..., device_ordinal: int32 -> output: Tout...",
	})
	BatchFunction = define(ir.Def{
		Name:   "BatchFunction",
		Doc:    "Calls the function f on this call's batch alone.",
		Ports:  "in_tensors: Tin..., captured_tensors: Tcaptured... -> out_tensors: Tout...",
		Attrs:  ir.Attrs{"Tcaptured": ir.List{}},
		Traits: ir.Calls,
	})
	TPUOrdinalSelector = pure(ir.Def{
		Name:  "TPUOrdinalSelector",
		Doc:   "Chooses the core 0.",
		Ports: "-> device_ordinals: int32",
	})
	TPUCompilationResult = pure(ir.Def{
		Name:  "TPUCompilationResult",
		Doc:   "The empty report, which means success.",
		Ports: "-> output: string",
	})
	ConfigureDistributedTPU = pure(ir.Def{
		Name:  "ConfigureDistributedTPU",
		Doc:   "Does nothing, and gives an empty topology.",
		Ports: "-> topology: string",
	})
	ShutdownDistributedTPU = pure(ir.Def{Name: "ShutdownDistributedTPU", Doc: "Does nothing."})
)

// Ops between replicas. A row of group_assignment lists the replicas of one group.
var (
	XlaReplicaID    = collective("XlaReplicaId", "-> id: int32", scalars, "The replica that runs this.")
	CrossReplicaSum = collective("CrossReplicaSum", "input: T, group_assignment: int32 -> output: T", likeInput,
		"The sum over the group.")
	XlaAllReduce = collective("XlaAllReduce", "input: T, group_assignment: int32 -> output: T", likeInput,
		"Combines the group's inputs by reduce_op.")

	CollectivePermute = collective("CollectivePermute", "input: T, source_target_pairs: int32 -> output: T",
		likeInput,
		"The input of the replica that sends here, or else zeros.")
	AllToAll = collective("AllToAll", "input: T, group_assignment: int32 -> output: T", func(c *ir.Inference) {
		if shape, ranked := c.Shape(0); ranked {
			split := ir.Axis(c.Op.Int("split_dimension"), len(shape))
			joined := ir.Axis(c.Op.Int("concat_dimension"), len(shape))
			if shape[split] >= 0 {
				shape[split] /= max(c.Op.Int("split_count"), 1)
			} else {
				shape[split] = ir.Dynamic
			}
			shape[joined] = ir.Product(shape[joined], c.Op.Int("split_count"))
			c.Set(0, shape...)
		}
	}, "Sends a part along split_dimension to each of the group, and joins what arrives along concat_dimension.")
)

func collective(name, ports string, infer func(*ir.Inference), doc string) *ir.Def {
	return define(ir.Def{Name: name, Doc: doc, Ports: ports, Traits: ir.Communicates, Infer: infer})
}

// The two ends of the TPU's embedding engine that pair with its enqueue ops.
var (
	RecvTPUEmbeddingActivations = define(ir.Def{
		Name:  "RecvTPUEmbeddingActivations",
		Doc:   "What the TPU's embedding engine has looked up.",
		Ports: "-> outputs: num_outputs*float32",
	})
	SendTPUEmbeddingGradients = define(ir.Def{
		Name:  "SendTPUEmbeddingGradients",
		Doc:   "Trains the TPU's embedding engine.",
		Ports: "inputs: N*float32, learning_rates: NN*float32",
		Attrs: ir.Attrs{"NN": 0},
	})
)

// NeedsEmbeddingEngine reports whether ops of a kind work on tables that only a TPU's embedding engine holds.
func NeedsEmbeddingEngine(def *ir.Def) bool {
	return strings.Contains(def.Name, "TPUEmbedding") || strings.HasPrefix(def.Name, "tf.XlaSparse")
}

// The attributes with which a graph specifies what runs on a TPU.
const (
	OldReplicationAttr = "_tpu_replicate"
	ReplicationAttr    = "_replication_info" // The cluster's name.
	CompileForAttr     = "_xla_compile_device_type"
	OutsideAttr        = "_xla_outside_compilation"
	ShardingAttr       = "_XlaSharding"
	EmbeddingLayerAttr = "_tpu_embedding_layer"
)

// TPUMarks lists them.
var TPUMarks = []string{
	OldReplicationAttr, ReplicationAttr, CompileForAttr, OutsideAttr, ShardingAttr, EmbeddingLayerAttr,
}
