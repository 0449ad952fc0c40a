package cpu_test

import (
	"math"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// windowError bounds an output's error, as a share of the sum of the sizes of its own terms.
const windowError = 16 * 0x1p-23

// awkward returns normal numbers among which lie many zeros, or a few of each rare value.
func (g *graph) awkward(rare []float64, shape ...int) *tensor.Tensor {
	density := []float64{1, 0.5, 0.002}[g.IntN(3)]
	values := make([]float64, dense.Count(shape))
	for i := range values {
		if g.Float64() < density {
			values[i] = g.NormFloat64()
		}
	}
	for _, value := range rare {
		if g.IntN(2) == 0 {
			values[g.IntN(len(values))] = value
		}
	}
	return dense.FromNumbers(tensor.Float32, values, shape...)
}

// awkwardLayer returns a product that is linear in each of two operands of the given shapes.
func (g *graph) awkwardLayer() (product func(g *graph, x, w *ir.Value) *ir.Value, xShape, wShape []int) {
	channels := []int{1, 3, 16, 32, 40}
	inputs, outputs := channels[g.IntN(len(channels))], channels[g.IntN(len(channels))]
	if g.IntN(4) == 0 {
		product = func(g *graph, x, w *ir.Value) *ir.Value { return g.MatMul(x, w) }
		return product, []int{1 + g.IntN(20), 9 * inputs}, []int{9 * inputs, outputs}
	}
	size, stride, groups := []int{1, 3, 3, 3, 5}[g.IntN(5)], 1+g.IntN(4)/3, 1
	wShape = []int{size, size, inputs, outputs}
	if g.IntN(4) == 0 {
		groups, wShape = inputs, []int{size, size, 1, inputs}
	}
	product = func(g *graph, x, w *ir.Value) *ir.Value { return g.Convolution(x, w, sameConv(size, stride, groups)) }
	return product, []int{1 + g.IntN(2), 1 + g.IntN(14), 1 + g.IntN(14), inputs}, wShape
}

func (g *graph) resultOn(t *testing.T, device backend.Device) []float64 {
	outputs := g.outputs()
	if err := g.compile(t, device).Run(t.Context(), g.inputs, outputs); err != nil {
		t.Fatal(err)
	}
	return dense.Numbers[float64](outputs[0])
}

// No outlier or NaN may reach an output that does not see it, and a window of zeros must give exactly 0.
func TestEachOutputIsAsGoodAsItsWindow(t *testing.T) {
	rareData := []float64{1e9, -1e30, 1e-25, math.NaN(), math.Inf(1)}
	for seed := range uint64(60) {
		g, sizes := newGraph(seed), newGraph(seed)
		product, xShape, wShape := g.awkwardLayer()
		x, w := g.awkward(rareData, xShape...), g.awkward([]float64{1e4, 1e-6}, wShape...)
		g.returns(product(g, g.feed(x), g.ConstantOf(w)))
		sizes.returns(product(sizes, sizes.Abs(sizes.feed(x)), sizes.Abs(sizes.ConstantOf(w))))
		want, scale := g.resultOn(t, reference.New()), sizes.resultOn(t, reference.New())
		for _, device := range devices {
			for i, got := range g.resultOn(t, device) {
				same := got == want[i] || math.IsNaN(got) && math.IsNaN(want[i])
				near := !math.IsInf(scale[i], 0) && math.Abs(got-want[i]) <= windowError*scale[i]
				if !same && !near {
					t.Fatalf("seed %d, %s: element %d is %v, want %v; its terms add up to %v",
						seed, device.name, i, got, want[i], scale[i])
				}
			}
		}
	}
}
