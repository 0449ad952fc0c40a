package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// RemoveDeadCode starts from what is needed, so it also finds values that only feed themselves round a loop.
var RemoveDeadCode = &ir.Pass{
	Name: "remove-dead-code", Aliases: []string{"dce"},
	Doc: "Removes ops, results of branches and carried values on which no result or effect depends.",
	Run: eachFunc(func(_ *ir.Env, fn ir.Func) error {
		removeDeadCode(fn)
		return nil
	}),
}

func removeDeadCode(fn ir.Func) {
	ops := slices.Collect(fn.Walk())
	if !slices.ContainsFunc(ops, func(op *ir.Op) bool { return op != fn.Op && len(op.Regions()) > 0 }) {
		for _, op := range slices.Backward(ops[1:]) { // With no loop, whatever is read is needed.
			if op.Unused() && op.Removable() {
				op.Erase()
			}
		}
		return
	}
	live := liveness{ops: make(map[*ir.Op]bool, len(ops)), values: make(map[*ir.Value]bool, len(ops))}
	for _, op := range ops {
		if op.Def.Traits&(ir.Pure|ir.ReadsState|ir.Terminator) == 0 {
			live.needOp(op)
		}
	}
	live.spread()
	for _, op := range slices.Backward(ops) {
		if !live.ops[op] && !op.Has(ir.Terminator) {
			op.Erase()
		} else if isLoop(op) || isBranch(op) {
			dropped := make([]bool, len(op.Results()))
			for i, result := range op.Results() {
				dropped[i] = !live.values[result]
			}
			dropResults(op, dropped)
		}
	}
}

type liveness struct {
	ops     map[*ir.Op]bool
	values  map[*ir.Value]bool
	pending []*ir.Value
}

func (l *liveness) needOp(op *ir.Op) {
	for ; op != nil && !l.ops[op]; op = op.Parent() {
		l.ops[op] = true
		if isLoop(op) {
			l.need(op.Regions()[0].Returned()...)
			continue
		}
		l.need(op.Operands()...)
		for _, region := range op.Regions() {
			if !isBranch(op) && region.Last() != nil {
				l.needOp(region.Last())
			}
		}
	}
}

func (l *liveness) need(values ...*ir.Value) {
	for _, value := range values {
		if !l.values[value] {
			l.values[value] = true
			l.pending = append(l.pending, value)
		}
	}
}

func (l *liveness) spread() {
	for len(l.pending) > 0 {
		value := l.pending[len(l.pending)-1]
		l.pending = l.pending[:len(l.pending)-1]
		owner, i := value.Producer(), value.Index()
		if owner == nil {
			owner = value.Block().Parent()
		}
		l.needOp(owner)
		switch {
		case isLoop(owner):
			l.need(owner.Out(i), owner.In(i), owner.Regions()[1].Returned()[i])
		case isBranch(owner):
			for _, region := range owner.Regions() {
				l.need(region.Returned()[i])
			}
		}
	}
}
