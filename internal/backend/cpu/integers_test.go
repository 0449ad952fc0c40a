package cpu_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// extremes returns integers of a type's whole range, half of them at its ends, where sums would saturate.
func (g *graph) extremes(dtype tensor.DType, shape ...int) *tensor.Tensor {
	low, high := ir.ElemOf(dtype).IntRange()
	values := make([]int64, dense.Count(shape))
	for i := range values {
		values[i] = pick(g, low, int64(high), low+int64(g.Uint64N(high-uint64(low))), g.Int64N(5))
	}
	return dense.FromNumbers(dtype, values, shape...)
}

func (g *graph) centred(x *ir.Value) *ir.Value {
	x = g.Convert(x, ir.I32)
	return g.Sub(x, g.Like(x, float64(pick(g, 0, -128, 127, 5))))
}

func (g *graph) requantized(sums *ir.Value, to tensor.DType) *ir.Value {
	channels := sums.Dim(sums.Rank() - 1)
	x := g.Convert(g.Add(sums, g.ConstantOf(g.random(tensor.Int32, channels))), ir.F32)
	x = g.Mul(g.Mul(x, g.weights(channels)), g.Like(x, 1.0/1024))
	x = g.Convert(g.Unary(stablehlo.RoundEven, g.Min(g.Max(x, g.Like(x, -100)), g.Like(x, 120))), ir.I32)
	return g.Convert(g.Add(x, g.Like(x, float64(pick(g, 0, 7, 100)))), ir.ElemOf(to)) // The last offset wraps int8.
}

func TestQuantizedNetworks(t *testing.T) {
	for seed := range uint64(60) {
		g := newGraph(seed)
		dtype := pick(g, tensor.Int8, tensor.Int8, tensor.Uint8, tensor.Int16)
		x := g.feed(g.extremes(dtype, 1+g.IntN(2), 3+g.IntN(12), 3+g.IntN(9), pick(g, 1, 2, 3, 5, 8, 17)))
		results := []*ir.Value{x}
		for range 3 {
			size, inputs, outputs, groups := pick(g, 1, 3), x.Dim(3), pick(g, 1, 3, 8, 18, 49), 1
			if g.IntN(3) == 0 {
				inputs, outputs, groups = 1, inputs*pick(g, 1, 1, 2), inputs
			}
			source := pick(g, g.ConstantOf, g.ConstantOf, g.feed)
			stored := pick(g, tensor.Int8, tensor.Int8, tensor.Uint8)
			weights := source(g.extremes(stored, size, size, inputs, outputs))
			conv := sameConv(size, pick(g, 1, 1, 2), groups)
			conv.BaseDilations = []int{pick(g, 1, 1, 1, 2), 1}
			x = g.requantized(g.Convolution(g.centred(x), g.Convert(weights, ir.I32), conv), dtype)
			results = append(results, x)
		}
		g.check(t, 0, x, g.Max(pick(g, results...), g.ConstantOf(g.extremes(dtype))))
	}
}

func TestIntegerProductsTakeTheNarrowPath(t *testing.T) {
	for _, terms := range []int{1, 2, 3, 4, 5, 7, 64, 1001} {
		g := newGraph(1)
		x := g.centred(g.feed(g.extremes(tensor.Int8, 9, terms)))
		g.check(t, 0, g.MatMul(x, g.Convert(g.ConstantOf(g.extremes(tensor.Int8, terms, 50)), ir.I32)))
		for _, device := range devices[2:] {
			isNarrow := func(s string) bool { return strings.HasPrefix(s, "matrix of ") }
			if steps := g.stepsOn(t, device); terms > 1 && !slices.ContainsFunc(steps, isNarrow) {
				t.Errorf("%s: the steps for %d terms are %q", device.name, terms, steps)
			}
		}
	}
}

func TestNarrowIntegersInEveryLayout(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16} {
		for _, size := range []int{1, 3, 8, 13, 16, 35} {
			g := newGraph(1)
			x := g.feed(g.extremes(dtype, size, size))
			g.check(t, 0, g.Sub(g.Transpose(x, 1, 0), g.Reverse(x, 1)), g.Add(x, g.feed(g.extremes(dtype, size, 1))),
				g.Pad(x, g.Scalar(x.Elem(), 3), []int{0, 1}, []int{0, 0}, []int{0, 2}))
		}
	}
}

