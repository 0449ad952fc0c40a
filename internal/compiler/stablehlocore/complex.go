package stablehlocore

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// onParts is a function of x+iy.
type onParts func(e expansion, x, y *ir.Value) (re, im *ir.Value)

// The inverse functions follow Kahan, "Branch cuts for complex elementary functions".
var complexFunctions = map[string]onParts{
	"asin": arcsine, "asinh": rotated(arcsine), "acos": arccosine,
	"acosh": areaCosine, "atanh": areaTangent, "atan": rotated(areaTangent),
	"cosh": func(e expansion, x, y *ir.Value) (re, im *ir.Value) {
		return e.Mul(e.tf(tf.Cosh, x), e.Cos(y)), e.Mul(e.tf(tf.Sinh, x), e.Sin(y))
	},
	"sinh": func(e expansion, x, y *ir.Value) (re, im *ir.Value) {
		return e.Mul(e.tf(tf.Sinh, x), e.Cos(y)), e.Mul(e.tf(tf.Cosh, x), e.Sin(y))
	},
}

// rotated returns i·f(-iz).
func rotated(f onParts) onParts {
	return func(e expansion, x, y *ir.Value) (re, im *ir.Value) {
		re, im = f(e, y, e.Neg(x))
		return e.Neg(im), re
	}
}

func (e expansion) root(x, y *ir.Value) (re, im *ir.Value) {
	root := e.Sqrt(e.Complex(x, y))
	return e.Real(root), e.Imag(root)
}

func (e expansion) twice(x *ir.Value) *ir.Value { return e.Add(x, x) }

// sides returns the parts of √(1-z) and of √(1+z).
func (e expansion) sides(x, y *ir.Value) (a, b, c, d *ir.Value) {
	a, b = e.root(e.Sub(e.Like(x, 1), x), e.Neg(y))
	c, d = e.root(e.Add(e.Like(x, 1), x), y)
	return a, b, c, d
}

func arcsine(e expansion, x, y *ir.Value) (re, im *ir.Value) {
	a, b, c, d := e.sides(x, y)
	return e.Atan2(x, e.Sub(e.Mul(a, c), e.Mul(b, d))), e.tf(tf.Asinh, e.Sub(e.Mul(a, d), e.Mul(b, c)))
}

func arccosine(e expansion, x, y *ir.Value) (re, im *ir.Value) {
	a, b, c, d := e.sides(x, y)
	return e.twice(e.Atan2(a, c)), e.tf(tf.Asinh, e.Sub(e.Mul(c, b), e.Mul(d, a)))
}

func areaCosine(e expansion, x, y *ir.Value) (re, im *ir.Value) {
	a, b := e.root(e.Sub(x, e.Like(x, 1)), y)
	c, d := e.root(e.Add(x, e.Like(x, 1)), y)
	return e.tf(tf.Asinh, e.Add(e.Mul(a, c), e.Mul(b, d))), e.twice(e.Atan2(b, c))
}

// areaTangent works on |x|, where the argument of the logarithm does not cancel.
func areaTangent(e expansion, x, y *ir.Value) (re, im *ir.Value) {
	a, one := e.Abs(x), e.Like(x, 1)
	gap := e.Sub(one, a)
	distance := e.Abs(e.Complex(gap, y))
	ratio := e.Mul(e.Div(e.Div(a, distance), distance), e.Like(x, 4))
	re = e.Mul(e.Log1p(e.Select(e.Eq(distance, e.Like(x, math.Inf(1))), e.Like(x, 0), ratio)), e.Like(x, 0.25))
	im = e.Mul(e.Atan2(e.twice(y), e.Sub(e.Mul(gap, e.Add(one, a)), e.Mul(y, y))), e.Like(x, 0.5))
	return e.Mul(e.Sign(x), re), im
}
