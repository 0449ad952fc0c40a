package reference

import (
	"math"
	"math/cmplx"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// swapped transposes each matrix if a condition holds.
func swapped(t *tensor.Tensor, condition bool) *tensor.Tensor {
	if !condition {
		return t
	}
	return dense.Transpose(t, append(dense.Iota(t.Rank()-2), t.Rank()-1, t.Rank()-2))
}

func cholesky(c call) *tensor.Tensor {
	upper := !c.op.Bool("lower") // The upper factor of a is the transposed lower factor of its transpose.
	values, n := widen[complex128](swapped(c.in[0], upper)), c.in[0].Dim(c.in[0].Rank()-1)
	for start := 0; start < len(values); start += n * n {
		if a := values[start:][:n*n]; !c.factor(a, n) {
			for i := range a {
				a[i] = complex(math.NaN(), math.NaN())
			}
		}
	}
	return swapped(narrow(c.dtype(), values, c.shape()), upper)
}

// factor turns a matrix into its lower Cholesky factor, and reports whether it has one.
func (m *machine) factor(a []complex128, n int) bool {
	for i := range n {
		m.checkCancelled()
		for j := range i + 1 {
			rest := a[i*n+j]
			for k := range j {
				rest -= a[i*n+k] * cmplx.Conj(a[j*n+k])
			}
			switch {
			case j < i:
				a[i*n+j] = rest / a[j*n+j]
			case real(rest) > 0:
				a[i*n+j] = complex(math.Sqrt(real(rest)), 0)
			default:
				return false
			}
		}
		clear(a[i*n+i+1 : (i+1)*n])
	}
	return true
}

func triangularSolve(c call) *tensor.Tensor {
	if c.op.Out(0).Type().IsComplex() {
		return solveAs(c, cmplx.Conj)
	}
	return solveAs(c, func(x float64) float64 { return x })
}

func solveAs[T float64 | complex128](c call, conjugate func(T) T) *tensor.Tensor {
	s := hlo.SolveOf(c.op)
	// x·a = b is aᵀ·xᵀ = bᵀ, so every case comes to a system on the left.
	flip, rhs := s.Transposed == s.LeftSide, swapped(c.in[1], !s.LeftSide)
	matrices, values := widen[T](swapped(c.in[0], flip)), widen[T](rhs)
	for i := 0; s.Conjugated && i < len(matrices); i++ {
		matrices[i] = conjugate(matrices[i])
	}
	n, columns := rhs.Dim(rhs.Rank()-2), rhs.Dim(rhs.Rank()-1)
	rows := dense.Iota(n)
	for i := 0; s.Lower == flip && i < n; i++ {
		rows[i] = n - 1 - i
	}
	for item := range dense.Count(rhs.Shape()[:rhs.Rank()-2]) {
		a, x := matrices[item*n*n:], values[item*n*columns:]
		for solved, i := range rows {
			c.checkCancelled()
			for j := range columns {
				for _, k := range rows[:solved] {
					x[i*columns+j] -= a[i*n+k] * x[k*columns+j]
				}
				if !s.UnitDiagonal {
					x[i*columns+j] /= a[i*n+i]
				}
			}
		}
	}
	return swapped(narrow(c.dtype(), values, rhs.Shape()), !s.LeftSide)
}