func TestEveryOfferedSetPassesItsCheck(t *testing.T) {
	if failing := cpu.FailsItsCheck(); slices.Contains([]string{"linux", "darwin", "windows"}, runtime.GOOS) && failing != nil {
		t.Errorf("%q fail", failing)
	}
}

func TestDepthwiseConvolutionsOfBytes(t *testing.T) {
	for seed := range uint64(80) {
		g := newGraph(seed)
		dtype, channels := pick(g, tensor.Int8, tensor.Uint8), pick(g, 8, 9, 16, 17, 20, 32, 33, 44, 48, 70)
		x := g.feed(g.extremes(dtype, 1+g.IntN(2), 1+g.IntN(12), 1+g.IntN(20), channels))
		size := pick(g, 2, 3, 3, 4, 5, 7, 8, 9)
		conv := sameConv(size, pick(g, 1, 1, 2, 3), channels)
		weights := g.ConstantOf(g.extremes(tensor.Int8, size, size, 1, channels))
		if g.IntN(4) == 0 {
			conv.Dilations, conv.Low, conv.High = []int{2, 3}, []int{9, 12}, []int{7, 12}
		}
		if g.IntN(4) == 0 {
			conv.Reversed = []bool{true, g.IntN(2) == 0}
		}
		sums := g.Convolution(g.centred(x), g.Convert(weights, ir.I32), conv)
		g.check(t, 0, pick(g, sums, g.requantized(sums, dtype)))
	}
}

func TestDepthwiseConvolutionsTakeBytesWhereThatIsFast(t *testing.T) {
	g := newGraph(1)
	x, weights := g.feed(g.extremes(tensor.Int8, 1, 9, 9, 32)), g.ConstantOf(g.extremes(tensor.Int8, 3, 3, 1, 32))
	g.returns(g.Convolution(g.centred(x), g.Convert(weights, ir.I32), sameConv(3, 1, 32)))
	for _, device := range devices[2:] {
		steps := g.stepsOn(t, device)
		takesBytes := slices.ContainsFunc(steps, func(s string) bool { return strings.HasPrefix(s, "window of bytes") })
		if takesBytes != strings.HasPrefix(device.name, "avx512-vnni") && device.name != "emulated bytes" {
			t.Errorf("%s: the steps are %q", device.name, steps)
		}
	}
}

// Clamps move and conversions go, wherever bounds allow. The values here lie on and past each of those bounds.
func TestRoundingToBytes(t *testing.T) {
	for seed := range uint64(150) {
		g := newGraph(seed)
		dtype, count := pick(g, tensor.Int8, tensor.Uint8), pick(g, 1, 4, 8, 17, 24, 32, 35)
		x := g.Convert(g.feed(g.extremes(pick(g, tensor.Int8, tensor.Int16), 5, count)), ir.F32)
		if g.IntN(3) == 0 {
			x = g.Mul(x, g.feed(g.awkward(corners, 5, count)))
		}
		var whole *ir.Value
		for range 1 + g.IntN(2) {
			low, _ := ir.ElemOf(dtype).IntRange()
			zero := pick(g, 0, float64(low), 7)
			x = g.Mul(x, g.Like(x, pick(g, 0.5, 0.013, -3, 1e6)))
			x = g.Max(x, g.Like(x, float64(low)-zero+pick(g, 0, 0, 0, 3, 0.5, -1)))
			x = g.Min(x, g.Like(x, float64(low)-zero+pick(g, 255, 255, 255, 200, 254.5, 256)))
			whole = g.Convert(g.Unary(stablehlo.RoundEven, x), ir.I32)
			x, whole = g.Convert(whole, ir.F32), g.Add(whole, g.Like(whole, zero))
		}
		signOfZero := g.Convert(g.Div(g.Like(x, 1), x), ir.I32)
		g.check(t, 0, pick(g, g.Convert(whole, ir.ElemOf(dtype)), g.Convert(whole, ir.ElemOf(dtype)), signOfZero, g.Bitcast(x, ir.I32)))
	}
}
