package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Functions of two elements, which broadcast as NumPy's do.
var (
	Add               = binary("Add", 0, adding.rule, "x+y. It also joins strings.")
	AddV2             = binary("AddV2", ir.Commutative, adding.rule, "x+y.")
	Sub               = binary("Sub", 0, subtracting.rule, "x-y.")
	Mul               = binary("Mul", ir.Commutative, multiplying.rule, "x*y.")
	Div               = binary("Div", 0, dividing.rule, "x/y. Integers round toward zero.")
	RealDiv           = binary("RealDiv", 0, broadcastAll, "x/y.")
	FloorDiv          = binary("FloorDiv", 0, dividing.rule, "x/y, rounded down.")
	TruncateDiv       = binary("TruncateDiv", 0, dividing.rule, "x/y, rounded toward zero.")
	FloorMod          = binary("FloorMod", 0, remaindered.rule, "The remainder with the sign of y.")
	Mod               = binary("Mod", 0, remaindered.rule, "The remainder with the sign of x.")
	TruncateMod       = binary("TruncateMod", 0, remaindered.rule, "The remainder with the sign of x.")
	Maximum           = binary("Maximum", ir.Commutative, greatest.rule, "The greater; NaN if either is.")
	Minimum           = binary("Minimum", ir.Commutative, least.rule, "The lesser; NaN if either is.")
	Pow               = binary("Pow", 0, broadcastAll, "x to the power y.")
	SquaredDifference = binary("SquaredDifference", ir.Commutative, broadcastAll, "|x-y|².")
	DivNoNan          = binary("DivNoNan", 0, broadcastAll, "x/y, or 0 where y is 0.")
	MulNoNan          = binary("MulNoNan", 0, broadcastAll, "x*y, or 0 where y is 0.")
	Xdivy             = binary("Xdivy", 0, broadcastAll, "x/y, or 0 where x is 0.")
	Xlogy             = binary("Xlogy", 0, broadcastAll, "x*ln(y), or 0 where x is 0.")
	Xlog1py           = binary("Xlog1py", 0, broadcastAll, "x*ln(1+y), or 0 where x is 0.")
	Atan2             = binary("Atan2", 0, broadcastAll, "The angle of the point whose y is the first operand.")
	Zeta              = binary("Zeta", 0, broadcastAll,
		"Hurwitz's zeta function: the sum of (y+k) to the power -x, for k from 0.")
	Polygamma  = binary("Polygamma", 0, broadcastAll, "The x-th derivative of Digamma at y.")
	BitwiseAnd = binary("BitwiseAnd", ir.Commutative, broadcastAll, "Bitwise and.")
	BitwiseOr  = binary("BitwiseOr", ir.Commutative, broadcastAll, "Bitwise or.")
	BitwiseXor = binary("BitwiseXor", ir.Commutative, broadcastAll, "Bitwise exclusive or.")
	LeftShift  = binary("LeftShift", 0, broadcastAll, "Shifts left by y, clamped to the type's width less one.")
	RightShift = binary("RightShift", 0, broadcastAll,
		"Shifts right by y, clamped to the type's width less one.")

	Less         = broadcasting("Less", comparing, 0, nil, "x<y.")
	LessEqual    = broadcasting("LessEqual", comparing, 0, nil, "x<=y.")
	Greater      = broadcasting("Greater", comparing, 0, nil, "x>y.")
	GreaterEqual = broadcasting("GreaterEqual", comparing, 0, nil, "x>=y.")
	Equal        = equality("Equal", "x==y.")
	NotEqual     = equality("NotEqual", "x!=y.")
	LogicalAnd   = broadcasting("LogicalAnd", "x: bool, y: bool -> z: bool", ir.Commutative, nil, "x and y.")
	LogicalOr    = broadcasting("LogicalOr", "x: bool, y: bool -> z: bool", ir.Commutative, nil, "x or y.")

	NextAfter = broadcasting("NextAfter", "x1: T, x2: T -> output: T", 0, nil,
		"The float next to x1 in the direction of x2.")
	ApproximateEqual = broadcasting("ApproximateEqual", comparing, ir.Commutative,
		ir.Attrs{"tolerance": float32(1e-5)}, "|x-y|<tolerance.")
	Complex = broadcasting("Complex", "real: T, imag: T -> out: Tout", 0, ir.Attrs{"Tout": ir.C64},
		"A complex number from its parts.")
)

