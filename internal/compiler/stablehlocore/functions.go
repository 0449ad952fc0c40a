package stablehlocore

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Counterparts holds the tf op that computes each of CHLO's elementwise functions on real numbers.
var Counterparts = map[*ir.Def]*ir.Def{
	chlo.Unary["acos"]: tf.Acos, chlo.Unary["acosh"]: tf.Acosh,
	chlo.Unary["asin"]: tf.Asin, chlo.Unary["asinh"]: tf.Asinh,
	chlo.Unary["atan"]: tf.Atan, chlo.Unary["atanh"]: tf.Atanh,
	chlo.Unary["cosh"]: tf.Cosh, chlo.Unary["sinh"]: tf.Sinh, chlo.Unary["tan"]: tf.Tan,
	chlo.Unary["erf"]: tf.Erf, chlo.Unary["erfc"]: tf.Erfc,
	chlo.Unary["erf_inv"]:    tf.Erfinv,
	chlo.Unary["bessel_i1e"]: ir.Lookup("tf.BesselI1e"),
	chlo.Unary["lgamma"]:     tf.Lgamma, chlo.Unary["digamma"]: tf.Digamma,
	chlo.Unary["square"]: tf.Square, chlo.Unary["is_inf"]: tf.IsInf,
	chlo.Binary["next_after"]: tf.NextAfter, chlo.Binary["polygamma"]: tf.Polygamma, chlo.Binary["zeta"]: tf.Zeta,
}

func functionRules() rules {
	all := rules{
		chlo.Unary["is_pos_inf"]: one(func(e expansion) *ir.Value {
			return e.Eq(e.in(0), e.Like(e.in(0), math.Inf(1)))
		}),
		chlo.Unary["is_neg_inf"]: one(func(e expansion) *ir.Value {
			return e.Eq(e.in(0), e.Like(e.in(0), math.Inf(-1)))
		}),
		chlo.Unary["conj"]: one(func(e expansion) *ir.Value {
			if !e.elem().IsComplex() {
				return e.in(0)
			}
			return e.Complex(e.Real(e.in(0)), e.Neg(e.Imag(e.in(0))))
		}),
		chlo.Binary["mulhi"]: one(highProduct),
	}
	for def := range Counterparts {
		all[def] = one(function)
	}
	for _, def := range chlo.Broadcasting {
		all[def] = one(broadcasting)
	}
	return all
}

func function(e expansion) *ir.Value {
	if onParts := complexFunctions[e.op.Def.ShortName()]; onParts != nil && e.elem().IsComplex() {
		z := e.Convert(e.in(0), ir.C128)
		return e.Convert(e.Complex(onParts(e, e.Real(z), e.Imag(z))), e.elem())
	}
	if own := ownFormulas[e.op.Def.ShortName()]; own != nil && e.elem().IsFloat() {
		x := e.in(0)
		if e.elem().Width() < 32 {
			x = e.Convert(x, ir.F32)
		}
		return e.Convert(own(e, x), e.elem())
	}
	return e.tf(Counterparts[e.op.Def], e.op.Operands()...)
}

// ownFormulas are the functions whose rounding, as CHLO defines them, is far from TensorFlow's.
var ownFormulas = map[string]func(e expansion, x *ir.Value) *ir.Value{
	"erf_inv": inverseErf,
	"cosh":    func(e expansion, x *ir.Value) *ir.Value { return e.Add(e.halfExp(x), e.halfExp(e.Neg(x))) },
	"sinh": func(e expansion, x *ir.Value) *ir.Value {
		grown, one := e.Expm1(x), e.Like(x, 1)
		near := e.Mul(e.Add(grown, e.Div(grown, e.Add(grown, one))), e.Like(x, 0.5))
		return e.Select(e.Lt(e.Abs(x), one), near, e.Sub(e.halfExp(x), e.halfExp(e.Neg(x))))
	},
}

// halfExp returns exp(x)/2, which is finite a little further than exp(x).
func (e expansion) halfExp(x *ir.Value) *ir.Value { return e.Exp(e.Sub(x, e.Like(x, math.Ln2))) }

func broadcasting(e expansion) *ir.Value {
	name := strings.TrimPrefix(e.op.Def.ShortName(), "broadcast_")
	def := cmp.Or(chlo.Binary[name], ir.Lookup("stablehlo."+name))
	operands := slices.Clone(e.op.Operands())
	for i, shape := range chlo.Aligned(e.op) {
		operands[i] = e.Reshape(operands[i], shape...)
	}
	var attrs ir.Attrs
	for _, name := range []string{"comparison_direction", "compare_type"} {
		if choice, ok := e.op.Attrs[name].(ir.Enum); ok {
			choice.Dialect = hlo.Compare.Dialect()
			attrs = attrs.With(name, choice)
		}
	}
	return e.MakeTyped(def, e.op.Out(0).Type(), attrs, e.BroadcastAll(operands...)...)
}

// highProduct returns the upper half of a product that is twice as wide as its factors.
func highProduct(e expansion) *ir.Value {
	x, y, width := e.in(0), e.in(1), e.elem().Width()
	diag.Require(e.elem().IsInteger(), "mulhi is not defined on %s", e.elem().Describe())
	upper := func(v *ir.Value, from int) *ir.Value { return e.shift(hlo.ShiftRightLogical, v, from) }
	if width < 64 {
		return e.Convert(upper(e.Mul(e.Convert(x, ir.I64), e.Convert(y, ir.I64)), width), e.elem())
	}
	middle := e.Add(e.Mul(upper(x, 32), e.low(y, 32)), upper(e.Mul(e.low(x, 32), e.low(y, 32)), 32))
	other := e.Add(e.Mul(e.low(x, 32), upper(y, 32)), e.low(middle, 32))
	high := e.Add(e.Mul(upper(x, 32), upper(y, 32)), e.Add(upper(middle, 32), upper(other, 32)))
	if e.elem().IsUnsigned() {
		return high
	}
	// A negative factor has counted as 2⁶⁴ more than it is.
	return e.Sub(high, e.Add(e.Mul(upper(x, 63), y), e.Mul(upper(y, 63), x)))
}
