package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Elementwise ops of one operand.
var (
	Abs       = realValued("abs", signed|floats|complexes, "The magnitude.")
	Cbrt      = unary("cbrt", inexact, "The cube root.")
	Ceil      = unary("ceil", floats, "Rounds up.")
	Clz       = unary("count_leading_zeros", integers, "The number of zero bits above the highest one.")
	Cos       = unary("cosine", inexact, "The cosine.")
	Exp       = unary("exponential", inexact, "e to the power x.")
	Expm1     = unary("exponential_minus_one", inexact, "exp(x)-1, accurate near zero.")
	Floor     = unary("floor", floats, "Rounds down.")
	Imag      = realValued("imag", inexact, "The imaginary part.")
	Log       = unary("log", inexact, "The natural logarithm.")
	Log1p     = unary("log_plus_one", inexact, "ln(1+x), accurate near zero.")
	Logistic  = unary("logistic", inexact, "1/(1+exp(-x)).")
	Neg       = unary("negate", numbers, "-x.")
	Not       = unary("not", bits, "Flips every bit.")
	Popcnt    = unary("popcnt", integers, "The number of bits that are one.")
	Real      = realValued("real", inexact, "The real part.")
	RoundAway = unary("round_nearest_afz", floats, "Rounds to the nearest integer, ties away from zero.")
	RoundEven = unary("round_nearest_even", floats, "Rounds to the nearest integer, ties to even.")
	Rsqrt     = unary("rsqrt", inexact, "1/sqrt(x).")
	Sign      = unary("sign", signed|inexact, "x/|x|; zeros and NaN stay as they are.")
	Sin       = unary("sine", inexact, "The sine.")
	Sqrt      = unary("sqrt", inexact, "The square root.")
	Tan       = unary("tan", inexact, "The tangent.")
	Tanh      = unary("tanh", inexact, "The hyperbolic tangent.")
)

// Elementwise ops of two operands, which have the same type: StableHLO does not broadcast.
var (
	Add   = binary("add", anything, ir.Commutative, "x+y; for booleans, or.")
	And   = binary("and", bits, ir.Commutative, "Bitwise and.")
	Atan2 = binary("atan2", inexact, 0, "The angle of the point (rhs, lhs).")
	Div   = binary("divide", numbers, 0, "x/y. Integers round toward zero, and give -1 when y is 0.")
	Max   = binary("maximum", anything, ir.Commutative, "The greater; NaN if either is.")
	Min   = binary("minimum", anything, ir.Commutative, "The lesser; NaN if either is.")
	Mul   = binary("multiply", anything, ir.Commutative, "x*y; for booleans, and.")
	Or    = binary("or", bits, ir.Commutative, "Bitwise or.")
	Pow   = binary("power", numbers, 0, "x to the power y.")
	Rem   = binary("remainder", numbers, 0,
		"What divide leaves, with the sign of x. Integers give x when y is 0.")
	ShiftLeft            = binary("shift_left", integers, 0, "Shifts left; 0 if y is out of range.")
	ShiftRightArithmetic = binary("shift_right_arithmetic", integers, 0, "Shifts right, copying the top bit.")
	ShiftRightLogical    = binary("shift_right_logical", integers, 0, "Shifts right, filling with zeros.")
	Sub                  = binary("subtract", numbers, 0, "x-y.")
	Xor                  = binary("xor", bits, ir.Commutative, "Bitwise exclusive or.")
)

