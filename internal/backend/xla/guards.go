package xla

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// guards turns a function's guards into a status, since XLA cannot fail a call. The status is 0, or the number
// of the first guard that failed, counting from 1. Loops and branches carry it, and a loop ends once it is set.
type guards struct{ failures []guardFailure }

type guardFailure struct {
	where   diag.Location
	message string
}

func hasGuards(ops func(func(*ir.Op) bool)) bool {
	for op := range ops {
		if op.Is(hlo.Guard) {
			return true
		}
	}
	return false
}

func before(op *ir.Op) hlo.Builder { return hlo.Builder{Builder: ir.Before(op)} }

// thread returns the status at the end of a block.
func (g *guards) thread(block *ir.Block, status *ir.Value) *ir.Value {
	for op := block.First(); op != nil; {
		next := op.Next()
		switch {
		case op.Is(hlo.Guard):
			status = g.check(op, status)
		case !hasGuards(op.Walk()):
		case op.Is(hlo.While) && hasGuards(op.Regions()[0].Walk()):
			next = moveOutOfCondition(op)
		case op.Is(hlo.While):
			status = g.loop(op, status)
		case op.Is(hlo.If, hlo.Case):
			for _, region := range op.Regions() {
				g.yield(region, status)
			}
			status = op.AddResult(status.Type())
		default:
			diag.Throw(diag.At(op.Loc, "XLA cannot check values within the region of %s", op.Def.ShortName()))
		}
		op = next
	}
	return status
}

func (g *guards) check(guard *ir.Op, status *ir.Value) *ir.Value {
	g.failures = append(g.failures, guardFailure{guard.Loc, guard.Str("message")})
	b := before(guard)
	holds := b.Reduce(hlo.And, guard.In(0), dense.Iota(guard.In(0).Rank())...)
	status = b.Select(b.Or(holds, b.Ne(status, b.Like(status, 0))), status, b.Like(status, float64(len(g.failures))))
	guard.Erase()
	return status
}

func (g *guards) yield(region *ir.Block, status *ir.Value) {
	status = g.thread(region, status)
	region.Last().SetOperands(append(region.Returned(), status))
}

func (g *guards) loop(op *ir.Op, status *ir.Value) *ir.Value {
	condition, body := op.Regions()[0], op.Regions()[1]
	op.SetOperands(append(op.Operands(), status))
	b, seen := before(condition.Last()), condition.AddArg(status.Type())
	condition.Last().SetIn(0, b.And(condition.Returned()[0], b.Eq(seen, b.Like(seen, 0))))
	g.yield(body, body.AddArg(status.Type()))
	return op.AddResult(status.Type())
}

// moveOutOfCondition has the guards of a loop's condition, which can return no status, run before the loop
// and after each iteration. It returns the first op that it put before the loop.
func moveOutOfCondition(loop *ir.Op) *ir.Op {
	condition, body, previous := loop.Regions()[0], loop.Regions()[1], loop.Prev()
	ir.Before(loop).Inline(condition, loop.Operands(), ir.Mapping{})
	ir.Before(body.Last()).Inline(condition, body.Returned(), ir.Mapping{})
	for _, op := range slices.Collect(condition.Walk()) {
		if op.Is(hlo.Guard) {
			op.Erase()
		}
	}
	if previous == nil {
		return loop.Block().First()
	}
	return previous.Next()
}
