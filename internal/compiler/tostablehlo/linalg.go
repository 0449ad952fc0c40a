package tostablehlo

import (
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var linalgRules = rules{
	tf.Cholesky: widening(func(l lowering, x *ir.Value) *ir.Value {
		typ := x.Type().WithElem(ir.I32)
		return l.Select(l.Ge(l.Iota(typ, x.Rank()-2), l.Iota(typ, x.Rank()-1)), l.Cholesky(x), l.zero(x))
	}),
	tf.MatrixTriangularSolve: widening(func(l lowering, matrix *ir.Value) *ir.Value {
		shape, adjoint := l.shape(), l.op.Bool("adjoint")
		matrix = l.BroadcastTo(matrix, slices.Concat(shape[:len(shape)-1], []int{matrix.Dim(-1)})...)
		conjugated := adjoint && matrix.Type().IsComplex()
		solve := hlo.Solve{LeftSide: true, Lower: l.op.Bool("lower"), Transposed: adjoint, Conjugated: conjugated}
		return l.TriangularSolve(matrix, l.BroadcastTo(l.widened(l.in(1)), shape...), solve)
	}),
}
