package cpu_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestDepthwiseWindowsSkipTheirMargins(t *testing.T) {
	for seed := range uint64(120) {
		g := newGraph(seed)
		size, channels := pick(g, 2, 3, 3, 5, 7, 11), pick(g, 8, 17, 64, 80)
		shape, conv := []int{pick(g, 1, 1, 2), 2 + g.IntN(6), 2 + g.IntN(14), channels}, sameConv(size, pick(g, 1, 1, 2), channels)
		if g.IntN(3) == 0 {
			conv.Low, conv.High = []int{g.IntN(size + 2), g.IntN(size + 2)}, []int{size - g.IntN(2), size - g.IntN(2)}
		}
		weights := g.random(tensor.Float32, size, size, 1, channels)
		dense.Values[float32](weights)[pick(g, 0, weights.Len()-1)] = float32(pick(g, 1, 1, math.Inf(-1), math.NaN()))
		y := g.Add(g.Convolution(g.relu6(g.input(shape...)), g.ConstantOf(weights), conv), g.weights(channels))
		rest := g.Slice(y, []int{0, y.Dim(1) / 3, y.Dim(2) / 2, 0}, y.Shape(), []int{1, 1, pick(g, 1, 2), 1})
		g.check(t, 0, pick(g, y, y, rest))
	}
}

func TestConvolutionsSkipTheirPadding(t *testing.T) {
	const graphs = 90
	skipping := 0
	for seed := range uint64(graphs) {
		g := newGraph(seed)
		size, inputs, outputs := pick(g, 2, 3, 3, 3, 5), pick(g, 16, 17, 64, 68), pick(g, 1, 16, 24, 35, 64)
		shape, conv := []int{pick(g, 1, 1, 2), 4 + g.IntN(8), 4 + g.IntN(8), inputs}, sameConv(size, pick(g, 1, 1, 2), 1)
		if g.IntN(3) == 0 {
			conv.Low, conv.High = []int{g.IntN(size + 1), g.IntN(2)}, []int{g.IntN(2), g.IntN(size + 1)}
		}
		if g.IntN(3) == 0 {
			weights := g.Convert(g.ConstantOf(g.extremes(tensor.Int8, size, size, inputs, outputs)), ir.I32)
			x := g.Convert(g.feed(g.extremes(pick(g, tensor.Uint8, tensor.Uint8, tensor.Int8), shape...)), ir.I32)
			g.check(t, 0, g.Convolution(x, weights, conv))
		} else {
			weights := g.random(tensor.Float32, size, size, inputs, outputs)
			// Zero times this is NaN, at the edge too.
			dense.Values[float32](weights)[pick(g, 0, weights.Len()-1)] = float32(pick(g, 1, math.Inf(1), math.NaN()))
			y := g.Add(g.Convolution(g.input(shape...), g.ConstantOf(weights), conv), g.weights(outputs))
			g.check(t, 0, g.Add(y, g.input(y.Shape()...)))
		}
		if slices.ContainsFunc(g.steps(t), func(step string) bool { return strings.Contains(step, "within borders") }) {
			skipping++
		}
	}
	if len(devices) > 2 && skipping < graphs/3 {
		t.Errorf("only %d of %d graphs skipped their padding", skipping, graphs)
	}
}
