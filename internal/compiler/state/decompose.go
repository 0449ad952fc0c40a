// Package state holds the passes that make a program's state explicit: they reduce what it does to
// variables to reads and assignments, move those to a function's edges, and turn lists into tensors.
package state

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// DecomposeResourceOps needs no shapes.
var DecomposeResourceOps = &ir.Pass{
	Name: "decompose-resource-ops", Aliases: []string{"tf-device-decompose-resource-ops"},
	Doc: "Rewrites updates, gathers, scatters and optimizer steps as reads, pure ops and assignments.",
	Run: func(_ *ir.Env, m ir.Module) error {
		return eachOp(m.Body(), func(op *ir.Op) {
			b := newBuilder(ir.Before(op))
			if query := queries[op.Def]; query != nil {
				op.Out(0).ReplaceUses(query(b, op, b.read(op.In(0), op.Out(0).Elem())))
			} else if update := updates[op.Def]; update != nil {
				b.assign(op.In(0), update(b, op, b.read(op.In(0), op.In(-1).Elem())))
			} else if counter, ok := counters[op.Def]; ok {
				attrs := ir.Attrs{"shape": ir.Shape{Ranked: true, Sizes: counter.shape}}
				value := b.Make(tf.EnsureShape, attrs, b.read(op.In(0), op.Out(0).Elem()))
				b.assign(op.In(0), counter.next(b, op, value))
				op.Out(0).ReplaceUses(value)
			} else if step := optimizers[op.Def]; step != nil {
				applyOptimizer(b, op, step)
			} else {
				return
			}
			op.Erase()
		})
	},
}

// A rule computes something from a variable's value.
type rule func(b builder, op *ir.Op, value *ir.Value) *ir.Value

// queries give an op's result.
var queries = map[*ir.Def]rule{
	tf.ResourceGather: func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		batch := op.Int("batch_dims")
		return b.Make(tf.GatherV2, ir.Attrs{"batch_dims": batch}, value, op.In(1), b.Int32(batch))
	},
	tf.ResourceGatherNd: func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		return b.Op(tf.GatherNd, value, op.In(1))
	},
	tf.VariableShape: func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		return b.MakeTyped(tf.Shape, op.Out(0).Type(), nil, value)
	},
}

// updates give the variable's next value.
var updates = map[*ir.Def]rule{
	tf.AssignAddVariableOp: withOperands(tf.AddV2),
	tf.AssignSubVariableOp: withOperands(tf.Sub),

	tf.ResourceScatterUpdate: scatterRows(tf.TensorScatterUpdate),
	tf.ResourceScatterAdd:    scatterRows(tf.TensorScatterAdd),
	tf.ResourceScatterSub:    scatterRows(tf.TensorScatterSub),
	tf.ResourceScatterMin:    scatterRows(tf.TensorScatterMin),
	tf.ResourceScatterMax:    scatterRows(tf.TensorScatterMax),
	tf.ResourceScatterMul:    scaleRows(tf.Mul),
	tf.ResourceScatterDiv:    scaleRows(tf.Div),

	tf.ResourceScatterNdUpdate: withOperands(tf.TensorScatterUpdate),
	tf.ResourceScatterNdAdd:    withOperands(tf.TensorScatterAdd),
	tf.ResourceScatterNdSub:    withOperands(tf.TensorScatterSub),
	tf.ResourceScatterNdMin:    withOperands(tf.TensorScatterMin),
	tf.ResourceScatterNdMax:    withOperands(tf.TensorScatterMax),

	tf.ResourceStridedSliceAssign: withOperands(tf.TensorStridedSliceUpdate),
}

// withOperands applies the op that takes the same operands and attributes, but a value for the variable.
func withOperands(def *ir.Def) rule {
	return func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		attrs := maps.Clone(op.Attrs)
		maps.DeleteFunc(attrs, func(name string, _ any) bool { return def.Attrs[name] == nil })
		return b.Make(def, attrs, slices.Concat([]*ir.Value{value}, op.Operands()[1:])...)
	}
}

// rowUpdates returns a scatter's indices as a vector, and its updates, which may be one scalar, as a row
// for each.
func rowUpdates(b builder, op *ir.Op, value *ir.Value) (indices, rows *ir.Value) {
	indices, rowShape := b.Op(tf.Reshape, op.In(1), b.Int32s(-1)), b.rowShape(value)
	rows = b.Op(tf.BroadcastTo, op.In(2), b.Concat(0, b.shape(op.In(1)), rowShape))
	return indices, b.Op(tf.Reshape, rows, b.Concat(0, b.shape(indices), rowShape))
}

func scatterRows(def *ir.Def) rule {
	return func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		indices, rows := rowUpdates(b, op, value)
		return b.Op(def, value, b.Op(tf.ExpandDims, indices, b.Int32(1)), rows)
	}
}

// scaleRows multiplies or divides each row by the product of its updates.
func scaleRows(def *ir.Def) rule {
	return func(b builder, op *ir.Op, value *ir.Value) *ir.Value {
		indices, rows := rowUpdates(b, op, value)
		// The product would pass over a negative index.
		valid := b.Op(tf.All, b.Op(tf.GreaterEqual, indices, b.ScalarLike(indices, 0)), b.Int32s(0))
		b.assert(valid, "an index is negative")
		return b.Op(def, value, b.Op(tf.UnsortedSegmentProd, rows, indices, b.length(value)))
	}
}
