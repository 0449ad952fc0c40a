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

// class says how a nest runs.
type class int

const (
	generated       class = iota
	mostlyGenerated       // Its kernel may meet rare values that it leaves to the interpreter.
	interpreted
)

// maxBufferSize keeps every offset, and a step past the end, within the 32 bits that instructions hold.
const maxBufferSize = 1 << 29

// laneTypes are those whose values a lane holds. Narrow integers are widened there.
var laneTypes = []tensor.DType{
	tensor.Float32, tensor.Int32, tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16,
}

func classOf(n *plan.Nest) class {
	isHuge := func(v plan.View) bool { return v.Buffer.Size() > maxBufferSize }
	if slices.ContainsFunc(n.Operands, isHuge) || isHuge(n.Store.View) {
		return interpreted
	}
	result := generated
	for _, e := range n.Exprs() {
		switch {
		case !slices.Contains(laneTypes, e.Type):
			return interpreted
		case e.Kind == plan.Reduced && operatorFor(combination(n)) == nil:
			return interpreted
		case e.Kind == plan.Apply && operatorFor(e) == nil:
			return interpreted
		case e.Type == tensor.Float32 && partialFunctions[e.Op] != nil:
			result = mostlyGenerated
		}
	}
	return result
}

// combination returns the expression that takes one more term into a nest's reduction.
func combination(n *plan.Nest) *plan.Expr {
	sum := &plan.Expr{Kind: plan.Reduced, Type: n.Term.Type}
	return &plan.Expr{Kind: plan.Apply, Type: n.Term.Type, Op: n.Combine, Args: []*plan.Expr{sum, n.Term}}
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

func negated(emit operator) operator {
	return func(b *vec.Builder, x operands, lanes int) vec.V { return b.Not(emit(b, x, lanes)) }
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
	tensor.Int32: {
		stablehlo.Add: instruction(vec.OpIntAdd), stablehlo.Sub: instruction(vec.OpIntSub),
		stablehlo.Mul: instruction(vec.OpIntMul),
		stablehlo.Max: instruction(vec.OpIntMax), stablehlo.Min: instruction(vec.OpIntMin),
		stablehlo.And: bitAnd, stablehlo.Or: bitOr, stablehlo.Xor: bitXor, stablehlo.Not: unary((*vec.Builder).Not),
		stablehlo.Neg: unary(negateInts), stablehlo.Abs: unary(absInts),
	},
	tensor.Bool: {
		stablehlo.And: bitAnd, stablehlo.Mul: bitAnd, stablehlo.Min: bitAnd,
		stablehlo.Or: bitOr, stablehlo.Add: bitOr, stablehlo.Max: bitOr,
		stablehlo.Xor: bitXor, stablehlo.Not: unary((*vec.Builder).Not),
	},
}

var bitAnd, bitOr, bitXor = instruction(vec.OpAnd), instruction(vec.OpOr), instruction(vec.OpXor)

func reciprocalSqrt(b *vec.Builder, x vec.V) vec.V { return b.Div(b.Float(1), b.Unary(vec.OpSqrt, x)) }

func negateInts(b *vec.Builder, x vec.V) vec.V { return b.Binary(vec.OpIntSub, b.Int(0), x) }

func absInts(b *vec.Builder, x vec.V) vec.V { return b.Binary(vec.OpIntMax, x, negateInts(b, x)) }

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

var integerRelations = map[stablehlo.Direction]operator{
	stablehlo.EQ: instruction(vec.OpIntEqual), stablehlo.NE: negated(instruction(vec.OpIntEqual)),
	stablehlo.GT: instruction(vec.OpIntGreater), stablehlo.LE: negated(instruction(vec.OpIntGreater)),
	stablehlo.LT: swapped(instruction(vec.OpIntGreater)), stablehlo.GE: negated(swapped(instruction(vec.OpIntGreater))),
}

var bounding = map[*ir.Def]operator{
	stablehlo.Max: binary((*vec.Builder).AtLeast),
	stablehlo.Min: binary((*vec.Builder).AtMost),
}

// operatorFor returns nil if there is no vector code for an expression's op on its types.
func operatorFor(e *plan.Expr) operator {
	from := e.Args[len(e.Args)-1].Type
	switch {
	case e.Op == stablehlo.Select:
		return func(b *vec.Builder, x operands, _ int) vec.V { return b.Select(x[0], x[1], x[2]) }
	case e.Op == stablehlo.BitcastConvert, e.Op == stablehlo.Convert && from == e.Type:
		return identity
	case e.Op == stablehlo.Convert:
		return conversion(from, e.Type, e.InRange)
	case e.Op == stablehlo.Compare && from == tensor.Bool:
		return swapped(integerRelations[e.Direction]) // True is -1.
	case e.Op == stablehlo.Compare && from == tensor.Float32:
		return floatRelations[e.Direction]
	case e.Op == stablehlo.Compare:
		return integerRelations[e.Direction]
	case from == tensor.Float32 && partialFunctions[e.Op] != nil:
		return func(b *vec.Builder, x operands, lanes int) vec.V {
			result, hard := partialFunctions[e.Op](b, x)
			b.Flag(hard, lanes)
			return result
		}
	case from == tensor.Float32 && (e.Op == stablehlo.Max || e.Op == stablehlo.Min):
		if isNumber(e.Args[0]) {
			return bounding[e.Op]
		} else if isNumber(e.Args[1]) {
			return swapped(bounding[e.Op])
		}
	case isNarrow(from) && operators[tensor.Int32][e.Op] != nil:
		if wide := operators[tensor.Int32][e.Op]; e.Op != stablehlo.Max && e.Op != stablehlo.Min {
			return func(b *vec.Builder, x operands, lanes int) vec.V { return wrapped(b, wide(b, x, lanes), from) }
		}
		from = tensor.Int32
	}
	return operators[from][e.Op]
}

func isNumber(e *plan.Expr) bool {
	return e.Kind == plan.Literal && !math.IsNaN(float64(math.Float32frombits(laneBits(e.Value))))
}

// laneBits returns a scalar as a lane holds it.
func laneBits(value *tensor.Tensor) uint32 {
	switch data := value.Bytes(); value.DType() {
	case tensor.Bool:
		return -uint32(data[0])
	case tensor.Float32:
		return dense.View[uint32](data)[0]
	default:
		return uint32(dense.Ints(value)[0])
	}
}
