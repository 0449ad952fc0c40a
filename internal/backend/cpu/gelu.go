package cpu

import (
	"math"
	"slices"
	"sync"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/fits"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// StableHLO has no error function, so a GELU arrives as the arithmetic that package decompose makes of one.

// gelu returns the operator and the x of an expression that is x/2 times erfc(-x/√2), or times 1 + erf(x/√2).
func gelu(e *plan.Expr) (operator, *plan.Expr) {
	if e.Type != tensor.Float32 {
		return nil, nil
	}
	scale, product := multipleOf(e)
	if product.Op != stablehlo.Mul {
		return nil, nil
	}
	for i, factor := range product.Args {
		gateScale, gate := multipleOf(factor)
		x := product.Args[1-i]
		share := scale * gateScale
		if share == 1 {
			share, x = multipleOf(x)
		}
		switch {
		case share != 0.5:
		case isMultiple(argumentOf(erfcFormula(), gate), -1/math.Sqrt2, x):
			return unary((*vec.Builder).GeluToTheTail), x
		case isMultiple(argumentOf(erfFormula(), lessOne(gate)), 1/math.Sqrt2, x):
			return unary((*vec.Builder).Gelu), x
		}
	}
	return nil, nil
}

// multipleOf returns an expression as a number times one of its arguments, or else as 1 times itself.
func multipleOf(e *plan.Expr) (float64, *plan.Expr) {
	literal := func(arg int) float64 { return dense.Numbers[float64](e.Args[arg].Value)[0] }
	switch {
	case e.Op == stablehlo.Neg:
		return -1, e.Args[0]
	case e.Op == stablehlo.Mul && e.Args[0].Kind == plan.Literal:
		return literal(0), e.Args[1]
	case e.Op == stablehlo.Mul && e.Args[1].Kind == plan.Literal:
		return literal(1), e.Args[0]
	case e.Op == stablehlo.Div && e.Args[1].Kind == plan.Literal:
		return 1 / literal(1), e.Args[0]
	}
	return 1, e
}

// isMultiple reports whether e is a factor times x, to the precision of float32.
func isMultiple(e *plan.Expr, factor float64, x *plan.Expr) bool {
	for e != nil && !isSame(e, x) {
		scale, rest := multipleOf(e)
		if rest == e {
			return false
		}
		factor, e = factor/scale, rest
	}
	return e != nil && math.Abs(factor-1) < 0x1p-24
}

// lessOne returns what a sum adds 1 to, or nil.
func lessOne(e *plan.Expr) *plan.Expr {
	one := slices.IndexFunc(e.Args, func(arg *plan.Expr) bool { return isLiteral(arg, 1) })
	if e.Op != stablehlo.Add || one < 0 {
		return nil
	}
	return e.Args[1-one]
}

// argumentOf returns what stands for the variable, if an expression is a formula.
func argumentOf(formula, e *plan.Expr) (argument *plan.Expr) {
	var matches func(formula, e *plan.Expr) bool
	matches = func(formula, e *plan.Expr) bool {
		switch {
		case formula == variable && argument == nil:
			argument = e
			return e.Type == tensor.Float32
		case formula == variable:
			return isSame(e, argument)
		case formula.Kind == plan.Literal:
			return e.Kind == plan.Literal && e.Value.Equal(formula.Value)
		}
		return e.Op == formula.Op && e.Direction == formula.Direction && slices.EqualFunc(formula.Args, e.Args, matches)
	}
	if e == nil || !matches(formula, e) {
		return nil
	}
	return argument
}

var variable = &plan.Expr{}

var erfFormula = sync.OnceValue(func() *plan.Expr {
	x := clipped(variable, fits.ErfLimit32)
	square := applied(stablehlo.Mul, x, x)
	numerator := applied(stablehlo.Mul, x, horner(square, fits.ErfNumerator32))
	return clipped(applied(stablehlo.Div, numerator, horner(square, fits.ErfDenominator32)), 1)
})

var erfcFormula = sync.OnceValue(func() *plan.Expr {
	size := applied(stablehlo.Abs, variable)
	x := applied(stablehlo.Min, size, number(fits.ErfcLimit32))
	scaled := applied(stablehlo.Div, horner(x, fits.ErfcNumerator32), horner(x, fits.ErfcDenominator32))
	gaussian := applied(stablehlo.Exp, applied(stablehlo.Neg, applied(stablehlo.Mul, size, size)))
	tail := applied(stablehlo.Mul, scaled, gaussian)
	isNegative := applied(stablehlo.Compare, variable, number(0))
	isNegative.Direction = stablehlo.LT
	return applied(stablehlo.Select, isNegative, applied(stablehlo.Sub, number(2), tail), tail)
})

func applied(op *ir.Def, args ...*plan.Expr) *plan.Expr {
	return &plan.Expr{Kind: plan.Apply, Op: op, Args: args}
}

func number(value float64) *plan.Expr {
	return &plan.Expr{Kind: plan.Literal, Value: tensor.Scalar(float32(value))}
}

func clipped(x *plan.Expr, limit float64) *plan.Expr {
	return applied(stablehlo.Max, applied(stablehlo.Min, x, number(limit)), number(-limit))
}

func horner(x *plan.Expr, terms []float64) *plan.Expr {
	if len(terms) == 1 {
		return number(terms[0])
	}
	return applied(stablehlo.Add, applied(stablehlo.Mul, x, horner(x, terms[1:])), number(terms[0]))
}
