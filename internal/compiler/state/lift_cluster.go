package state

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// LiftFromClusters leaves clusters that are pure functions, as a TPU runs them. So replicas that share a
// variable all see the value that it had when they began.
var LiftFromClusters = &ir.Pass{
	Name: "lift-from-clusters",
	Doc:  "Reads each variable before a tf_device.cluster and assigns it after, in place of the accesses within.",
	Run:  func(_ *ir.Env, m ir.Module) error { return liftFromClusters(m) },
}

func liftFromClusters(m ir.Module) error {
	return eachOp(m.Body(), func(op *ir.Op) {
		if op.Is(tfgraph.Cluster) {
			liftFromCluster(op)
		}
	})
}

func variableAccess(op *ir.Op) (cell *ir.Value, writes bool) {
	if op.Is(tf.ReadVariableOp, tf.AssignVariableOp) {
		return op.In(0), op.Is(tf.AssignVariableOp)
	}
	return nil, false
}

func forwardVariable(op *ir.Op, value *ir.Value) *ir.Value {
	if op.Is(tf.AssignVariableOp) {
		return op.In(1)
	}
	op.Out(0).ReplaceUses(value)
	return value
}

func liftFromCluster(cluster *ir.Op) {
	body := cluster.Regions()[0]
	var handles []*ir.Value
	holds := map[*ir.Value]*ir.Type{}
	for op := range body.Walk() {
		if op.Is(tf.VarHandleOp) {
			cluster.Block().Insert(op.Clone(ir.Mapping{}), cluster)
			op.Out(0).ReplaceUses(cluster.Prev().Out(0))
		}
	}
	unifyHandles(body)
	for op := range body.Walk() {
		handle, writes := variableAccess(op)
		if handle != nil && holds[handle] == nil && !body.Encloses(handle.Block()) {
			if handles = append(handles, handle); writes {
				holds[handle] = ir.Unranked(op.In(1).Elem())
			} else {
				holds[handle] = op.Out(0).Type()
			}
		}
	}
	handles = slices.DeleteFunc(handles, func(handle *ir.Value) bool {
		return slices.ContainsFunc(handle.Uses(), func(use ir.Use) bool {
			if !body.Encloses(use.Op.Block()) || use.Op.Is(tf.ReadVariableOp) {
				return false
			}
			return !use.Op.Is(tf.AssignVariableOp) || !canCarry(use.Op, cluster)
		})
	})
	cells, before := cells{}, ir.Before(cluster)
	for _, handle := range handles {
		cells[handle] = before.MakeTyped(tf.ReadVariableOp, holds[handle], nil, handle)
	}
	initial, next := maps.Clone(cells), cluster.Next()
	cells.thread(body.First(), variableAccess, forwardVariable)
	for _, handle := range handles {
		if cells[handle] != initial[handle] {
			body.Last().SetOperands(append(body.Returned(), cells[handle]))
			after := newBuilder(ir.Before(next))
			after.Loc = cluster.Loc
			after.assign(handle, cluster.AddResult(cells[handle].Type()))
		}
		if read := initial[handle].Producer(); read.Unused() {
			read.Erase()
		}
	}
}

// unifyHandles has a block use one handle for each variable, since a cell is known by its handle.
func unifyHandles(body *ir.Block) {
	first := map[string]*ir.Value{}
	for op := range body.Walk() {
		for i, operand := range op.Operands() {
			if handle := operand.From(tf.VarHandleOp); handle != nil {
				name := handle.Str("shared_name")
				if first[name] == nil {
					first[name] = operand
				}
				op.SetIn(i, first[name])
			}
		}
	}
}
