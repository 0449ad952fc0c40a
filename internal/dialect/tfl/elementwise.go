package tfl

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Functions of one element.
var (
	Abs        = unary("abs", 101, options(78), "f32 i32:5")
	Ceil       = unary("ceil", 104, none, "f32")
	Cos        = unary("cos", 108, options(84), "f32")
	Elu        = unary("elu", 111, none, "f32")
	Exp        = unary("exp", 47, options(33), "f32")
	Floor      = unary("floor", 8, none, "f32")
	Gelu       = unary("gelu", 150, options(116, flag("approximate")), "f32")
	HardSwish  = unary("hard_swish", 117, options(91), "f32")
	LeakyRelu  = unary("leaky_relu", 98, options(75, float("alpha")), "f32")
	Log        = unary("log", 73, none, "f32")
	LogicalNot = unary("logical_not", 87, options(63), "i1")
	Logistic   = unary("logistic", 14, none, "f32")
	Neg        = unary("neg", 59, options(42), "f32 i32 i64")
	Relu       = unary("relu", 19, none, "f32")
	Relu0To1   = unary("relu_0_to_1", 152, none, "f32")
	Relu6      = unary("relu6", 21, none, "f32")
	ReluN1To1  = unary("relu_n1_to_1", 20, none, "f32")
	Round      = unary("round", 116, none, "f32")
	Rsqrt      = unary("rsqrt", 76, none, "f32")
	Sign       = unary("sign", 158, options(123), "f32 f64 i32:2")
	Sin        = unary("sin", 66, none, "f32")
	Sqrt       = unary("sqrt", 75, none, "f32")
	Square     = unary("square", 92, options(66), "f32")
	Tanh       = unary("tanh", 28, none, "f32")
	ZerosLike  = unary("zeros_like", 93, options(67), "f32 i32 i64")

	Real       = unary("real", 134, none, "c64 c128")
	Imag       = unary("imag", 133, none, "c64 c128")
	ComplexAbs = unary("complex_abs", 135, none, "c64 c128")
	Bucketize  = unary("bucketize", 147, options(115, Field{Attr: "boundaries", Kind: Float32s, Default: ir.List{}}),
		"f32 f64 i32 i64")
)

// Changes of type.
var (
	Cast = pure("cast", 53, "input -> output", options(37, Field{Kind: OperandElem}, resultElem), kernel{
		takes:   castable,
		version: func(op *ir.Op) int { return BuiltinOf(op).versionFor(op.Out(0), castable) },
	})
	Bitcast  = unary("bitcast", 159, options(124), "f16 f32 f64 i8 i16 i32 i64 ui8 ui16 ui32 ui64 c64")
	Quantize = pure("quantize", 114, "input -> output", options(89), kernel{
		takes: "f32 qui8 qi8 qi16 qi32",
		version: func(op *ir.Op) int {
			return max(BuiltinOf(op).versionFor(op.Out(0), "qui8 qi8 qi16:2 qi32:2"), since(3, perAxis(op.Out(0))))
		},
	})
	Dequantize = pure("dequantize", 6, "input -> output", options(38), kernel{
		takes:   "qui8 qi8:2 qi16:3 f16:3 qi4:6",
		version: func(op *ir.Op) int { return since(5, perAxis(op.In(0))) },
	})
	FakeQuant = pure("fake_quant", 80, "input -> output",
		options(58, float("min"), float("max"), integer("num_bits"), flag("narrow_range")), kernel{
			takes: "f32",
			check: func(op *ir.Op) {
				diag.Require(!op.Bool("narrow_range"), "TFLite's FAKE_QUANT has no narrow range")
			},
		})
	// Densify is the identity here, since the reader gives a sparse tensor all its elements.
	Densify = unary("densify", 124, options(99), "f32 f16 i8")
)

const castable = "f32 i64 i32 i16 ui8 i1 c64 ui32:2 i8:3 ui16:4 f64:5 f16:5 bf16:7"