// Elementwise ops whose operands and result differ in type.
var (
	IsFinite = define(ir.Def{
		Name:   "is_finite",
		Doc:    "Whether x is neither infinite nor NaN.",
		Ports:  "x -> y: bool",
		Traits: ir.Elementwise,
		Infer:  elementwise(floats, (*ir.Type).Elem),
	})
	Complex = define(ir.Def{
		Name:   "complex",
		Doc:    "A complex number from its parts.",
		Ports:  "lhs: T, rhs: T -> result",
		Traits: ir.Elementwise,
		Infer:  elementwise(floats, ir.Complex),
	})
	Convert = define(ir.Def{
		Name:   "convert",
		Doc:    "The same value in another type. Floats become integers by truncation and saturation, NaN as 0.",
		Ports:  "operand -> result",
		Traits: ir.Elementwise,
		Infer:  elementwise(anything, (*ir.Type).Elem),
	})
	BitcastConvert = define(ir.Def{
		Name:  "bitcast_convert",
		Doc:   "The same bits in another type. A last axis holds the pieces of a wider element.",
		Ports: "operand -> result",
		Infer: ranked(inferBitcast),
	})
	Select = define(ir.Def{
		Name:   "select",
		Doc:    "on_true where pred holds, or else on_false. pred may be a scalar.",
		Ports:  "pred: bool, on_true: T, on_false: T -> result: T",
		Traits: ir.Elementwise,
		Infer:  ranked(inferWithScalars(1, 2)),
	})
	Clamp = define(ir.Def{
		Name:   "clamp",
		Doc:    "minimum(maximum(operand, min), max). The bounds may be scalars.",
		Ports:  "min: T, operand: T, max: T -> result: T",
		Traits: ir.Elementwise,
		Infer:  ranked(inferWithScalars(1)),
	})
)

// kinds is a set of kinds of element.
type kinds uint32

const (
	signed    kinds = 1 << ir.SignedKind
	floats    kinds = 1<<ir.FloatKind | 1<<ir.QuantKind
	complexes kinds = 1 << ir.ComplexKind
	integers        = signed | 1<<ir.UnsignedKind
	bits            = integers | 1<<ir.BoolKind
	inexact         = floats | complexes
	numbers         = integers | inexact
	anything        = bits | inexact
)

func unary(name string, takes kinds, doc string) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "operand: T -> result: T",
		Traits: ir.Elementwise,
		Infer:  elementwise(takes, (*ir.Type).Elem),
	})
}

func realValued(name string, takes kinds, doc string) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "operand -> result",
		Traits: ir.Elementwise,
		Infer:  elementwise(takes, (*ir.Type).Real),
	})
}

func binary(name string, takes kinds, traits ir.Trait, doc string) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "lhs: T, rhs: T -> result: T",
		Traits: ir.Elementwise | traits,
		Infer:  elementwise(takes, (*ir.Type).Elem),
	})
}

func elementwise(takes kinds, gives func(elem *ir.Type) *ir.Type) func(*ir.Inference) {
	return ranked(func(c *ir.Inference) {
		elem := c.Op.In(0).Elem()
		if takes&(1<<elem.Kind()) == 0 {
			diag.Throwf("%s is not defined on %s", c.Op.Def.ShortName(), elem.Describe())
		}
		setResult(c, 0, gives(elem), commonShape(c.Op.Operands()))
	})
}

// inferWithScalars is the rule of ops whose operands, apart from the full ones, may be scalars.
func inferWithScalars(full ...int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		var shaped []*ir.Value
		for i, operand := range c.Op.Operands() {
			if operand.Rank() > 0 || slices.Contains(full, i) {
				shaped = append(shaped, operand)
			}
		}
		c.Set(0, commonShape(shaped)...)
	}
}

func inferBitcast(c *ir.Inference) {
	from, to := c.Op.In(0).Type(), c.Op.Out(0).Type()
	shape := c.Op.In(0).Shape()
	switch {
	case from.Width() > to.Width():
		shape = append(shape, from.Width()/to.Width())
	case from.Width() < to.Width():
		ir.SameSize(c.Op.In(0).Dim(-1), to.Width()/from.Width())
		shape = shape[:len(shape)-1]
	}
	c.Set(0, shape...)
}

// Unary adds an elementwise op of one operand.
func (b Builder) Unary(def *ir.Def, x *ir.Value) *ir.Value { return b.Make(def, nil, x) }

// Binary adds an elementwise op of two operands, after broadcasting them as NumPy would.
func (b Builder) Binary(def *ir.Def, x, y *ir.Value) *ir.Value {
	return b.Make(def, nil, b.BroadcastAll(x, y)...)
}

// Select adds a select, after broadcasting its operands as NumPy would.
func (b Builder) Select(pred, onTrue, onFalse *ir.Value) *ir.Value {
	return b.Make(Select, nil, b.BroadcastAll(pred, onTrue, onFalse)...)
}

