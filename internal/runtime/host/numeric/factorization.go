package numeric

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

// Factorizations into unitary matrices. Every dtype is computed as complex128.
var factorizationKernels = host.Table{
	host.Bind(qr, tf.Qr),
	host.Bind(eigen, tf.SelfAdjointEigV2),
	host.Bind(svd, tf.Svd),
}

// inner returns the sum of x's conjugate times y.
func inner(x, y []complex128) (sum complex128) {
	for i, z := range x {
		sum += cmplx.Conj(z) * y[i]
	}
	return sum
}

func norm(x []complex128) float64 { return math.Sqrt(real(inner(x, x))) }

// triangulate makes a upper triangular by Householder's reflections, and returns their product: the adjoint
// of the q in a = q·r.
func triangulate(c *host.Call, a matrix, columns int) matrix {
	product := identity(len(a))
	for k := range min(len(a), columns) {
		c.CheckCancelled()
		v := make([]complex128, len(a)-k)
		for i := range v {
			v[i] = a[k+i][k]
		}
		if norm(v[1:]) == 0 && imag(v[0]) == 0 {
			continue
		}
		diagonal := complex(-math.Copysign(norm(v), real(v[0])), 0)
		v[0] -= diagonal
		scale := 1 / (diagonal * cmplx.Conj(v[0]))
		for _, m := range []matrix{a[k:], product[k:]} {
			along := make([]complex128, len(m[0]))
			for i, row := range m {
				addRow(along, cmplx.Conj(v[i]), row)
			}
			for i, row := range m {
				addRow(row, scale*v[i], along)
			}
		}
		for i := range v[1:] {
			a[k+1+i][k] = 0
		}
	}
	return product
}

func qr(c *host.Call) {
	all, batch, rows, columns := matricesOf(c, c.In(0))
	kept, qs := tf.FactorSize(c.Op, rows, columns), make([]matrix, len(all))
	for i, a := range all {
		qs[i], all[i] = triangulate(c, a, columns)[:kept].adjoint(rows), a[:kept]
	}
	q := fromMatrices(c.DType(0), qs, append(batch, rows, kept)...)
	r := fromMatrices(c.DType(0), all, append(batch, kept, columns)...)
	c.Return(q, r)
}

// orthogonalize rotates pairs of rows of a, by Jacobi's method, until all are orthogonal. It returns the
// rotations' product, and leaves both in order of falling length of a's rows.
func orthogonalize(c *host.Call, a matrix) matrix {
	const sweeps, precision = 60, 1e-15
	product := identity(len(a))
	for sweep, settled := 0, false; !settled && sweep < sweeps; sweep++ {
		settled = true
		for p := range a {
			c.CheckCancelled()
			for q := range p {
				first, second, shared := norm(a[p]), norm(a[q]), inner(a[p], a[q])
				size := cmplx.Abs(shared)
				diag.Require(host.IsFinite(first+second), "the matrix holds values that are not finite")
				if size <= precision*first*second {
					continue
				}
				sin, cos := math.Sincos(math.Atan(2*size/(second*second-first*first)) / 2)
				rotation := complex(sin/size, 0) * shared
				for _, m := range []matrix{a, product} {
					for j := range m[p] {
						x, y := m[p][j], m[q][j]
						m[p][j] = complex(cos, 0)*x - cmplx.Conj(rotation)*y
						m[q][j] = rotation*x + complex(cos, 0)*y
					}
				}
				settled = false
			}
		}
	}
	order := dense.Iota(len(a))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(norm(a[j]), norm(a[i])) })
	copy(a, dense.Pick(a, order))
	return dense.Pick(product, order)
}

// eigen shifts a Hermitian matrix until it is positive definite, where singular vectors are eigenvectors.
func eigen(c *host.Call) {
	all, batch, n, columns := matricesOf(c, c.In(0))
	ir.SameSize(n, columns)
	var values []float64
	for i, a := range all {
		for row := range a {
			for column := range row {
				a[column][row] = cmplx.Conj(a[row][column])
			}
		}
		shift := 2 * norm(slices.Concat(a...))
		for k := range a {
			a[k][k] = complex(real(a[k][k])+shift, 0)
		}
		vectors := orthogonalize(c, a)
		slices.Reverse(vectors)
		for _, row := range slices.Backward(a) {
			values = append(values, norm(row)-shift)
		}
		all[i] = vectors.adjoint(n)
	}
	c.Return(dense.FromNumbers(c.DType(0), values, append(batch, n)...), c.Zeros(c.DType(0), 0))
	if c.Op.Bool("compute_v") {
		c.Outputs[1] = fromMatrices(c.DType(0), all, c.In(0).Shape()...)
	}
}

// singular factors a matrix that has no more rows than columns. It returns the singular values, and the
// adjoints of the square matrices of left and right vectors.
func singular(c *host.Call, a matrix, columns int) (values []float64, left, right matrix) {
	left = orthogonalize(c, a)
	// The rows are now orthogonal, so triangulating their adjoint completes them to a basis, up to signs.
	r := a.adjoint(columns)
	right = triangulate(c, r, len(a))
	for k, row := range a {
		values = append(values, norm(row))
		if real(r[k][k]) < 0 {
			addRow(right[k], -2, slices.Clone(right[k]))
		}
	}
	return values, left, right
}

func svd(c *host.Call) {
	all, batch, rows, columns := matricesOf(c, c.In(0))
	leftKept, rightKept := tf.FactorSize(c.Op, rows, columns), tf.FactorSize(c.Op, columns, rows)
	var values []float64
	var us, vs []matrix
	for _, a := range all {
		var s []float64
		var left, right matrix
		if rows <= columns {
			s, left, right = singular(c, a, columns)
		} else {
			s, right, left = singular(c, a.adjoint(columns), rows)
		}
		values = append(values, s...)
		us = append(us, left[:leftKept].adjoint(rows))
		vs = append(vs, right[:rightKept].adjoint(columns))
	}
	dtype := c.DType(0)
	singularValues := dense.FromNumbers(dtype, values, append(batch, min(rows, columns))...)
	c.Return(singularValues, c.Zeros(dtype, 0), c.Zeros(dtype, 0))
	if c.Op.Bool("compute_uv") {
		c.Outputs[1] = fromMatrices(dtype, us, append(batch, rows, leftKept)...)
		c.Outputs[2] = fromMatrices(dtype, vs, append(batch, columns, rightKept)...)
	}
}
