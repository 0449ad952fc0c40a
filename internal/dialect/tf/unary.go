package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Functions of one element.
var (
	Abs        = unary("Abs", "The magnitude of a real number.")
	Acos       = unary("Acos", "The inverse cosine.")
	Acosh      = unary("Acosh", "The inverse hyperbolic cosine.")
	Asin       = unary("Asin", "The inverse sine.")
	Asinh      = unary("Asinh", "The inverse hyperbolic sine.")
	Atan       = unary("Atan", "The inverse tangent.")
	Atanh      = unary("Atanh", "The inverse hyperbolic tangent.")
	Ceil       = unary("Ceil", "Rounds up.")
	Cos        = unary("Cos", "The cosine.")
	Cosh       = unary("Cosh", "The hyperbolic cosine.")
	Digamma    = unary("Digamma", "The derivative of Lgamma.")
	Erf        = unary("Erf", "The error function.")
	Erfc       = unary("Erfc", "1-erf(x), accurate for large x.")
	Erfinv     = unary("Erfinv", "The inverse of Erf.")
	Exp        = unary("Exp", "e to the power x.")
	Expm1      = unary("Expm1", "exp(x)-1, accurate near zero.")
	Floor      = unary("Floor", "Rounds down.")
	Inv        = unary("Inv", "An old name of Reciprocal.")
	Invert     = unary("Invert", "Flips every bit.")
	Lgamma     = unary("Lgamma", "The logarithm of the gamma function's magnitude.")
	Log        = unary("Log", "The natural logarithm.")
	Log1p      = unary("Log1p", "ln(1+x), accurate near zero.")
	Ndtri      = unary("Ndtri", "The quantile function of the standard normal distribution.")
	Neg        = unary("Neg", "-x.")
	Reciprocal = unary("Reciprocal", "1/x.")
	Rint       = unary("Rint", "Rounds to the nearest integer, ties to even.")
	Round      = unary("Round", "Rounds to the nearest integer, ties to even.")
	Rsqrt      = unary("Rsqrt", "1/sqrt(x).")
	Sigmoid    = unary("Sigmoid", "1/(1+exp(-x)).")
	Sign       = unary("Sign", "x/|x|, or 0 for 0.")
	Sin        = unary("Sin", "The sine.")
	Sinh       = unary("Sinh", "The hyperbolic sine.")
	Sqrt       = unary("Sqrt", "The square root.")
	Square     = unary("Square", "x*x.")
	Tan        = unary("Tan", "The tangent.")
	Tanh       = unary("Tanh", "The hyperbolic tangent.")

	IsFinite        = elementwise("IsFinite", "x: T -> y: bool", nil, "Whether x is neither infinite nor NaN.")
	IsInf           = elementwise("IsInf", "x: T -> y: bool", nil, "Whether x is infinite.")
	IsNan           = elementwise("IsNan", "x: T -> y: bool", nil, "Whether x is NaN.")
	LogicalNot      = elementwise("LogicalNot", "x: bool -> y: bool", nil, "Not x.")
	PopulationCount = elementwise("PopulationCount", "x: T -> y: uint8", nil, "The number of bits that are one.")
	Bucketize       = elementwise("Bucketize", "input: T -> output: int32", nil,
		"How many of boundaries are not above the element.")
)

// Bessel functions.
var (
	BesselI0  = unary("BesselI0", "The modified Bessel function of the first kind, of order 0.")
	BesselI0e = unary("BesselI0e", "exp(-|x|) times BesselI0.")
	BesselI1  = unary("BesselI1", "The modified Bessel function of the first kind, of order 1.")
	BesselI1e = unary("BesselI1e", "exp(-|x|) times BesselI1.")
	BesselJ0  = unary("BesselJ0", "The Bessel function of the first kind, of order 0.")
	BesselJ1  = unary("BesselJ1", "The Bessel function of the first kind, of order 1.")
	BesselK0  = unary("BesselK0", "The modified Bessel function of the second kind, of order 0.")
	BesselK0e = unary("BesselK0e", "exp(x) times BesselK0.")
	BesselK1  = unary("BesselK1", "The modified Bessel function of the second kind, of order 1.")
	BesselK1e = unary("BesselK1e", "exp(x) times BesselK1.")
	BesselY0  = unary("BesselY0", "The Bessel function of the second kind, of order 0.")
	BesselY1  = unary("BesselY1", "The Bessel function of the second kind, of order 1.")
)

