package compare

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Nudge moves floats, each up or down by a random part of a share of its size. With the same seed, the
// opposite share moves each the other way.
type Nudge struct {
	Share float64
	Seed  uint64
}

func (n Nudge) tensor(t *tensor.Tensor, salt uint64) *tensor.Tensor {
	if !ir.TypeOf(t).IsFloat() {
		return t
	}
	random := rand.New(rand.NewPCG(n.Seed, salt))
	if t.DType() == tensor.Float32 { // Weights are large, and mostly of this type.
		moved := t.Clone()
		nudgeAll(dense.Values[float32](moved), n.Share, random)
		return moved
	}
	values := dense.Numbers[float64](t)
	nudgeAll(values, n.Share, random)
	return dense.FromNumbers(t.DType(), values, t.Shape()...)
}

func nudgeAll[T float32 | float64](values []T, share float64, random *rand.Rand) {
	for i := range values {
		values[i] *= T(1 + share*(2*random.Float64()-1))
	}
}

// Calls returns the calls with their inputs moved.
func (n Nudge) Calls(calls []Call) []Call {
	nudged := slices.Clone(calls)
	for i, call := range calls {
		nudged[i].Inputs = Tensors{}
		for salt, name := range slices.Sorted(maps.Keys(call.Inputs)) {
			nudged[i].Inputs[name] = n.tensor(call.Inputs[name], uint64(i<<16+salt))
		}
	}
	return nudged
}

// Module returns a copy of a module with its weights moved. Scalars stay, since they may decide a shape.
func (n Nudge) Module(m ir.Module) ir.Module {
	nudged, salt := m.Clone(), uint64(1<<32)
	for op := range nudged.Walk() {
		weights, ok := op.Attrs["value"].(*ir.Constant)
		if !ok || !weights.Type().IsFloat() || weights.Type().Count() <= 1 || weights.Splat() != nil {
			continue
		}
		salt++
		own := salt
		move := func(in []*tensor.Tensor) *tensor.Tensor { return n.tensor(in[0], own) }
		op.SetAttr("value", ir.Recipe(weights.Type(), fmt.Sprint("nudged", n, own), move, weights))
	}
	return nudged
}
