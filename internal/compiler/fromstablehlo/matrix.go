package fromstablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var matrixRules = rules{
	hlo.TriangularSolve: one(solve),
	hlo.Cholesky: one(func(r raising) *ir.Value {
		upper := !r.op.Bool("lower") // The transpose of a Hermitian matrix has the transposed factor.
		return r.flippedIf(upper, r.Op(tf.Cholesky, r.flippedIf(upper, r.in[0])))
	}),
}

func (b builder) flippedIf(flip bool, x *ir.Value) *ir.Value {
	if !flip {
		return x
	}
	return b.Transpose(x, append(dense.Iota(x.Rank()-2), x.Rank()-1, x.Rank()-2)...)
}

// solve transposes a system whose matrix is on the right.
func solve(r raising) *ir.Value {
	s, matrix := hlo.SolveOf(r.op), r.in[0]
	if s.UnitDiagonal {
		diagonal := r.BroadcastTo(r.ScalarLike(matrix, 1), r.Dims(matrix)[:matrix.Rank()-1]...)
		matrix = r.Op(tf.MatrixSetDiag, matrix, diagonal)
	}
	if s.Conjugated && matrix.Type().IsComplex() {
		matrix = r.Op(tf.Conj, matrix)
	}
	flip := s.Transposed == s.LeftSide
	attrs := ir.Attrs{"lower": s.Lower != flip}
	matrix = r.flippedIf(flip, matrix)
	solved := r.Make(tf.MatrixTriangularSolve, attrs, matrix, r.flippedIf(!s.LeftSide, r.in[1]))
	return r.flippedIf(!s.LeftSide, solved)
}
