package autodiff

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var matrixRules = rules{
	hlo.FFT:             fftGradient,
	hlo.Cholesky:        onReals(choleskyGradient),
	hlo.TriangularSolve: onReals(triangularSolveGradient),

	// StableHLO cannot express these.
	tf.MatrixSolve: onReals(solveGradient),
	tf.MatrixInverse: onReals(func(s step) *ir.Value {
		return s.flippedIf(s.op.Bool("adjoint"), s.Neg(s.MatMul(s.flipped(s.y), s.MatMul(s.dy, s.flipped(s.y)))))
	}),
	tf.MatrixDeterminant:    onReals(func(s step) *ir.Value { return s.timesInverse(s.Mul(s.dy, s.y)) }),
	tf.LogMatrixDeterminant: onReals(func(s step) *ir.Value { return s.timesInverse(s.sweep.total(s.op.Out(1))) }),
}

func onReals(real rule) rule {
	return func(s step) *ir.Value {
		if s.x.Type().IsComplex() {
			refuse(s.op, " on complex numbers")
		}
		return real(s)
	}
}

func fftGradient(s step) *ir.Value {
	kind, lengths := hlo.FFTOf(s.op)
	last, length := s.x.Rank()-1, lengths[len(lengths)-1]
	switch kind {
	case hlo.RealForward:
		missing := make([]int, last+1)
		missing[last] = length - s.y.Dim(last)
		return s.Real(s.FFT(s.Pad(s.dy, s.Scalar(s.dy.Elem(), 0), nil, missing, nil), hlo.Forward, lengths...))
	case hlo.RealInverse: // Each frequency stands for its mirror image too, unless it is that itself.
		weights := make([]float64, s.x.Dim(last))
		for i := range weights {
			if weights[i] = 1 / float64(dense.Count(lengths)); i > 0 && 2*i != length {
				weights[i] *= 2
			}
		}
		spectrum := conjugate(s.Builder, s.FFT(s.dy, hlo.RealForward, lengths...))
		return s.Mul(spectrum, s.ConstantOf(dense.FromNumbers(s.x.Type().DType(), weights, len(weights))))
	}
	return s.FFT(s.dy, kind, lengths...) // Its matrix is symmetric.
}

func (s step) flipped(x *ir.Value) *ir.Value {
	return s.Transpose(x, append(dense.Iota(x.Rank()-2), x.Rank()-1, x.Rank()-2)...)
}

func (s step) flippedIf(flip bool, x *ir.Value) *ir.Value {
	if flip {
		return s.flipped(x)
	}
	return x
}

// triangle keeps the elements of matrices whose row has a relation to their column.
func (s step) triangle(x *ir.Value, relation hlo.Direction) *ir.Value {
	places := x.Type().WithElem(ir.I32)
	return s.Select(s.Compare(relation, s.Iota(places, x.Rank()-2), s.Iota(places, x.Rank()-1)), x, s.number(0))
}

// choleskyGradient gives a symmetric gradient, as TensorFlow does, since the matrix is taken to be symmetric.
func choleskyGradient(s step) *ir.Value {
	upper := !s.op.Bool("lower")
	factor, gradient := s.triangle(s.flippedIf(upper, s.y), hlo.GE), s.triangle(s.flippedIf(upper, s.dy), hlo.GE)
	product := s.MatMul(s.flipped(factor), gradient)
	middle := s.Sub(s.triangle(product, hlo.GE), s.Mul(s.number(0.5), s.triangle(product, hlo.EQ)))
	fromLeft := s.TriangularSolve(factor, middle, hlo.Solve{LeftSide: true, Lower: true, Transposed: true})
	half := s.TriangularSolve(factor, fromLeft, hlo.Solve{Lower: true})
	return s.Mul(s.number(0.5), s.Add(half, s.flipped(half)))
}

func triangularSolveGradient(s step) *ir.Value {
	solve := hlo.SolveOf(s.op)
	transposed := hlo.Solve{
		LeftSide: solve.LeftSide, Lower: solve.Lower, UnitDiagonal: solve.UnitDiagonal, Transposed: !solve.Transposed,
	}
	back := s.TriangularSolve(s.in(0), s.dy, transposed)
	if s.index == 1 {
		return back
	}
	left, right := back, s.flipped(s.y)
	if !solve.LeftSide {
		left, right = right, left
	}
	read := map[[2]bool]hlo.Direction{
		{true, false}: hlo.GE, {true, true}: hlo.GT,
		{false, false}: hlo.LE, {false, true}: hlo.LT,
	}
	whole := s.flippedIf(solve.Transposed, s.Neg(s.MatMul(left, right)))
	return s.triangle(whole, read[[2]bool{solve.Lower, solve.UnitDiagonal}])
}

func solveGradient(s step) *ir.Value {
	adjoint := s.op.Bool("adjoint")
	back := s.Make(tf.MatrixSolve, ir.Attrs{"adjoint": !adjoint}, s.in(0), s.dy)
	if s.index == 1 {
		return back
	}
	return s.flippedIf(adjoint, s.Neg(s.MatMul(back, s.flipped(s.y))))
}

// timesInverse scales the transposed inverse of each matrix.
func (s step) timesInverse(factors *ir.Value) *ir.Value {
	rank := s.x.Rank()
	scale := restored(s.Builder, factors, s.x.Shape(), rank-2, rank-1)
	return s.Mul(scale, s.Make(tf.MatrixInverse, ir.Attrs{"adjoint": true}, s.x))
}