// Functions of two or more elements.
var (
	Add = binary("add", 0, options(11, activation, powersOfTwo), "f32 i32 i64:4", 6)
	Mul = binary("mul", 18, options(21, activation), "f32 i32 i64:5 c64:6 ui32:7", 6)
	Sub = widened(binary("sub", 41, options(28, activation, powersOfTwo), "f32 i32 i64:4", 5), 3)
	Div = widened(binary("div", 42, options(29, activation), "f32 i32", 5), 2)

	Maximum           = widened(binary("maximum", 55, options(39), ordered+" ui8 i8:2 i16:4", 5), 3)
	Minimum           = widened(binary("minimum", 57, options(39), ordered+" ui8 i8:2 i16:4", 5), 3)
	Pow               = binary("pow", 78, options(56), "f32 i32", 4)
	FloorDiv          = binary("floor_div", 90, options(65), "i32 f32:2 i16:3 i8:3", 4)
	FloorMod          = binary("floor_mod", 95, options(72), ordered+" i16:2 i8:2", 4)
	SquaredDifference = binary("squared_difference", 99, options(76), "f32 i32", 4)
	Prelu             = binary("prelu", 54, none, "f32", 4)
	BitwiseXor        = binary("bitwise_xor", 160, options(125), narrowIntegers, 4)
	RightShift        = binary("right_shift", 161, options(126), narrowIntegers, 4)
	Atan2             = pure("atan2", 156, "y, x -> output", options(122), kernel{
		takes: "f32 f64",
		check: func(op *ir.Op) {
			diag.Require(op.In(0).Type() == op.In(1).Type(), "TFLite's ATAN2 does not broadcast")
		},
	})

	Equal        = binary("equal", 71, options(53), ordered+" i1 string:3", 4)
	NotEqual     = binary("not_equal", 72, options(54), ordered+" i1 string:3", 4)
	Less         = binary("less", 58, options(41), ordered, 4)
	LessEqual    = binary("less_equal", 63, options(46), ordered, 4)
	Greater      = binary("greater", 61, options(44), ordered, 4)
	GreaterEqual = binary("greater_equal", 62, options(45), ordered, 4)
	LogicalAnd   = binary("logical_and", 86, options(62), "i1", 4)
	LogicalOr    = binary("logical_or", 84, options(60), "i1", 4)

	AddN   = pure("add_n", 106, "inputs... -> sum", options(82), kernel{takes: "f32 i32", check: several})
	Select = pure("select", 64, choosing, options(47), kernel{
		takes:   ordered + " i1 ui8 i16 i8:2 ui32:4",
		data:    1,
		version: func(op *ir.Op) int { return since(3, op.In(1).Rank() > 4) },
	})
	SelectV2 = pure("select_v2", 123, choosing, options(98), kernel{
		takes:     ordered + " i1 ui8 i16 i8 ui32:2",
		data:      1,
		broadcast: 5,
	})
)

const (
	ordered        = "f32 i32 i64"
	narrowIntegers = "i8 i16 i32 ui8 ui16 ui32"
	choosing       = "condition, x, y -> output"
)

func unary(name string, code int, options Options, takes string) *ir.Def {
	return pure(name, code, "input -> output", options, kernel{takes: takes})
}

func binary(name string, code int, options Options, takes string, broadcast int) *ir.Def {
	return pure(name, code, "lhs, rhs -> output", options, kernel{takes: takes, broadcast: broadcast})
}

// widened notes the version from which a kernel broadcasts beyond rank 4.
func widened(def *ir.Def, version int) *ir.Def {
	byDef[def].version = func(op *ir.Op) int { return since(version, Broadcasts(op) && op.Out(0).Rank() > 4) }
	return def
}

func several(op *ir.Op) {
	diag.Require(len(op.Operands()) > 1, "TFLite's %s needs two operands or more", BuiltinOf(op).Name())
}

func perAxis(v *ir.Value) bool { return v.Type().Quant() != nil && v.Type().Quant().Axis >= 0 }
