package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// node is an expression whose instructions are chosen, once for all the cells and terms that it is emitted for.
type node struct {
	*plan.Expr
	emit emitter // Or nil for a load, a literal or the reduction's outcome.
	args []*node
	bits uint64 // Of a literal.

	value value
	epoch int // The generator's, when value was emitted.
}

// chooseInstructions makes the nodes of the stores and the reduction.
func (g *generator) chooseInstructions() {
	exprs := g.Exprs()
	nodes, room := make(map[*plan.Expr]*node, len(exprs)), make([]node, len(exprs))
	for i, e := range exprs {
		n := &room[i]
		n.Expr = e
		var args []*plan.Expr
		if e.Kind == plan.Literal {
			n.bits = wideBits(e.Value)
		} else if e.Kind == plan.Apply && e != g.biased {
			n.emit, args = instructionsFor(e)
		}
		n.args = dense.Map(args, func(arg *plan.Expr) *node { return nodes[arg] })
		nodes[e] = n
	}
	g.stored = nodes[g.Store.Value]
	if g.Term != nil {
		g.term = nodes[g.Term]
		g.combiner = emitterFor(combination(g.Nest))
		g.identity = wideBits(plan.Identity(g.Combine, g.Term.Type))
	}
}

// instructionsFor returns the operator for an expression, which may cover some of its parts too, and what that takes.
func instructionsFor(e *plan.Expr) (emitter, []*plan.Expr) {
	switch {
	case e.InRange && e.Args[0].Op == stablehlo.RoundEven && e.Type != tensor.Float32 && e.Type != tensor.Uint32:
		roundToInt := func(b *vec.Builder, x operands, _ int) vec.V { return b.Unary(vec.OpRoundToInt, x[0]) }
		return inOneLane(roundToInt), e.Args[0].Args
	case continuesPolynomial(e):
		mulAdd := func(b *vec.Builder, x operands, _ int) vec.V { return b.MulAdd(x[0], x[1], x[2]) }
		return inOneLane(mulAdd), append(slices.Clip(e.Args[0].Args), e.Args[1])
	}
	return emitterFor(e), e.Args
}

// continuesPolynomial reports whether e is a later step of Horner's rule, whose product need not be rounded.
// Elsewhere models rely on that rounding, as when a·b - a·b must be 0.
func continuesPolynomial(e *plan.Expr) bool {
	if e.Type != tensor.Float32 || !isHornerStep(e) {
		return false
	}
	follows := func(sum, x *plan.Expr) bool { return isHornerStep(sum) && slices.Contains(sum.Args[0].Args, x) }
	factors := e.Args[0].Args
	return follows(factors[0], factors[1]) || follows(factors[1], factors[0])
}

func isHornerStep(e *plan.Expr) bool {
	return e.Op == stablehlo.Add && e.Args[0].Op == stablehlo.Mul && e.Args[1].Kind == plan.Literal
}
