package reference

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func compare(c call) *tensor.Tensor {
	related := relation(c.op, c.in[0], c.in[1])
	results := make([]bool, c.in[0].Len())
	for i := range results {
		results[i] = related(i, i)
	}
	return dense.Of(results, c.shape()...)
}

// relation returns the outcome of a compare for element i of x and element j of y.
func relation(op *ir.Op, x, y *tensor.Tensor) func(i, j int) bool {
	direction := hlo.DirectionOf(op)
	switch kind := kindOf(x.DType()); {
	case kind == ir.FloatKind && hlo.IsTotalOrder(op):
		return relate(direction, ranks(x), ranks(y), less)
	case kind == ir.FloatKind:
		return relate(direction, widen[float64](x), widen[float64](y), less)
	case kind == ir.SignedKind:
		return relate(direction, widen[int64](x), widen[int64](y), less)
	case kind == ir.ComplexKind:
		return relate(direction, widen[complex128](x), widen[complex128](y), complexLess)
	}
	return relate(direction, widen[uint64](x), widen[uint64](y), less)
}

func less[T int64 | uint64 | float64](x, y T) bool { return x < y }

func relate[T wide](direction hlo.Direction, xs, ys []T, less func(x, y T) bool) func(i, j int) bool {
	switch direction {
	case hlo.EQ:
		return func(i, j int) bool { return xs[i] == ys[j] }
	case hlo.NE:
		return func(i, j int) bool { return xs[i] != ys[j] }
	case hlo.LT:
		return func(i, j int) bool { return less(xs[i], ys[j]) }
	case hlo.LE:
		return func(i, j int) bool { return less(xs[i], ys[j]) || xs[i] == ys[j] }
	case hlo.GT:
		return func(i, j int) bool { return less(ys[j], xs[i]) }
	}
	return func(i, j int) bool { return less(ys[j], xs[i]) || xs[i] == ys[j] }
}

// ranks returns integers that are ordered as IEEE 754's total order has the floats.
func ranks(t *tensor.Tensor) []int64 {
	ranks := make([]int64, t.Len())
	for i, x := range widen[float64](t) {
		if ranks[i] = int64(math.Float64bits(x)); ranks[i] < 0 {
			ranks[i] ^= math.MaxInt64
		}
	}
	return ranks
}
