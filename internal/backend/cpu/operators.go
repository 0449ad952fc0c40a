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

// class is how a nest runs.
type class int

const (
	generated       class = iota
	mostlyGenerated       // Its kernel may meet rare values that it leaves to the interpreter.
	interpreted
)

// laneTypes are those whose values a lane holds, or two. Narrower types are widened there.
var laneTypes = []tensor.DType{
	tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Bool,
	tensor.Int32, tensor.Uint32, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int64, tensor.Uint64,
}

func classOf(n *plan.Nest) class {
	result := generated
	for _, e := range n.Exprs() {
		switch {
		case !slices.Contains(laneTypes, e.Type):
			return interpreted
		case e.Kind == plan.Reduced && emitterFor(combination(n)) == nil:
			return interpreted
		case e.Kind == plan.Apply && emitterFor(e) == nil:
			return interpreted
		case e.Kind == plan.Apply && mayFlag(e):
			result = mostlyGenerated
		}
	}
	return result
}

// mayFlag reports whether an op's code leaves some operands to the interpreter.
func mayFlag(e *plan.Expr) bool {
	if isFloat(e.Type) {
		return partialFunctions[e.Op] != nil
	}
	if !divides(e) {
		return false
	}
	divisor, _ := constantDivisor(e)
	return divisor == 0
}

// combination returns the expression that takes one more term into a nest's reduction. Floats of 16 bits are
// rounded only at the end.
func combination(n *plan.Nest) *plan.Expr {
	sum := &plan.Expr{Kind: plan.Reduced, Type: n.Term.Type}
	if isHalf(sum.Type) {
		sum.Type = tensor.Float32
	}
	return &plan.Expr{Kind: plan.Apply, Type: sum.Type, Op: n.Combine, Args: []*plan.Expr{sum, sum}}
}

// operands holds the vectors that an op takes.
type operands [3]vec.V

// operator emits an expression's op on vectors, of which only the first lanes matter. Booleans are masks.
type operator func(b *vec.Builder, x operands, lanes int) vec.V

func unary(emit func(*vec.Builder, vec.V) vec.V) operator {
	return func(b *vec.Builder, x operands, _ int) vec.V { return emit(b, x[0]) }
}

func binary(emit func(*vec.Builder, vec.V, vec.V) vec.V) operator {
	return func(b *vec.Builder, x operands, _ int) vec.V { return emit(b, x[0], x[1]) }
}

func instruction(op vec.Op) operator {
	return binary(func(b *vec.Builder, x, y vec.V) vec.V { return b.Binary(op, x, y) })
}

func swapped(emit operator) operator {
	return func(b *vec.Builder, x operands, lanes int) vec.V { return emit(b, operands{x[1], x[0]}, lanes) }
}

func rounding(r vec.Rounding) operator {
	return unary(func(b *vec.Builder, x vec.V) vec.V { return b.Round(x, r) })
}

func comparing(predicate vec.Predicate) operator {
	return binary(func(b *vec.Builder, x, y vec.V) vec.V { return b.Compare(x, predicate, y) })
}

var identity = unary(func(_ *vec.Builder, x vec.V) vec.V { return x })

var operators = map[tensor.DType]map[*ir.Def]operator{
	tensor.Float32: {
		stablehlo.Add: instruction(vec.OpAdd), stablehlo.Sub: instruction(vec.OpSub),
		stablehlo.Mul: instruction(vec.OpMul), stablehlo.Div: instruction(vec.OpDiv),
		stablehlo.Max: binary((*vec.Builder).Max), stablehlo.Min: binary((*vec.Builder).Min),
		stablehlo.Abs: unary((*vec.Builder).Abs), stablehlo.Neg: unary((*vec.Builder).Neg),
		stablehlo.Sign: unary((*vec.Builder).Sign), stablehlo.IsFinite: unary((*vec.Builder).IsFinite),
		stablehlo.Ceil: rounding(vec.Up), stablehlo.Floor: rounding(vec.Down),
		stablehlo.RoundEven: rounding(vec.ToEven), stablehlo.RoundAway: unary((*vec.Builder).RoundAway),
		stablehlo.Exp: unary((*vec.Builder).Exp), stablehlo.Expm1: unary((*vec.Builder).Expm1),
		stablehlo.Log: unary((*vec.Builder).Log), stablehlo.Log1p: unary((*vec.Builder).Log1p),
		stablehlo.Logistic: unary((*vec.Builder).Logistic), stablehlo.Tanh: unary((*vec.Builder).Tanh),
		stablehlo.Sqrt:  unary(func(b *vec.Builder, x vec.V) vec.V { return b.Unary(vec.OpSqrt, x) }),
		stablehlo.Rsqrt: unary(reciprocalSqrt),
	},
	tensor.Bool: {
		stablehlo.And: bitAnd, stablehlo.Mul: bitAnd, stablehlo.Min: bitAnd,
		stablehlo.Or: bitOr, stablehlo.Add: bitOr, stablehlo.Max: bitOr,
		stablehlo.Xor: bitXor, stablehlo.Not: unary((*vec.Builder).Not),
	},
}

var bitAnd, bitOr, bitXor = instruction(vec.OpAnd), instruction(vec.OpOr), instruction(vec.OpXor)