// Activations.
var (
	Relu      = activation("Relu", nil, "max(x, 0).")
	Relu6     = activation("Relu6", nil, "min(max(x, 0), 6).")
	LeakyRelu = activation("LeakyRelu", ir.Attrs{"alpha": float32(0.2)}, "x above zero, or else alpha*x.")
	Elu       = activation("Elu", nil, "exp(x)-1 below zero, or else x.")
	Selu      = activation("Selu", nil, "Elu, scaled to keep the mean and variance of a standard normal input.")
	Softplus  = activation("Softplus", nil, "ln(1+exp(x)).")
	Softsign  = activation("Softsign", nil, "x/(1+|x|).")
)

// Selu's factors, above zero and below it.
const (
	SeluScale      = 1.0507009873554805
	SeluScaleAlpha = 1.7580993408473768
)

// Changes of type.
var (
	Cast = pure(ir.Def{
		Name:   "Cast",
		Doc:    "The same value in another type. Floats become integers by truncation, and integers wrap.",
		Ports:  "x: SrcT -> y: DstT",
		Attrs:  ir.Attrs{"Truncate": false},
		Traits: ir.Elementwise,
		Infer: func(c *ir.Inference) {
			likeInput(c)
			keepElements(c)
		},
	})
	Bitcast = pure(ir.Def{
		Name:  "Bitcast",
		Doc:   "The same bits in another type. A last axis holds the pieces of a wider element.",
		Ports: "input: T -> output: type",
		Infer: withShape(inferBitcast),
	})
	ToBool = pure(ir.Def{
		Name:  "ToBool",
		Doc:   "Whether a scalar is not zero, or whether any other tensor has elements.",
		Ports: "input: T -> output: bool",
		Infer: scalars,
	})

	Real  = elementwise("Real", "input: T -> output: Tout", ir.Attrs{"Tout": ir.F32}, "The real part.")
	Imag  = elementwise("Imag", "input: T -> output: Tout", ir.Attrs{"Tout": ir.F32}, "The imaginary part.")
	Angle = elementwise("Angle", "input: T -> output: Tout", ir.Attrs{"Tout": ir.F32},
		"The argument of a complex number.")
	ComplexAbs = elementwise("ComplexAbs", "x: T -> y: Tout", ir.Attrs{"Tout": ir.F32},
		"The magnitude of a complex number.")
	Conj = elementwise("Conj", "input: T -> output: T", nil, "The complex conjugate.")
)

func elementwise(name, ports string, attrs ir.Attrs, doc string) *ir.Def {
	return pure(ir.Def{Name: name, Doc: doc, Ports: ports, Attrs: attrs, Traits: ir.Elementwise, Infer: likeInput})
}

func unary(name, doc string) *ir.Def { return elementwise(name, "x: T -> y: T", nil, doc) }

func activation(name string, attrs ir.Attrs, doc string) *ir.Def {
	return elementwise(name, "features: T -> activations: T", attrs, doc)
}

func inferBitcast(c *ir.Inference, shape []int) {
	from, to := c.Op.In(0).Type().DType().Size(), c.Op.Out(0).Type().DType().Size()
	diag.Require(from > 0 && to > 0, "Bitcast needs types of a fixed size")
	switch {
	case from > to:
		shape = append(shape, from/to)
	case from < to:
		requireRank(c, shape, 1)
		ir.SameSize(shape[len(shape)-1], to/from)
		shape = shape[:len(shape)-1]
	}
	c.Set(0, shape...)
}
