package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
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
}

func apply(op *ir.Def, args ...*Expr) *Expr {
	return &Expr{Kind: Apply, Type: args[len(args)-1].Type, Op: op, Args: args}
}

func literal(dtype tensor.DType, value float64) *Expr {
	return &Expr{Kind: Literal, Type: dtype, Value: dense.FromNumbers(dtype, []float64{value})}
}

// Order returns every part of some expressions once, each after its arguments.
func Order(roots ...*Expr) []*Expr {
	var order exprIndex
	for _, root := range roots {
		order.visit(root)
	}
	return order.list
}

// exprIndex numbers expressions. Most nests have so few that a search beats a map.
type exprIndex struct {
	list    []*Expr
	numbers map[*Expr]int // Once there are many.
}

// find returns an expression's number, or -1.
func (x *exprIndex) find(e *Expr) int {
	if x.numbers == nil {
		return slices.Index(x.list, e)
	}
	if number, ok := x.numbers[e]; ok {
		return number
	}
	return -1
}

func (x *exprIndex) add(e *Expr) {
	const typical, many = 16, 96
	switch {
	case x.list == nil:
		x.list = make([]*Expr, 0, typical)
	case len(x.list) == many:
		x.numbers = make(map[*Expr]int, 4*many)
		for number, e := range x.list {
			x.numbers[e] = number
		}
	}
	if x.numbers != nil {
		x.numbers[e] = len(x.list)
	}
	x.list = append(x.list, e)
}

func (x *exprIndex) visit(e *Expr) {
	if e != nil && x.find(e) < 0 {
		for _, arg := range e.Args {
			x.visit(arg)
		}
		x.add(e)
	}
}

var functions = []*ir.Def{
	stablehlo.Exp, stablehlo.Expm1, stablehlo.Log, stablehlo.Log1p, stablehlo.Logistic, stablehlo.Tanh,
	stablehlo.Pow, stablehlo.Rem, stablehlo.Atan2, stablehlo.Sin, stablehlo.Cos, stablehlo.Tan,
}

// Cost returns about how many vector instructions some expressions take.
func Cost(roots ...*Expr) int { return CostOfParts(Order(roots...)) }

// CostOfParts is Cost for what Order returned.
func CostOfParts(parts []*Expr) (cost int) {
	const functionCost, wideCost = 20, 6
	for _, e := range parts {
		each := 1
		if e.Type.Size() > 4 {
			each = wideCost
		}
		if slices.Contains(functions, e.Op) || e.Op == stablehlo.Div && isInteger(e.Type) {
			cost += each * functionCost
		} else if e.Kind == Apply || e.Kind == Load {
			cost += each
		}
	}
	return cost
}

// substitution rebuilds expressions with each load replaced by what load gives for its operand.
type substitution struct {
	load  func(*Expr) *Expr
	loads []*Expr // By operand.
	seen  exprIndex
	built []*Expr // By the number in seen.
}

func substituting(load func(*Expr) *Expr) *substitution { return &substitution{load: load} }

func (s *substitution) of(e *Expr) *Expr {
	switch {
	case e == nil || e.Kind == Literal || e.Kind == Reduced:
		return e
	case e.Kind == Load:
		if e.Operand >= len(s.loads) {
			s.loads = append(s.loads, make([]*Expr, e.Operand+maxOperands-len(s.loads))...)
		}
		if s.loads[e.Operand] == nil {
			s.loads[e.Operand] = s.load(e)
		}
		return s.loads[e.Operand]
	}
	if number := s.seen.find(e); number >= 0 {
		return s.built[number]
	}
	rebuilt := e.withArgs(s.of)
	s.seen.add(e)
	s.built = append(slices.Grow(s.built, cap(s.seen.list)-len(s.built)), rebuilt)
	return rebuilt
}

// withArgs returns e with what change gives for each argument: e itself, if they are the same.
func (e *Expr) withArgs(change func(*Expr) *Expr) *Expr {
	var args [3]*Expr
	for i, arg := range e.Args {
		args[i] = change(arg)
	}
	if slices.Equal(e.Args, args[:len(e.Args)]) {
		return e
	}
	changed := &struct {
		Expr
		args [3]*Expr
	}{*e, args}
	changed.Args = changed.args[:len(e.Args)]
	return &changed.Expr
}
