package state

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// LiftVariables relies on a call being atomic: nobody can tell when, within it, a variable is accessed.
var LiftVariables = &ir.Pass{
	Name: "lift-variables", Aliases: []string{"tf-resource-op-lifting"},
	Doc: "Reads each variable once at a function's start and assigns it once at the end, " +
		"carrying its value through loops and branches.",
	Run: func(_ *ir.Env, m ir.Module) error {
		if err := liftFromClusters(m); err != nil {
			return err
		}
		declared := map[string]*ir.Type{}
		for _, variable := range saved.Variables(m) {
			if variable.Value != nil { // Reading one with no value early could fail a call that assigns it first.
				declared[variable.Name] = variable.Type
			}
		}
		for fn := range m.Funcs() {
			if fn.Body().Last() != nil {
				liftVariables(fn, liftable(fn, declared))
			}
		}
		return nil
	},
}

// liftable returns the handles of the variables that a function only reads and assigns, by name.
func liftable(fn ir.Func, declared map[string]*ir.Type) map[string][]*ir.Op {
	handles, escapes := map[string][]*ir.Op{}, map[string]bool{}
	for op := range fn.Body().Walk() {
		if len(op.References()) > 0 || op.Is(tf.ReadVariableOp, tf.AssignVariableOp) && isArgument(op.In(0), fn) {
			return nil // A callee, or a handle from the caller, may reach any variable.
		}
		if !op.Is(tf.VarHandleOp) {
			continue
		}
		name := op.Str("shared_name")
		handles[name] = append(handles[name], op)
		for _, use := range op.Out(0).Uses() {
			isPlain := use.Op.Is(tf.ReadVariableOp) || use.Op.Is(tf.AssignVariableOp) && canCarry(use.Op)
			escapes[name] = escapes[name] || !isPlain
		}
	}
	maps.DeleteFunc(handles, func(name string, ops []*ir.Op) bool {
		return escapes[name] || declared[name] == nil || tf.Contents(ops[0].Out(0)) == nil
	})
	return handles
}

func isArgument(v *ir.Value, fn ir.Func) bool { return v.Producer() == nil && v.Block() == fn.Body() }

func liftVariables(fn ir.Func, handles map[string][]*ir.Op) {
	var lifted []*ir.Value
	cells := cells{}
	start := fn.Body().First()
	for _, name := range slices.Sorted(maps.Keys(handles)) {
		b := newBuilder(ir.Before(start))
		b.Loc = diag.Node(name)
		handle := tf.Handle(b.IR(), name, tf.Contents(handles[name][0].Out(0)))
		for _, op := range handles[name] {
			op.Out(0).ReplaceUses(handle)
		}
		lifted, cells[handle] = append(lifted, handle), b.read(handle, ir.UnknownElem)
	}
	initial := maps.Clone(cells)
	cells.thread(start, variableAccess, forwardVariable)
	for _, handle := range lifted {
		if b := newBuilder(ir.Before(fn.Body().Last())); cells[handle] != initial[handle] {
			b.Loc = handle.Producer().Loc
			b.assign(handle, cells[handle])
		}
	}
}