// Clamp adds a clamp, after broadcasting its operands as NumPy would.
func (b Builder) Clamp(low, x, high *ir.Value) *ir.Value {
	return b.Make(Clamp, nil, b.BroadcastAll(low, x, high)...)
}

// Convert gives x other elements of the same value.
func (b Builder) Convert(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(Convert, x.Type().WithElem(elem), nil, x)
}

// Bitcast gives x other elements with the same bits.
func (b Builder) Bitcast(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(BitcastConvert, ir.Unranked(elem), nil, x)
}

// Shorthands for Unary and Binary.

func (b Builder) Abs(x *ir.Value) *ir.Value       { return b.Unary(Abs, x) }
func (b Builder) Ceil(x *ir.Value) *ir.Value      { return b.Unary(Ceil, x) }
func (b Builder) Cos(x *ir.Value) *ir.Value       { return b.Unary(Cos, x) }
func (b Builder) Exp(x *ir.Value) *ir.Value       { return b.Unary(Exp, x) }
func (b Builder) Expm1(x *ir.Value) *ir.Value     { return b.Unary(Expm1, x) }
func (b Builder) Floor(x *ir.Value) *ir.Value     { return b.Unary(Floor, x) }
func (b Builder) Imag(x *ir.Value) *ir.Value      { return b.Unary(Imag, x) }
func (b Builder) Log(x *ir.Value) *ir.Value       { return b.Unary(Log, x) }
func (b Builder) Log1p(x *ir.Value) *ir.Value     { return b.Unary(Log1p, x) }
func (b Builder) Logistic(x *ir.Value) *ir.Value  { return b.Unary(Logistic, x) }
func (b Builder) Neg(x *ir.Value) *ir.Value       { return b.Unary(Neg, x) }
func (b Builder) Not(x *ir.Value) *ir.Value       { return b.Unary(Not, x) }
func (b Builder) Real(x *ir.Value) *ir.Value      { return b.Unary(Real, x) }
func (b Builder) RoundAway(x *ir.Value) *ir.Value { return b.Unary(RoundAway, x) }
func (b Builder) RoundEven(x *ir.Value) *ir.Value { return b.Unary(RoundEven, x) }
func (b Builder) Rsqrt(x *ir.Value) *ir.Value     { return b.Unary(Rsqrt, x) }
func (b Builder) Sign(x *ir.Value) *ir.Value      { return b.Unary(Sign, x) }
func (b Builder) Sin(x *ir.Value) *ir.Value       { return b.Unary(Sin, x) }
func (b Builder) Sqrt(x *ir.Value) *ir.Value      { return b.Unary(Sqrt, x) }
func (b Builder) Tanh(x *ir.Value) *ir.Value      { return b.Unary(Tanh, x) }
func (b Builder) IsFinite(x *ir.Value) *ir.Value  { return b.Unary(IsFinite, x) }

func (b Builder) Add(x, y *ir.Value) *ir.Value     { return b.Binary(Add, x, y) }
func (b Builder) And(x, y *ir.Value) *ir.Value     { return b.Binary(And, x, y) }
func (b Builder) Atan2(x, y *ir.Value) *ir.Value   { return b.Binary(Atan2, x, y) }
func (b Builder) Div(x, y *ir.Value) *ir.Value     { return b.Binary(Div, x, y) }
func (b Builder) Max(x, y *ir.Value) *ir.Value     { return b.Binary(Max, x, y) }
func (b Builder) Min(x, y *ir.Value) *ir.Value     { return b.Binary(Min, x, y) }
func (b Builder) Mul(x, y *ir.Value) *ir.Value     { return b.Binary(Mul, x, y) }
func (b Builder) Or(x, y *ir.Value) *ir.Value      { return b.Binary(Or, x, y) }
func (b Builder) Pow(x, y *ir.Value) *ir.Value     { return b.Binary(Pow, x, y) }
func (b Builder) Rem(x, y *ir.Value) *ir.Value     { return b.Binary(Rem, x, y) }
func (b Builder) Sub(x, y *ir.Value) *ir.Value     { return b.Binary(Sub, x, y) }
func (b Builder) Xor(x, y *ir.Value) *ir.Value     { return b.Binary(Xor, x, y) }
func (b Builder) Complex(x, y *ir.Value) *ir.Value { return b.Binary(Complex, x, y) }
