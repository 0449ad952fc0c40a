package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// A short Fourier transform is a product with a matrix, and a long one is made of short ones as Cooley and
// Tukey make it. That is more arithmetic than butterflies take, but of the kind that runs fastest.
const (
	longestWhole  = 128
	largestFactor = 32
	// longestUnsplit bounds the matrix for what is left of a length when it has no small factor.
	longestUnsplit = 1024
)

// factorOf returns 1 if a transform of this length is not to be split.
func factorOf(length int) int {
	factor := largestFactor
	for length <= longestWhole && factor > 1 || length%factor != 0 {
		factor--
	}
	return factor
}

func tooLong(length int) bool {
	for length > 0 && factorOf(length) > 1 {
		length /= factorOf(length)
	}
	return length == 0 || length > longestUnsplit
}

func fourier(b recaster, op *ir.Op) []*ir.Value {
	kind, lengths := hlo.FFTOf(op)
	if op.In(0).Type().Real() != ir.F32 || slices.ContainsFunc(lengths, tooLong) {
		return nil
	}
	z, sign, rank := b.partsOf(op.In(0)), -1.0, op.In(0).Rank()
	axes := dense.Iota(rank)[rank-len(lengths):]
	if kind == hlo.Inverse || kind == hlo.RealInverse {
		sign = 1
	} else {
		slices.Reverse(axes) // A real transform halves the last axis, which the others gain from.
	}
	for _, axis := range axes {
		length := lengths[axis-rank+len(lengths)]
		order := append(slices.Delete(dense.Iota(rank), axis, axis+1), axis)
		z = z.each(func(x *ir.Value) *ir.Value { return b.Transpose(x, order...) })
		shape := append(z.re.Shape()[:rank-1], op.Out(0).Dim(axis))
		z = z.each(func(x *ir.Value) *ir.Value { return b.Reshape(x, dense.Count(shape[:rank-1]), x.Dim(-1)) })
		z = b.transform(b.mirrored(z, length), shape[rank-1], sign)
		z = z.each(func(x *ir.Value) *ir.Value { return b.Transpose(b.Reshape(x, shape...), dense.Inverse(order)...) })
	}
	if sign > 0 {
		z = z.each(func(x *ir.Value) *ir.Value { return b.Mul(x, b.Like(x, 1/float64(dense.Count(lengths)))) })
	}
	if kind == hlo.RealInverse {
		return []*ir.Value{z.re}
	}
	return []*ir.Value{b.Complex(z.re, z.im)}
}

// mirrored completes rows that hold half of a real signal's spectrum.
func (b recaster) mirrored(z complexParts, length int) complexParts {
	missing := length - z.re.Dim(1)
	if missing <= 0 {
		return z
	}
	rest := z.each(func(x *ir.Value) *ir.Value { return b.Reverse(b.SliceAxis(x, 1, 1, 1+missing), 1) })
	return complexParts{b.Concatenate(1, z.re, rest.re), b.Concatenate(1, z.im, b.Neg(rest.im))}
}

// transform returns the first frequencies of each row.
func (b recaster) transform(z complexParts, frequencies int, sign float64) complexParts {
	rows, length := z.re.Dim(0), z.re.Dim(1)
	first := factorOf(length)
	if first == 1 {
		return b.times(z, b.roots(length, frequencies, length, sign), b.MatMul)
	}
	second := length / first
	// swapped takes each row as a matrix, and returns the rows of its transpose.
	swapped := func(z complexParts, down, across int) complexParts {
		return z.each(func(x *ir.Value) *ir.Value {
			return b.Reshape(b.Transpose(b.Reshape(x, rows, down, across), 0, 2, 1), rows*across, down)
		})
	}
	z = b.transform(swapped(z, first, second), first, sign)
	z = z.each(func(x *ir.Value) *ir.Value { return b.Reshape(x, rows, second, first) })
	z = b.times(z, b.roots(second, first, length, sign), b.Mul)
	needed := dense.CeilDiv(frequencies, first)
	z = swapped(b.transform(swapped(z, second, first), needed, sign), first, needed)
	return z.each(func(x *ir.Value) *ir.Value {
		return b.SliceAxis(b.Reshape(x, rows, needed*first), 1, 0, frequencies)
	})
}

// roots returns the matrix of exp(sign·2πi·row·column/order).
func (b recaster) roots(rows, columns, order int, sign float64) complexParts {
	matrix := func(name string, f func(float64) float64) *ir.Value {
		compute := func([]*tensor.Tensor) *tensor.Tensor {
			values := make([]float32, rows*columns)
			for i := range values {
				// At right angles the result must be exact, or a real signal would gain an imaginary mean.
				power := i / columns * (i % columns) % order
				values[i] = float32(f(sign * 2 * math.Pi * float64(power) / float64(order)))
				if 4*power%order == 0 {
					values[i] = float32(math.Round(float64(values[i])))
				}
			}
			return dense.Of(values, rows, columns)
		}
		return b.Constant(ir.Recipe(ir.Tensor(ir.F32, rows, columns), fmt.Sprint(name, order, sign), compute))
	}
	return complexParts{matrix("cos", math.Cos), matrix("sin", math.Sin)}
}
