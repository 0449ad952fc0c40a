package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/backend/plan"
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// node is an expression whose instructions are chosen, once for all the cells and terms that it is emitted for.
type node struct {
	*plan.Expr
	emit operator // Or nil for a load, a literal or the reduction's outcome.
	args []*node
	bits uint32 // Of a literal.

	value vec.V
	turn  int // The generator's, when value was emitted.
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
			n.bits = laneBits(e.Value)
		} else if e.Kind == plan.Apply && e != g.biased {
			n.emit, args = instructionsFor(e)
		}
		n.args = dense.Map(args, func(arg *plan.Expr) *node { return nodes[arg] })
		nodes[e] = n
	}
	for _, store := range g.Stores {
		g.stored = append(g.stored, nodes[store.Value])
	}
	if g.Term != nil {
		g.term, g.combiner, g.identity = nodes[g.Term], operatorFor(combination(g.Nest)), laneBits(plan.Identity(g.Combine, g.Term.Type))
	}
}

// instructionsFor returns the operator for an expression, which may cover some of its parts too, and what that takes.
func instructionsFor(e *plan.Expr) (operator, []*plan.Expr) {
	switch product, addend := contracted(e); {
	case e.InRange && e.Args[0].Op == stablehlo.RoundEven && e.Type != tensor.Float32:
		return func(b *vec.Builder, x operands, _ int) vec.V { return b.Unary(vec.OpRoundToInt, x[0]) }, e.Args[0].Args
	case product != nil && e.Op == stablehlo.Add:
		return func(b *vec.Builder, x operands, _ int) vec.V { return b.MulAdd(x[0], x[1], x[2]) }, append(slices.Clip(product.Args), addend)
	case product != nil:
		return func(b *vec.Builder, x operands, _ int) vec.V { return b.MulSub(x[0], x[1], x[2]) }, append(slices.Clip(product.Args), addend)
	}
	return operatorFor(e), e.Args
}

// contracted returns the parts of a sum or a difference whose product need not be rounded: where the plan
// says so, and in polynomials. Elsewhere models rely on that rounding, as when a·b - a·b must be 0.
func contracted(e *plan.Expr) (product, addend *plan.Expr) {
	isHornerStep := func(e *plan.Expr) bool {
		return e.Op == stablehlo.Add && e.Args[0].Op == stablehlo.Mul && e.Args[1].Kind == plan.Literal
	}
	switch {
	case e.Type != tensor.Float32:
	case e.Contracts && e.Args[1].Op == stablehlo.Mul:
		return e.Args[1], e.Args[0]
	case e.Contracts && e.Op == stablehlo.Add && e.Args[0].Op == stablehlo.Mul:
		return e.Args[0], e.Args[1]
	case isHornerStep(e):
		if x, sum := e.Args[0].Args[0], e.Args[0].Args[1]; isHornerStep(sum) && slices.Contains(sum.Args[0].Args, x) || isHornerStep(x) && slices.Contains(x.Args[0].Args, sum) {
			return e.Args[0], e.Args[1]
		}
	}
	return nil, nil
}
