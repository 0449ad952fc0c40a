package stablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Transforms and factorizations, which work on the last axes and treat the others as a batch.
var (
	FFT = define(ir.Def{
		Name:  "fft",
		Doc:   "A Fourier transform over the last axes, whose sizes are fft_length. Inverses divide by their product.",
		Ports: "operand -> result",
		Infer: ranked(inferFFT),
	})
	Cholesky = define(ir.Def{
		Name:  "cholesky",
		Doc:   "The triangular factor of a Hermitian matrix; NaN if that is not positive definite.",
		Ports: "a: T -> result: T",
		Attrs: ir.Attrs{"lower": false},
		Infer: ranked(func(c *ir.Inference) {
			ir.SameSize(c.Op.In(0).Dim(-1), c.Op.In(0).Dim(-2))
			c.SetLike(0, 0)
		}),
	})
	TriangularSolve = define(ir.Def{
		Name:  "triangular_solve",
		Doc:   "Solves op(a)·x = b or x·op(a) = b, reading one triangle of a.",
		Ports: "a: T, b: T -> result: T",
		Infer: ranked(inferSolve),
	})
)

// FFTKind is a kind of Fourier transform.
type FFTKind string

// The kinds. The real ones keep only the first n/2+1 frequencies of the last axis.
const (
	Forward     FFTKind = "FFT"
	Inverse     FFTKind = "IFFT"
	RealForward FFTKind = "RFFT"
	RealInverse FFTKind = "IRFFT"
)

// FFTOf returns the kind and the lengths of an fft.
func FFTOf(op *ir.Op) (kind FFTKind, lengths []int) {
	return enumOf(op, "fft_type", Forward, Inverse, RealForward, RealInverse), op.Ints("fft_length")
}

func inferFFT(c *ir.Inference) {
	kind, lengths := FFTOf(c.Op)
	shape, elem := c.Op.In(0).Shape(), c.Op.In(0).Elem()
	fits := len(lengths) >= 1 && len(lengths) <= min(3, len(shape))
	diag.Require(fits, "cannot transform %d axes of rank %d", len(lengths), len(shape))
	accepted := kind == RealForward && elem.IsFloat() || kind != RealForward && elem.IsComplex()
	diag.Require(accepted, "%s is not defined on %s", kind, elem.Describe())
	last := len(lengths) - 1
	length, frequencies := lengths[last], min(lengths[last], lengths[last]/2+1)
	result := length
	switch kind {
	case RealForward:
		elem, result = ir.Complex(elem), frequencies
	case RealInverse:
		elem, lengths[last] = elem.Real(), frequencies
	}
	ir.SameShape(shape[len(shape)-len(lengths):], lengths)
	shape[len(shape)-1] = result
	c.SetType(0, ir.Tensor(elem, shape...))
}

// Solve is the attributes of a triangular_solve.
type Solve struct {
	LeftSide, Lower, UnitDiagonal bool
	Transposed, Conjugated        bool // Conjugated only goes with Transposed.
}

// SolveOf returns the attributes of a triangular_solve.
func SolveOf(op *ir.Op) Solve {
	transpose := enumOf(op, "transpose_a", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")
	return Solve{
		LeftSide:     op.Bool("left_side"),
		Lower:        op.Bool("lower"),
		UnitDiagonal: op.Bool("unit_diagonal"),
		Transposed:   transpose != "NO_TRANSPOSE",
		Conjugated:   transpose == "ADJOINT",
	}
}

func inferSolve(c *ir.Inference) {
	a, b, shared := c.Op.In(0), c.Op.In(1), -1
	if SolveOf(c.Op).LeftSide {
		shared = -2
	}
	ir.SameSize(ir.SameSize(a.Dim(-1), a.Dim(-2)), b.Dim(shared))
	ir.SameShape(a.Shape()[:a.Rank()-2], b.Shape()[:max(b.Rank()-2, 0)])
	c.SetLike(0, 1)
}

// FFT transforms the last axes of x.
func (b Builder) FFT(x *ir.Value, kind FFTKind, lengths ...int) *ir.Value {
	return b.Make(FFT, ir.Attrs{"fft_type": enum("fft_type", kind), "fft_length": array(lengths)}, x)
}

// Cholesky adds the lower factor of a. What lies above its diagonal is unspecified.
func (b Builder) Cholesky(a *ir.Value) *ir.Value { return b.Make(Cholesky, ir.Attrs{"lower": true}, a) }

// TriangularSolve solves triangular systems.
func (b Builder) TriangularSolve(a, rhs *ir.Value, s Solve) *ir.Value {
	transpose := "NO_TRANSPOSE"
	if s.Conjugated {
		transpose = "ADJOINT"
	} else if s.Transposed {
		transpose = "TRANSPOSE"
	}
	return b.Make(TriangularSolve, ir.Attrs{
		"left_side":     s.LeftSide,
		"lower":         s.Lower,
		"unit_diagonal": s.UnitDiagonal,
		"transpose_a":   enum("transpose", transpose),
	}, a, rhs)
}
