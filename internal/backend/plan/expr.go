package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Kind is a kind of expression.
type Kind uint8

// The kinds.
const (
	Load    Kind = iota // The element of the nest's operand number Expr.Operand.
	Literal             // Expr.Value.
	Reduced             // The outcome of the nest's reduction.
	Apply               // Expr.Op of Expr.Args.
)

// Expr computes one element. Expressions are immutable, and share their parts.
type Expr struct {
	Kind      Kind
	Type      tensor.DType
	Operand   int
	Value     *tensor.Tensor // A scalar.
	Op        *ir.Def        // An elementwise op of StableHLO.
	Direction stablehlo.Direction
	Args      []*Expr
	// InRange marks a conversion whose values need no wrapping, saturating or rounding, other than
	// that of a float to a whole number.
	InRange bool
	// Contracts marks a sum or a difference that need not round a product among its arguments.
	Contracts bool
}

func apply(op *ir.Def, args ...*Expr) *Expr {
	return &Expr{Kind: Apply, Type: args[len(args)-1].Type, Op: op, Args: args}
}

func contracting(op *ir.Def, x, y *Expr) *Expr {
	e := apply(op, x, y)
	e.Contracts = true
	return e
}

func literal(dtype tensor.DType, value float64) *Expr {
	return &Expr{Kind: Literal, Type: dtype, Value: dense.FromNumbers(dtype, []float64{value})}
}

// Order returns every part of some expressions once, each after its arguments.
func Order(roots ...*Expr) []*Expr {
	var order []*Expr
	seen := map[*Expr]bool{nil: true}
	var visit func(*Expr)
	visit = func(e *Expr) {
		if !seen[e] {
			seen[e] = true
			for _, arg := range e.Args {
				visit(arg)
			}
			order = append(order, e)
		}
	}
	for _, root := range roots {
		visit(root)
	}
	return order
}

var functions = []*ir.Def{
	stablehlo.Exp, stablehlo.Expm1, stablehlo.Log, stablehlo.Log1p, stablehlo.Logistic, stablehlo.Tanh,
	stablehlo.Pow, stablehlo.Rem, stablehlo.Atan2, stablehlo.Sin, stablehlo.Cos, stablehlo.Tan,
}

// Cost returns about how many vector instructions some expressions take.
func Cost(roots ...*Expr) (cost int) {
	const functionCost = 20
	for _, e := range Order(roots...) {
		if slices.Contains(functions, e.Op) {
			cost += functionCost
		} else if e.Kind == Apply || e.Kind == Load {
			cost++
		}
	}
	return cost
}

// substitution rebuilds expressions with each load replaced by what load gives for its operand.
type substitution struct {
	load  func(*Expr) *Expr
	loads map[int]*Expr
	built map[*Expr]*Expr
}

func substituting(load func(*Expr) *Expr) *substitution {
	return &substitution{load, map[int]*Expr{}, map[*Expr]*Expr{}}
}

func (s *substitution) of(e *Expr) *Expr {
	switch {
	case e == nil || e.Kind == Literal || e.Kind == Reduced:
		return e
	case e.Kind == Load:
		if s.loads[e.Operand] == nil {
			s.loads[e.Operand] = s.load(e)
		}
		return s.loads[e.Operand]
	case s.built[e] == nil:
		rebuilt := *e
		rebuilt.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			rebuilt.Args[i] = s.of(arg)
		}
		s.built[e] = &rebuilt
	}
	return s.built[e]
}