func reciprocalSqrt(b *vec.Builder, x vec.V) vec.V { return b.Div(b.Float(1), b.Unary(vec.OpSqrt, x)) }

// partialFunctions are the functions of floats that leave some lanes to the interpreter.
var partialFunctions = map[*ir.Def]func(b *vec.Builder, x operands) (result, hard vec.V){
	stablehlo.Pow:   func(b *vec.Builder, x operands) (vec.V, vec.V) { return b.Pow(x[0], x[1]) },
	stablehlo.Rem:   func(b *vec.Builder, x operands) (vec.V, vec.V) { return b.Remainder(x[0], x[1]) },
	stablehlo.Atan2: func(b *vec.Builder, x operands) (vec.V, vec.V) { return b.Atan2(x[0], x[1]) },
	stablehlo.Sin:   trigonometric(func(_ *vec.Builder, sin, _ vec.V) vec.V { return sin }),
	stablehlo.Cos:   trigonometric(func(_ *vec.Builder, _, cos vec.V) vec.V { return cos }),
	stablehlo.Tan:   trigonometric((*vec.Builder).Div),
}

func trigonometric(pick func(b *vec.Builder, sin, cos vec.V) vec.V) func(*vec.Builder, operands) (vec.V, vec.V) {
	return func(b *vec.Builder, x operands) (vec.V, vec.V) {
		sin, cos, hard := b.SinCos(x[0])
		return pick(b, sin, cos), hard
	}
}

var floatRelations = map[stablehlo.Direction]operator{
	stablehlo.EQ: comparing(vec.Equal), stablehlo.NE: comparing(vec.NotEqual),
	stablehlo.LT: comparing(vec.Less), stablehlo.GT: swapped(comparing(vec.Less)),
	stablehlo.LE: comparing(vec.LessEqual), stablehlo.GE: swapped(comparing(vec.LessEqual)),
}

var bounding = map[*ir.Def]operator{
	stablehlo.Max: binary((*vec.Builder).AtLeast),
	stablehlo.Min: binary((*vec.Builder).AtMost),
}

// operatorFor is emitterFor on types that fit a lane.
func operatorFor(e *plan.Expr) operator {
	from := e.Args[len(e.Args)-1].Type
	switch {
	case e.Op == stablehlo.Select && isLiteral(e.Args[2], 0):
		return bitAnd
	case e.Op == stablehlo.Select:
		return func(b *vec.Builder, x operands, _ int) vec.V { return b.Select(x[0], x[1], x[2]) }
	case e.Op == stablehlo.BitcastConvert, e.Op == stablehlo.Convert && from == e.Type:
		return identity
	case e.Op == stablehlo.Convert:
		return conversion(from, e.Type, e.InRange)
	case e.Op == stablehlo.Compare && from == tensor.Bool:
		return swapped(integerRelation(e.Direction, from)) // True is -1.
	case e.Op == stablehlo.Compare && isFloat(from):
		return floatRelations[e.Direction]
	case e.Op == stablehlo.Compare:
		return integerRelation(e.Direction, from)
	case from == tensor.Bool:
		return operators[from][e.Op]
	case !isFloat(from):
		return integerOperator(e)
	}
	emit := floatOperator(e)
	if emit == nil || !isHalf(e.Type) || slices.Contains(exactInAnyFloat, e.Op) {
		return emit
	}
	return func(b *vec.Builder, x operands, lanes int) vec.V { return rounded(b, emit(b, x, lanes), e.Type) }
}

// exactInAnyFloat lists the ops whose results a float holds if it holds their operands.
var exactInAnyFloat = []*ir.Def{
	stablehlo.Max, stablehlo.Min, stablehlo.Abs, stablehlo.Neg, stablehlo.Sign,
	stablehlo.Ceil, stablehlo.Floor, stablehlo.RoundEven, stablehlo.RoundAway,
}

func floatOperator(e *plan.Expr) operator {
	if partial := partialFunctions[e.Op]; partial != nil {
		return func(b *vec.Builder, x operands, lanes int) vec.V {
			result, hard := partial(b, x)
			b.Flag(hard, lanes)
			return result
		}
	}
	switch bound := bounding[e.Op]; {
	case bound != nil && isNumber(e.Args[0]):
		return bound
	case bound != nil && isNumber(e.Args[1]):
		return swapped(bound)
	}
	return operators[tensor.Float32][e.Op]
}

func isNumber(e *plan.Expr) bool {
	return e.Kind == plan.Literal && !math.IsNaN(dense.Numbers[float64](e.Value)[0])
}

// isLiteral reports whether an expression is a float32 with the bits of a number.
func isLiteral(e *plan.Expr, number float32) bool {
	return e.Kind == plan.Literal && e.Type == tensor.Float32 && wideBits(e.Value) == uint64(math.Float32bits(number))
}

// wideBits returns a scalar as a lane holds it, or two.
func wideBits(value *tensor.Tensor) uint64 {
	switch data := value.Bytes(); value.DType() {
	case tensor.Bool:
		return -uint64(data[0])
	case tensor.Float32:
		return uint64(dense.View[uint32](data)[0])
	case tensor.Float16, tensor.BFloat16:
		return uint64(math.Float32bits(dense.Numbers[float32](value)[0]))
	}
	return uint64(dense.Numbers[int64](value)[0])
}
