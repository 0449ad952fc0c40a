package tfbuild

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Each of these adds the tf op of its name.

func (b Builder) Add(x, y Operand) *ir.Value       { return b.Op(tf.AddV2, x, y) }
func (b Builder) Sub(x, y Operand) *ir.Value       { return b.Op(tf.Sub, x, y) }
func (b Builder) Mul(x, y Operand) *ir.Value       { return b.Op(tf.Mul, x, y) }
func (b Builder) Div(x, y Operand) *ir.Value       { return b.Op(tf.Div, x, y) }
func (b Builder) RealDiv(x, y Operand) *ir.Value   { return b.Op(tf.RealDiv, x, y) }
func (b Builder) Max(x, y Operand) *ir.Value       { return b.Op(tf.Maximum, x, y) }
func (b Builder) Min(x, y Operand) *ir.Value       { return b.Op(tf.Minimum, x, y) }
func (b Builder) Equal(x, y Operand) *ir.Value     { return b.Op(tf.Equal, x, y) }
func (b Builder) Less(x, y Operand) *ir.Value      { return b.Op(tf.Less, x, y) }
func (b Builder) LessEqual(x, y Operand) *ir.Value { return b.Op(tf.LessEqual, x, y) }
func (b Builder) And(x, y Operand) *ir.Value       { return b.Op(tf.LogicalAnd, x, y) }
func (b Builder) Or(x, y Operand) *ir.Value        { return b.Op(tf.LogicalOr, x, y) }

func (b Builder) Neg(x *ir.Value) *ir.Value   { return b.Op(tf.Neg, x) }
func (b Builder) Abs(x *ir.Value) *ir.Value   { return b.Op(tf.Abs, x) }
func (b Builder) Exp(x *ir.Value) *ir.Value   { return b.Op(tf.Exp, x) }
func (b Builder) Log(x *ir.Value) *ir.Value   { return b.Op(tf.Log, x) }
func (b Builder) Log1p(x *ir.Value) *ir.Value { return b.Op(tf.Log1p, x) }
func (b Builder) Sqrt(x *ir.Value) *ir.Value  { return b.Op(tf.Sqrt, x) }
func (b Builder) Floor(x *ir.Value) *ir.Value { return b.Op(tf.Floor, x) }

// Clamp limits x to a range. If the range is empty the result is high.
func (b Builder) Clamp(x *ir.Value, low, high Operand) *ir.Value { return b.Min(b.Max(x, low), high) }

// Select chooses elementwise. One of the choices must be a value, which gives the element type.
func (b Builder) Select(condition *ir.Value, then, otherwise Operand) *ir.Value {
	return b.Op(tf.SelectV2, condition, then, otherwise)
}

// Cast returns x itself if it has these elements already.
func (b Builder) Cast(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(tf.Cast, x.Type().WithElem(elem), nil, x)
}

// Reduce adds a reduction such as tf.Sum.
func (b Builder) Reduce(def *ir.Def, x *ir.Value, keepDims bool, axes ...int) *ir.Value {
	return b.Op(def, ir.Attrs{"keep_dims": keepDims}, x, axes)
}

// RoundAway rounds halves away from zero, as sign(x)·floor(|x| + 0.5). The CPU backend knows that spelling.
func (b Builder) RoundAway(x *ir.Value) *ir.Value {
	return b.Mul(b.Op(tf.Sign, x), b.Floor(b.Add(b.Abs(x), 0.5)))
}
