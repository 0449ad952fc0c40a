package numeric

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// What Gaussian elimination gives. Every dtype is computed as complex128.
var solveKernels = host.Table{
	host.Bind(func(c *host.Call) { c.Return(solve(c, c.In(1))) }, tf.MatrixSolve),
	host.Bind(invert, tf.MatrixInverse),
	host.Bind(determinants, tf.MatrixDeterminant, tf.LogMatrixDeterminant),
	host.Bind(lowerUpper, tf.Lu),
	host.Bind(solveTridiagonal, tf.TridiagonalSolve),
}

// matrix is a list of rows.
type matrix [][]complex128

func newMatrix(rows, columns int) matrix {
	m := make(matrix, rows)
	for i := range m {
		m[i] = make([]complex128, columns)
	}
	return m
}

func identity(n int) matrix {
	m := newMatrix(n, n)
	for i := range m {
		m[i][i] = 1
	}
	return m
}

// adjoint returns the conjugate transpose of a matrix with so many columns.
func (m matrix) adjoint(columns int) matrix {
	flipped := newMatrix(columns, len(m))
	for i, row := range m {
		for j, z := range row {
			flipped[j][i] = cmplx.Conj(z)
		}
	}
	return flipped
}

// matricesOf returns copies of the matrices in the last two axes of t.
func matricesOf(c *host.Call, t *tensor.Tensor) (all []matrix, batch []int, rows, columns int) {
	shape, values := t.Shape(), dense.Complexes(t)
	diag.Require(len(shape) >= 2, "matrices need rank 2 or more, but shape %v is given", shape)
	batch, rows, columns = slices.Clip(shape[:len(shape)-2]), shape[len(shape)-2], shape[len(shape)-1]
	all = make([]matrix, c.CheckCount(dense.Count(batch), "matrices"))
	for i := range all {
		for row := range rows {
			all[i] = append(all[i], values[(i*rows+row)*columns:][:columns:columns])
		}
	}
	return all, batch, rows, columns
}

func fromMatrices(dtype tensor.DType, all []matrix, shape ...int) *tensor.Tensor {
	return dense.FromComplexes(dtype, slices.Concat(slices.Concat(all...)...), shape...)
}

// addRow adds a multiple of one row to another.
func addRow(to []complex128, factor complex128, row []complex128) {
	for i, z := range row {
		to[i] += factor * z
	}
}

// eliminate replaces a by its upper factor, with the lower one below the diagonal, by partial pivoting. It
// does the same to the rows of b, and returns the sign of the permutation of the rows.
func eliminate(c *host.Call, a, b matrix) (sign complex128) {
	sign = 1
	for k := range a {
		c.CheckCancelled()
		pivot := k
		for i := k + 1; i < len(a); i++ {
			if cmplx.Abs(a[i][k]) > cmplx.Abs(a[pivot][k]) {
				pivot = i
			}
		}
		if pivot != k {
			a[k], a[pivot], b[k], b[pivot], sign = a[pivot], a[k], b[pivot], b[k], -sign
		}
		for i := k + 1; i < len(a) && a[k][k] != 0; i++ {
			a[i][k] /= a[k][k]
			addRow(a[i][k+1:], -a[i][k], a[k][k+1:])
			addRow(b[i], -a[i][k], b[k])
		}
	}
	return sign
}

func solve(c *host.Call, rhs *tensor.Tensor) *tensor.Tensor {
	systems, batch, n, columns := matricesOf(c, c.In(0))
	solutions, rhsBatch, rows, _ := matricesOf(c, rhs)
	ir.SameShape(append(batch, n, columns), append(rhsBatch, rows, rows))
	for i, a := range systems {
		if c.Op.Bool("adjoint") {
			a = a.adjoint(n)
		}
		x := solutions[i]
		eliminate(c, a, x)
		for k := n - 1; k >= 0; k-- {
			diag.Require(a[k][k] != 0, "the matrix is not invertible")
			for j := range x[k] {
				x[k][j] /= a[k][k]
			}
			for above := range k {
				addRow(x[above], -a[above][k], x[k])
			}
		}
	}
	return fromMatrices(c.DType(0), solutions, rhs.Shape()...)
}

func lowerUpper(c *host.Call) {
	all, batch, n, columns := matricesOf(c, c.In(0))
	var order []int
	for _, a := range all {
		original := slices.Clone(a)
		eliminate(c, a, newMatrix(ir.SameSize(n, columns), 0))
		for k, row := range a {
			diag.Require(row[k] != 0, "the matrix is not invertible")
			isRow := func(other []complex128) bool { return &other[0] == &row[0] }
			order = append(order, slices.IndexFunc(original, isRow))
		}
	}
	factors := fromMatrices(c.DType(0), all, c.In(0).Shape()...)
	c.Return(factors, dense.FromNumbers(c.DType(1), order, append(batch, n)...))
}

// solveTridiagonal pivots between neighbouring rows, which fills a second diagonal above the main one.
func solveTridiagonal(c *host.Call) {
	systems, batch, three, n := matricesOf(c, c.In(0))
	solutions, rhsBatch, rows, columns := matricesOf(c, c.In(1))
	ir.SameShape(append(batch, three, n), append(rhsBatch, 3, rows))
	for s, diagonals := range systems {
		x, band := solutions[s], newMatrix(n, 3)
		for k := range n {
			copy(band[k], []complex128{diagonals[2][k], diagonals[1][k], diagonals[0][k]})
		}
		singular := false
		for k := range n {
			// Row k now starts at the main diagonal, and so lines up with the next.
			if band[k] = append(band[k][1:], 0); k+1 < n {
				if cmplx.Abs(band[k+1][0]) > cmplx.Abs(band[k][0]) {
					band[k], band[k+1], x[k], x[k+1] = band[k+1], band[k], x[k+1], x[k]
				}
				factor := -band[k+1][0] / band[k][0]
				addRow(band[k+1], factor, band[k])
				addRow(x[k+1], factor, x[k])
			}
			singular = singular || band[k][0] == 0
		}
		for k := n - 1; k >= 0; k-- {
			for next := k + 1; next < min(k+3, n); next++ {
				addRow(x[k], -band[k][next-k], x[next])
			}
			for j := range columns {
				if x[k][j] /= band[k][0]; singular {
					x[k][j] = cmplx.NaN()
				}
			}
		}
	}
	c.Return(fromMatrices(c.DType(0), solutions, c.In(1).Shape()...))
}

func determinants(c *host.Call) {
	all, batch, n, columns := matricesOf(c, c.In(0))
	signs, logs := make([]complex128, len(all)), make([]float64, len(all))
	for i, a := range all {
		signs[i] = eliminate(c, a, newMatrix(ir.SameSize(n, columns), 0))
		for k := range a {
			size := cmplx.Abs(a[k][k])
			signs[i] = signs[i] * a[k][k] / complex(max(size, math.SmallestNonzeroFloat64), 0)
			logs[i] += math.Log(size)
		}
	}
	if c.Op.Is(tf.LogMatrixDeterminant) {
		c.Return(dense.FromComplexes(c.DType(0), signs, batch...), dense.FromNumbers(c.DType(0), logs, batch...))
		return
	}
	for i, log := range logs {
		signs[i] *= complex(math.Exp(log), 0)
	}
	c.Return(dense.FromComplexes(c.DType(0), signs, batch...))
}

func invert(c *host.Call) {
	n := c.In(0).Dim(c.In(0).Rank() - 1)
	unit := dense.FromComplexes(c.DType(0), slices.Concat(identity(n)...), n, n)
	c.Return(solve(c, c.BroadcastTo(unit, c.In(0).Shape())))
}
