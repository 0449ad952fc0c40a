package tfgraph

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The ops of tf_device, which specify where other ops run and on how many replicas. Their regions may read
// values from outside.
var (
	Cluster      = placing("cluster", "Ops that are compiled together for a device.")
	Launch       = placing("launch", "Ops that run on the device that the attribute of that name names.")
	DeviceReturn = ir.Define(ir.Def{
		Name:   "tf_device.return",
		Doc:    "Ends a region.",
		Ports:  "results...",
		Traits: ir.Terminator,
	})

	ClusterFunc = ir.Define(ir.Def{
		Name:   "tf_device.cluster_func",
		Doc:    "A cluster whose ops are those of the function func.",
		Ports:  "args... -> results...",
		Traits: ir.Calls,
	})
	Replicate = ir.Define(ir.Def{
		Name:    "tf_device.replicate",
		Ports:   "inputs... -> results...",
		Regions: 1,
		Traits:  ir.Pure,
		Doc: "Runs its region on n replicas. A replicated argument has an operand for each, a packed one has one " +
			"for all, and each returned value gives n results.",
		Infer: func(c *ir.Inference) {
			n, returned := Replicas(c.Op), returnedBy(c.Op)
			ReplicaInputs(c.Op)
			results := len(c.Op.Results())
			diag.Require(results == n*len(returned),
				"%d replicas return %d values each, but there are %d results", n, len(returned), results)
			for i := range c.Op.Results() {
				c.SetType(i, returned[i/n].Type())
			}
		},
	})
)

func placing(name, doc string) *ir.Def {
	return ir.Define(ir.Def{
		Name:    "tf_device." + name,
		Doc:     doc,
		Ports:   "-> results...",
		Regions: 1,
		Traits:  ir.Pure,
		Infer: func(c *ir.Inference) {
			returned := returnedBy(c.Op)
			results := len(c.Op.Results())
			diag.Require(len(returned) == results,
				"the region returns %d values for %d results", len(returned), results)
			for i, value := range returned {
				c.SetType(i, value.Type())
			}
		},
	})
}

func returnedBy(op *ir.Op) []*ir.Value {
	last := op.Regions()[0].Last()
	diag.Require(last != nil && last.Is(DeviceReturn), "%s does not end with tf_device.return", op.Name())
	return last.Operands()
}

// MostReplicas bounds the copies of a program that one number in a file can ask for.
const MostReplicas = 1 << 14

// Replicas returns the number of a replicate's replicas.
func Replicas(op *ir.Op) int {
	n := op.Int("n")
	diag.Require(n >= 1 && n <= MostReplicas, "the number of replicas is %d, outside 1 to %d", n, MostReplicas)
	return n
}

// ReplicaInputs returns, for each argument of a replicate's region, its value on each replica.
func ReplicaInputs(op *ir.Op) [][]*ir.Value {
	n, operands, args := Replicas(op), op.Operands(), len(op.Regions()[0].Args())
	replicated := (len(operands) - args) / max(n-1, 1)
	fits := replicated >= 0 && replicated <= args && len(operands) == args+replicated*(n-1)
	diag.Require(fits, "%d operands do not fit %d arguments on %d replicas", len(operands), args, n)
	inputs := slices.Collect(slices.Chunk(operands[:replicated*n], n))
	for _, packed := range operands[replicated*n:] {
		inputs = append(inputs, slices.Repeat([]*ir.Value{packed}, n))
	}
	return inputs
}

// SetReplicaInputs gives a replicate the operands of its replicated arguments, which come first,
// and of its packed ones.
func SetReplicaInputs(op *ir.Op, replicated, packed []*ir.Value) {
	op.SetOperands(slices.Concat(replicated, packed))
	op.SetAttr("operandSegmentSizes", ir.Verbatim(fmt.Sprintf("array<i32: %d, %d>", len(replicated), len(packed))))
}

// CommonType returns the most exact type that covers the values of all the replicas.
func CommonType(values []*ir.Value) *ir.Type {
	common := values[0].Type()
	for _, value := range values[1:] {
		joined := ir.Join(common, value.Type())
		diag.Require(joined != nil,
			"one replica is given %s, and another %s", common.Describe(), value.Type().Describe())
		common = joined
	}
	return common
}
