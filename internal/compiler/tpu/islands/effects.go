package islands

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// resource tells one piece of state from another. As in TensorFlow, a function's arguments name different
// ones unless their tf._resource_arg_unique_id says otherwise.
type resource struct {
	variable string
	argument int
}

// effect is what an op does besides giving its results.
type effect struct {
	resources []resource
	writes    bool
	anywhere  bool // It may change any state.
}

func effectOf(op *ir.Op) (e effect) {
	for nested := range op.Walk() {
		if nested.Def.Traits&(ir.Pure|ir.Terminator) != 0 {
			continue
		}
		e.writes = e.writes || !nested.Has(ir.ReadsState)
		e.anywhere = e.anywhere || nested.Def.Traits&(ir.ReadsState|ir.WritesState) == 0
		for _, v := range nested.Operands() {
			if v.Elem().Kind() != ir.ResourceKind {
				continue
			}
			r, known := resourceOf(v)
			if e.anywhere = e.anywhere || !known; known && !slices.Contains(e.resources, r) {
				e.resources = append(e.resources, r)
			}
		}
	}
	return e
}

func resourceOf(handle *ir.Value) (r resource, known bool) {
	for {
		switch op := handle.Producer(); {
		case op == nil:
			return argumentResource(handle)
		case op.Is(tfgraph.Island):
			handle = bodyOf(op).Returned()[handle.Index()]
		case op.Has(ir.Forwards):
			handle = op.In(handle.Index())
		case op.Is(tf.VarHandleOp):
			return resource{variable: op.Str("shared_name")}, op.Str("shared_name") != ""
		default:
			return r, false
		}
	}
}

func argumentResource(handle *ir.Value) (r resource, known bool) {
	fn := handle.Block().Parent()
	r.argument = handle.Index() + 1
	if all, _ := fn.Attrs["arg_attrs"].(ir.List); handle.Index() < len(all) {
		attrs, _ := all[handle.Index()].(ir.Attrs)
		if id, ok := attrs["tf._resource_arg_unique_id"].(int); ok {
			r.argument = -id - 1
		}
	}
	return r, fn.Is(ir.FuncOp)
}

// ordering gives ops the controls that keep their effects in the order in which they are added.
type ordering struct {
	barrier *ir.Value   // The last op that may change any state.
	since   []*ir.Value // The ops with effects after it.
	written map[resource]*ir.Value
	read    map[resource][]*ir.Value // Since the last write.
}

// add makes an island wait for the effects that conflict with its own.
func (o *ordering) add(island *ir.Op, e effect) {
	control := tfgraph.ControlOf(island)
	var before []*ir.Value
	switch {
	case e.anywhere:
		before = slices.DeleteFunc(o.since, func(v *ir.Value) bool { return len(v.Uses()) > 0 })
	case len(e.resources) == 0:
		return
	}
	for _, r := range e.resources {
		if e.writes && len(o.read[r]) > 0 {
			before = append(before, o.read[r]...)
		} else if o.written[r] != nil {
			before = append(before, o.written[r])
		}
	}
	if len(before) == 0 && o.barrier != nil {
		before = append(before, o.barrier)
	}
	wait(island, before...)
	if e.anywhere {
		*o = ordering{barrier: control}
		return
	}
	if o.since = append(o.since, control); o.read == nil {
		o.written, o.read = map[resource]*ir.Value{}, map[resource][]*ir.Value{}
	}
	for _, r := range e.resources {
		if o.read[r] = append(o.read[r], control); e.writes {
			o.written[r], o.read[r] = control, nil
		}
	}
}
