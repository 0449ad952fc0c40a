package cpu

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// node is an expression whose instructions are chosen, once for all the cells and terms that it is emitted for.
type node struct {
	*plan.Expr
	emit emitter // Or nil for a load, a literal or the reduction's outcome.
	args []*node
	bits uint64 // Of a literal.
	// deepestFirst orders the arguments, so that the short ones hold no register while the long ones are computed.
	deepestFirst [3]int
	depth        int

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
			n.emit, args = instructionsFor(e, g.Machine)
		}
		n.args = dense.Map(args, func(arg *plan.Expr) *node { return nodes[arg] })
		n.deepestFirst = [...]int{0, 1, 2}
		slices.SortStableFunc(n.deepestFirst[:len(args)], func(i, j int) int { return n.args[j].depth - n.args[i].depth })
		if len(args) > 0 {
			n.depth = 1 + n.args[n.deepestFirst[0]].depth
		}
		nodes[e] = n
	}
	stored, format := g.Store.Value, g.views[len(g.Operands)].format
	if unclamped, saturated := saturation(stored); unclamped != nil && g.Masked && g.storesWholeRuns() {
		stored, format = unclamped, saturated
	}
	g.stored, g.storeFormat = nodes[stored], format
	if g.Term != nil {
		g.term = nodes[g.Term]
		g.combiner = emitterFor(combination(g.Nest))
		g.identity = wideBits(plan.Identity(g.Combine, g.Term.Type))
	}
}

// saturation returns the int32 that an expression clamps to a byte, and the format of a store that does the same.
func saturation(e *plan.Expr) (*plan.Expr, vec.Format) {
	limited := func(e *plan.Expr, op *ir.Def, limit int32) bool {
		isClamp := e.Op == op && e.Type == tensor.Int32 && e.Args[1].Kind == plan.Literal
		return isClamp && int32(wideBits(e.Args[1].Value)) == limit
	}
	if e.Op != stablehlo.Convert || !e.InRange {
		return nil, 0
	}
	switch x := e.Args[0]; {
	case e.Type == tensor.Uint8 && limited(x, stablehlo.Min, math.MaxUint8): // Being in range, it is not negative.
		return x.Args[0], vec.SaturatedUnsigned
	case e.Type == tensor.Int8 && limited(x, stablehlo.Min, math.MaxInt8) && limited(x.Args[0], stablehlo.Max, math.MinInt8):
		return x.Args[0].Args[0], vec.SaturatedSigned
	}
	return nil, 0
}

// storesWholeRuns reports whether every cell is stored by one instruction.
func (s *schedule) storesWholeRuns() bool {
	out := s.views[len(s.Operands)]
	return s.style != across && out.lane == out.size && s.columns%s.Lanes != 1
}

// instructionsFor returns the operator for an expression, which may cover some of its parts too, and what that takes.
func instructionsFor(e *plan.Expr, m vec.Machine) (emitter, []*plan.Expr) {
	if m.Masked {
		if emit, x := gelu(e); emit != nil {
			return inOneLane(emit), []*plan.Expr{x}
		}
	}
	switch {
	case e.InRange && e.Args[0].Op == stablehlo.RoundEven && e.Type != tensor.Float32 && e.Type != tensor.Uint32:
		roundToInt := func(b *vec.Builder, x operands, _ int) vec.V { return b.Unary(vec.OpRoundToInt, x[0]) }
		return inOneLane(roundToInt), e.Args[0].Args
	case e.Op == stablehlo.Mul && e.Type == tensor.Float32:
		if emit, x := fusedProduct(e.Args[0], e.Args[1]); emit != nil {
			return inOneLane(emit), []*plan.Expr{x}
		}
		if gate := slices.IndexFunc(e.Args, isHardSigmoid); gate >= 0 {
			timesSixth := func(b *vec.Builder, x, y vec.V) vec.V { return b.Mul(x, b.Mul(y, b.Float(1.0/6))) }
			return inOneLane(binary(timesSixth)), []*plan.Expr{e.Args[1-gate], e.Args[gate].Args[0]}
		}
	case continuesPolynomial(e):
		mulAdd := func(b *vec.Builder, x operands, _ int) vec.V { return b.MulAdd(x[0], x[1], x[2]) }
		return inOneLane(mulAdd), append(slices.Clip(e.Args[0].Args), e.Args[1])
	}
	return emitterFor(e), e.Args
}

// fusedProduct returns the function of one value that a product spells, if that has shorter code than its parts.
func fusedProduct(a, b *plan.Expr) (operator, *plan.Expr) {
	if a.Op == stablehlo.Logistic && isSame(a.Args[0], b) {
		a, b = b, a
	}
	switch {
	case b.Op == stablehlo.Logistic && isSame(b.Args[0], a):
		return unary(func(b *vec.Builder, x vec.V) vec.V { return b.TimesLogistic(x, x) }), a
	case a.Op == stablehlo.Sign && b.Op == stablehlo.Floor && b.Args[0].Op == stablehlo.Add:
		x, size, addend := a.Args[0], b.Args[0].Args[0], b.Args[0].Args[1]
		if size.Op == stablehlo.Abs && isSame(size.Args[0], x) && isLiteral(addend, 0.5) {
			return unary(func(b *vec.Builder, x vec.V) vec.V { return b.TruncateBeyond(x, 0.5) }), x
		}
	}
	return nil, nil
}

// isSame is true of two loads of one operand too, which fusion does not merge.
func isSame(a, b *plan.Expr) bool {
	return a == b || a.Kind == plan.Load && b.Kind == plan.Load && a.Operand == b.Operand
}

// isHardSigmoid reports whether e is a sixth of what is at most 6. As a gate it needs no division, since 6 still gives 1.
func isHardSigmoid(e *plan.Expr) bool {
	return e.Op == stablehlo.Div && isLiteral(e.Args[1], 6) && e.Args[0].Op == stablehlo.Min && isLiteral(e.Args[0].Args[1], 6)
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
