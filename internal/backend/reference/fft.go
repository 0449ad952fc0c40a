package reference

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

func fft(c call) *tensor.Tensor {
	kind, lengths := hlo.FFTOf(c.op)
	values, shape, result := widen[complex128](c.in[0]), c.in[0].Shape(), c.shape()
	if len(values) == 0 {
		return dense.Zeros(c.dtype(), result...)
	}
	// The last axis goes last, which is when a real inverse finds the symmetry that it relies on.
	for i, length := range lengths {
		axis := len(shape) - len(lengths) + i
		roots := rootsOfUnity(length, kind == hlo.Inverse || kind == hlo.RealInverse)
		values = c.mapLines(values, shape, axis, result[axis], func(line []complex128) []complex128 {
			for k := len(line); k < length; k++ {
				line = append(line, cmplx.Conj(line[length-k]))
			}
			return transform(line, 1, length, roots)
		})
		shape[axis] = result[axis]
	}
	if kind == hlo.Inverse || kind == hlo.RealInverse {
		count := float64(dense.Count(lengths))
		for i, z := range values {
			values[i] = complex(real(z)/count, imag(z)/count)
		}
	}
	return narrow(c.dtype(), values, result)
}

// mapLines replaces each line along an axis by the first length elements of what f makes of it.
func (m *machine) mapLines(
	values []complex128, shape []int, axis, length int, f func([]complex128) []complex128,
) []complex128 {
	outer, inner := dense.Count(shape[:axis]), dense.Count(shape[axis+1:])
	mapped, line := make([]complex128, outer*length*inner), make([]complex128, shape[axis])
	for _, at := range indices([]int{outer, inner}) {
		m.checkCancelled()
		for k := range line {
			line[k] = values[(at[0]*len(line)+k)*inner+at[1]]
		}
		for k, z := range f(line)[:length] {
			mapped[(at[0]*length+k)*inner+at[1]] = z
		}
	}
	return mapped
}

func rootsOfUnity(n int, inverse bool) []complex128 {
	roots := make([]complex128, n)
	for k := range roots {
		roots[k] = cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
	}
	if inverse {
		slices.Reverse(roots[1:])
	}
	return roots
}

// transform returns the discrete Fourier transform of the n elements of x that lie stride apart. It
// splits them by the least factor of n, as Cooley and Tukey do.
func transform(x []complex128, stride, n int, roots []complex128) []complex128 {
	if n == 1 {
		return x[:1]
	}
	factor := 2
	for n%factor != 0 {
		factor++
	}
	sums := make([]complex128, n)
	for r := range factor {
		part := transform(x[r*stride:], stride*factor, n/factor, roots)
		for k := range sums {
			sums[k] += part[k%len(part)] * roots[r*k%n*stride]
		}
	}
	return sums
}
