package stablehlo

import "github.com/tensorlathe/lathe/internal/ir"

// Compare is the one op of comparison.
var Compare = define(ir.Def{
	Name:   "compare",
	Doc:    "Compares by comparison_direction. NaN is unordered, unless compare_type is TOTALORDER.",
	Ports:  "lhs: T, rhs: T -> result: bool",
	Traits: ir.Elementwise,
	Infer:  elementwise(anything, (*ir.Type).Elem),
	Verify: func(op *ir.Op) { DirectionOf(op) },
})

// Direction is the relation that a compare tests.
type Direction string

// The directions.
const (
	EQ Direction = "EQ"
	NE Direction = "NE"
	LT Direction = "LT"
	LE Direction = "LE"
	GT Direction = "GT"
	GE Direction = "GE"
)

// DirectionOf returns a compare's relation.
func DirectionOf(op *ir.Op) Direction {
	return enumOf(op, "comparison_direction", EQ, NE, LT, LE, GT, GE)
}

// IsTotalOrder reports whether a compare orders floats as -NaN < -Inf < -0 < +0 < +Inf < +NaN.
func IsTotalOrder(op *ir.Op) bool {
	kind, _ := op.Attr("compare_type").(ir.Enum)
	return kind.Value == "TOTALORDER"
}

// Compare adds a compare, after broadcasting its operands as NumPy would.
func (b Builder) Compare(direction Direction, x, y *ir.Value) *ir.Value {
	attrs := ir.Attrs{"comparison_direction": enum("comparison_direction", direction)}
	return b.Make(Compare, attrs, b.BroadcastAll(x, y)...)
}

// CompareTotally is Compare under which floats are totally ordered, as sorting needs.
func (b Builder) CompareTotally(direction Direction, x, y *ir.Value) *ir.Value {
	result := b.Compare(direction, x, y)
	if x.Type().IsFloat() {
		result.Producer().SetAttr("compare_type", enum("comparison_type", "TOTALORDER"))
	}
	return result
}

// Shorthands for Compare.

func (b Builder) Eq(x, y *ir.Value) *ir.Value { return b.Compare(EQ, x, y) }
func (b Builder) Ne(x, y *ir.Value) *ir.Value { return b.Compare(NE, x, y) }
func (b Builder) Lt(x, y *ir.Value) *ir.Value { return b.Compare(LT, x, y) }
func (b Builder) Le(x, y *ir.Value) *ir.Value { return b.Compare(LE, x, y) }
func (b Builder) Gt(x, y *ir.Value) *ir.Value { return b.Compare(GT, x, y) }
func (b Builder) Ge(x, y *ir.Value) *ir.Value { return b.Compare(GE, x, y) }
func (b Builder) IsNaN(x *ir.Value) *ir.Value { return b.Compare(NE, x, x) }
