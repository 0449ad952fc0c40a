package compare

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Stored returns real numbers as the integers of a type that is quantized with one scale. It leaves any
// other tensor as it is.
func Stored(typ *ir.Type, t *tensor.Tensor) *tensor.Tensor {
	q := typ.Quant()
	if q == nil || t.DType() != tensor.Float32 {
		return t
	}
	values := dense.Numbers[float64](t)
	for i, x := range values {
		values[i] = min(max(math.Round(x/q.Scales[0])+float64(q.ZeroPoints[0]), float64(q.Min)), float64(q.Max))
	}
	return dense.FromNumbers(typ.DType(), values, t.Shape()...)
}

// Real is the inverse of Stored.
func Real(typ *ir.Type, t *tensor.Tensor) *tensor.Tensor {
	q := typ.Quant()
	if q == nil {
		return t
	}
	values := dense.Numbers[float32](t)
	for i, x := range values {
		values[i] = (x - float32(q.ZeroPoints[0])) * float32(q.Scales[0])
	}
	return dense.Of(values, t.Shape()...)
}