// Functions of more elements.
var (
	AddN = pure(ir.Def{
		Name:   "AddN",
		Doc:    "The sum of tensors of one shape.",
		Ports:  "inputs: N*T -> sum: T",
		Traits: ir.Elementwise,
		Infer: func(c *ir.Inference) {
			diag.Require(len(c.Op.Operands()) > 0, "AddN has nothing to add")
			setCommonShape(c, 0)
		},
	})
	Igamma      = specialFunction("Igamma", "a: T, x: T", "The lower regularized incomplete gamma function.")
	Igammac     = specialFunction("Igammac", "a: T, x: T", "The upper regularized incomplete gamma function.")
	Betainc     = specialFunction("Betainc", "a: T, b: T, x: T", "The regularized incomplete beta function.")
	ClipByValue = broadcasting("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T", 0, nil,
		"max(min(t, clip_value_max), clip_value_min).")
	SelectV2 = broadcasting("SelectV2", "condition: bool, t: T, e: T -> output: T", 0, nil,
		"t where the condition holds, or else e.")
	Select = pure(ir.Def{
		Name:  "Select",
		Doc:   "t where the condition holds, or else e. The condition may be a scalar, or a vector that chooses rows.",
		Ports: "condition: bool, t: T, e: T -> output: T",
		Infer: inferSelect,
	})
)

const comparing = "x: T, y: T -> z: bool"

func binary(name string, traits ir.Trait, infer func(*ir.Inference), doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "x: T, y: T -> z: T",
		Traits: ir.Elementwise | traits,
		Infer:  infer,
	})
}

func broadcasting(name, ports string, traits ir.Trait, attrs ir.Attrs, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  ports,
		Attrs:  attrs,
		Traits: ir.Elementwise | traits,
		Infer:  broadcastAll,
	})
}

func specialFunction(name, operands, doc string) *ir.Def {
	return pureHost(ir.Def{Name: name, Doc: doc, Ports: operands + " -> z: T", Infer: broadcastAll})
}

func equality(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc + " Without incompatible_shape_error, shapes that do not broadcast give a scalar.",
		Ports:  comparing,
		Attrs:  ir.Attrs{"incompatible_shape_error": true},
		Traits: ir.Elementwise | ir.Commutative,
		Infer: func(c *ir.Inference) {
			if ComparesMismatched(c.Op) {
				c.Set(0)
				return
			}
			broadcastAll(c)
		},
	})
}

// ComparesMismatched reports whether an Equal or a NotEqual is allowed, and known, to have shapes that
// do not broadcast. Such tensors are unequal as wholes.
func ComparesMismatched(op *ir.Op) bool {
	broadcast := func() { ir.Broadcast(op.In(0).Shape(), op.In(1).Shape()) }
	return !op.Bool("incompatible_shape_error") && diag.Attempt(op.Loc, broadcast) != nil
}

// broadcastAll is the rule of ops whose operands broadcast to the shape of their result.
func broadcastAll(c *ir.Inference) {
	var result []int
	for i := range c.Op.Operands() {
		shape, ranked := c.Shape(i)
		if !ranked {
			return
		}
		result = ir.Broadcast(result, shape)
	}
	c.Set(0, result...)
}

// commonShape returns the shape that the operands from first up to end must all have.
func commonShape(c *ir.Inference, first, end int) (common []int, known bool) {
	for i := first; i < end; i++ {
		if shape, ranked := c.Shape(i); ranked && known {
			common = ir.SameShape(common, shape)
		} else if ranked {
			common, known = shape, true
		}
	}
	return common, known
}

func setCommonShape(c *ir.Inference, first int) {
	if shape, ranked := commonShape(c, first, len(c.Op.Operands())); ranked {
		c.Set(0, shape...)
	}
}

func inferSelect(c *ir.Inference) {
	shape, ranked := commonShape(c, 1, 3)
	condition, _ := c.Shape(0)
	switch {
	case !ranked:
		return
	case len(condition) == 1 && len(shape) > 1:
		shape[0] = ir.SameSize(shape[0], condition[0])
	case len(condition) > 0:
		shape = ir.SameShape(shape, condition)
	}
	c.Set(0, shape...)
}
