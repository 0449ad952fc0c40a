package tpu

import (
	"errors"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/replicas"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ResolveRuntimeOps is what lets a model that was exported for TPU serving run anywhere.
var ResolveRuntimeOps = &ir.Pass{
	Name: "tpu-resolve-runtime-ops",
	Doc:  "Makes a plain call of TPUPartitionedCall, and constants of the ops that set up a TPU or choose its core.",
	Run: each(func(op *ir.Op) {
		switch b := ir.Before(op); op.Def {
		case tf.TPUPartitionedCall:
			args := op.Operands()[:len(op.Operands())-1]
			op.Replace(add(b, ir.State{
				Def:      tf.StatefulPartitionedCall,
				Attrs:    ir.Attrs{"f": op.Attr("f")},
				Operands: args,
				Results:  ir.Types(op.Results()),
			}).Results()...)
		case tf.TPUOrdinalSelector:
			op.Replace(tf.Int32s(b, 0))
		case tf.ShutdownDistributedTPU:
			op.Erase()
		default:
			op.Replace(tf.ConstantOf(b, dense.Of([]string{""})))
		}
	}, tf.TPUPartitionedCall, tf.TPUOrdinalSelector, tf.TPUCompilationResult,
		tf.ConfigureDistributedTPU, tf.ShutdownDistributedTPU),
}

// Unroll needs calls to be inlined. It leaves the choice between host and device to the runtime, which
// compiles for the sizes that it meets, and so has no use for padding.
var Unroll = &ir.Pass{
	Name: "tpu-unroll-replicas",
	Doc: "Puts the replicas of each tf_device.replicate side by side, with their collectives as plain ops, " +
		"and drops all that spoke of a TPU.",
	Run: func(env *ir.Env, m ir.Module) error {
		return errors.Join(each(clearDevice)(env, m), each(unroll, tfgraph.Replicate)(env, m))
	},
}

func clearDevice(op *ir.Op) {
	if slices.ContainsFunc(tf.TPUMarks, func(name string) bool { return op.Attrs[name] != nil }) {
		op.Attrs = op.Attrs.Without(tf.TPUMarks...)
	}
	switch op.Def {
	case tfgraph.Cluster, tfgraph.Launch:
		dissolve(op)
	case tf.XlaSharding, tf.XlaSetBound:
		op.Replace(op.In(0))
	case tf.XlaSetDynamicDimensionSize:
		op.Replace(unpadded(ir.Before(op), op.In(0), op.In(1), op.In(2)))
	}
}

// unpadded returns the first size elements of x along an axis.
func unpadded(b *ir.Builder, x, axis, size *ir.Value) *ir.Value {
	return b.Make(tf.GatherV2, nil, x, b.Make(tf.Range, nil, int32Of(b, 0), size, int32Of(b, 1)), axis)
}

// maxUnrolledOps bounds the program that all the replicas make together.
const maxUnrolledOps = 1 << 22

func unroll(op *ir.Op) {
	n, body := tfgraph.Replicas(op), op.Regions()[0]
	size := len(slices.Collect(body.Walk()))
	diag.Require(n*size <= maxUnrolledOps,
		"%d replicas of %d ops are more than the %d ops that can run side by side", n, size, maxUnrolledOps)
	args := make([][]*ir.Value, n)
	for _, values := range tfgraph.ReplicaInputs(op) {
		for replica, value := range values {
			args[replica] = append(args[replica], value)
		}
	}
	returned := replicas.Grid{Programs: slices.Repeat([][]*ir.Block{{body}}, n)}.SideBySide(ir.Before(op), args)
	results := make([]*ir.Value, len(op.Results()))
	for i := range results {
		results[i] = returned[i%n][i/n]
	}
	op.Replace(results...)
}
