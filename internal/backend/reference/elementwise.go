package reference

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// functionOf returns what an elementwise op does to the widened elements of a dtype.
func functionOf[T wide](def *ir.Def, dtype tensor.DType) func(x, y T) T {
	f := functions[def]
	if onBits := f.bits; onBits != nil {
		width := ir.ElemOf(dtype).Width()
		mask := uint64(math.MaxUint64) >> (64 - width)
		f.unsigned = func(x, y uint64) uint64 { return onBits(x&mask, y&mask, width) & mask }
		f.signed = func(x, y int64) int64 { return int64(f.unsigned(uint64(x), uint64(y))) }
	}
	chosen, _ := byKind[any](dtype, f.signed, f.unsigned, f.float, f.complex).(func(x, y T) T)
	if chosen == nil {
		diag.Throwf("%s is not defined on %v", def.ShortName(), dtype)
	}
	return chosen
}

// apply runs an elementwise op of one or two operands that has a row in functions.
func apply(def *ir.Def, result tensor.DType, operands ...*tensor.Tensor) *tensor.Tensor {
	apply := byKind(operands[0].DType(), applyAs[int64], applyAs[uint64], applyAs[float64], applyAs[complex128])
	return apply(def, result, operands)
}

func applyAs[T wide](def *ir.Def, result tensor.DType, operands []*tensor.Tensor) *tensor.Tensor {
	f, xs := functionOf[T](def, operands[0].DType()), widen[T](operands[0])
	ys := xs
	if len(operands) > 1 {
		ys = widen[T](operands[1])
	}
	for i, x := range xs {
		xs[i] = f(x, ys[i])
	}
	return narrow(result, xs, operands[0].Shape())
}

// spread repeats a scalar to a shape, and returns any other tensor as it is.
func spread(t *tensor.Tensor, shape []int) *tensor.Tensor {
	if t.Rank() > 0 {
		return t
	}
	return dense.Strided(t, 0, shape, make([]int, len(shape)))
}

func clamp(c call) *tensor.Tensor {
	raised := apply(hlo.Max, c.dtype(), c.in[1], spread(c.in[0], c.shape()))
	return apply(hlo.Min, c.dtype(), raised, spread(c.in[2], c.shape()))
}

func choose(c call) *tensor.Tensor {
	result := c.in[2].Clone()
	for i, holds := range dense.Values[bool](spread(c.in[0], c.shape())) {
		if holds {
			dense.Copy(result, i, c.in[1], i, 1)
		}
	}
	return result
}

func pair(c call) *tensor.Tensor {
	values := widen[complex128](c.in[0])
	for i, y := range widen[float64](c.in[1]) {
		values[i] = complex(real(values[i]), y)
	}
	return narrow(c.dtype(), values, c.shape())
}

func bitcast(c call) *tensor.Tensor {
	return diag.Must(tensor.FromBytes(c.dtype(), c.in[0].Bytes(), c.shape()...))
}

func convert(c call) *tensor.Tensor {
	x, to := c.in[0], c.op.Out(0).Type()
	from := kindOf(x.DType())
	if from == ir.ComplexKind && !to.IsComplex() {
		x, from = narrow(tensor.Float64, widen[complex128](x), c.shape()), ir.FloatKind
	}
	if from == ir.FloatKind && to.IsInteger() {
		return saturate(widen[float64](x), to)
	}
	convert := byKind(x.DType(), convertAs[int64], convertAs[uint64], convertAs[float64], convertAs[complex128])
	return convert(x, to.DType())
}

func convertAs[T wide](x *tensor.Tensor, to tensor.DType) *tensor.Tensor {
	return narrow(to, widen[T](x), x.Shape())
}

// saturate truncates floats to integers. Go leaves the result undefined where they do not fit.
func saturate(values []float64, to *ir.Type) *tensor.Tensor {
	low, high := to.IntRange()
	integers := make([]uint64, len(values))
	for i, x := range values {
		switch {
		case x >= float64(high):
			integers[i] = high
		case x <= float64(low):
			integers[i] = uint64(low)
		case x < 0:
			integers[i] = uint64(int64(x))
		case x > 0:
			integers[i] = uint64(x)
		}
	}
	return narrow(to.DType(), integers, to.Shape())
}
