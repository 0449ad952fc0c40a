package runner

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// combiningMove returns the step of a scatter that combines its updates with what is there.
func (l *Linker) combiningMove(planned *plan.Move) Step {
	switch planned.To.Buffer.Type {
	case tensor.Float32:
		return combining(l, planned, combiner[float32](planned.Combine))
	case tensor.Float64:
		return combining(l, planned, combiner[float64](planned.Combine))
	case tensor.Int32:
		return combining(l, planned, combiner[int32](planned.Combine))
	}
	return combining(l, planned, combiner[int64](planned.Combine))
}

func combiner[T dense.Number](op *ir.Def) func(x, y T) T {
	switch op {
	case stablehlo.Add:
		return func(x, y T) T { return x + y }
	case stablehlo.Mul:
		return func(x, y T) T { return x * y }
	case stablehlo.Max:
		return func(x, y T) T { return max(x, y) }
	}
	return func(x, y T) T { return min(x, y) }
}

func combining[T any](l *Linker, planned *plan.Move, combine func(x, y T) T) Step {
	m := newMove[T](l, planned)
	m.line = func(dst, src []T, to, from, count, toStep, fromStep int) {
		for i := range count {
			dst[to+i*toStep] = combine(dst[to+i*toStep], src[from+i*fromStep])
		}
	}
	return m
}
