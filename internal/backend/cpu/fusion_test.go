package cpu_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// grow adds one random op that reads x and perhaps another value. Results stay exact in float32.
func (g *graph) grow(x *ir.Value, values []*ir.Value) *ir.Value {
	shape, rank := x.Shape(), x.Rank()
	if rank == 0 {
		return g.BroadcastTo(x, pick(g, 1, 4, 18))
	}
	axis := g.IntN(rank)
	perAxis := func(draw func(size int) int) []int {
		drawn := make([]int, rank)
		for i, size := range shape {
			drawn[i] = draw(size)
		}
		return drawn
	}
	bounded := func(v *ir.Value) *ir.Value { return g.Floor(g.Clamp(g.Like(v, -9), v, g.Like(v, 9))) }
	switch g.IntN(14) {
	case 0:
		return g.Transpose(x, g.Perm(rank)...)
	case 1:
		var factors []int
		for left := dense.Count(shape); left > 1; left /= factors[len(factors)-1] {
			factors = append(factors, dense.GCD(left, pick(g, 1, 2, 3, 4, 6, 16, left)))
		}
		if len(factors) > 5 || dense.Count(shape) == 0 {
			return x
		}
		return g.Reshape(x, factors...)
	case 2:
		starts := perAxis(func(size int) int { return g.IntN(size/2 + 1) })
		steps := perAxis(func(int) int { return pick(g, 1, 1, 2) })
		return g.Slice(x, starts, shape, steps)
	case 3:
		return g.Reverse(x, axis)
	case 4:
		edge := func(size int) int { return max(-size/2, g.IntN(3)-1) }
		value, low, high := pick(g, g.Scalar(ir.F32, 1), g.input()), perAxis(edge), perAxis(edge)
		interior := perAxis(func(int) int { return pick(g, 0, 0, 0, 1) })
		return g.Pad(x, value, low, high, interior)
	case 5:
		return g.Concatenate(axis, g.Neg(x), x, g.Abs(x))
	case 6:
		return bounded(g.Reduce(pick(g, stablehlo.Add, stablehlo.Max), x, axis))
	case 7, 8:
		contracting := stablehlo.Dot{LhsContracting: []int{axis}, RhsContracting: []int{0}}
		return bounded(g.DotGeneral(x, pick(g, g.weights, g.input)(shape[axis], pick(g, 1, 6, 16, 32)), contracting))
	case 9:
		return g.Sub(x, pick(g, g.weights, g.input)(perAxis(func(size int) int { return pick(g, 1, size) })...))
	case 10:
		return g.Select(g.Gt(x, g.Iota(x.Type(), axis)), g.Iota(x.Type(), g.IntN(rank)), x)
	case 11:
		kept := stablehlo.OtherAxes(rank+1, []int{axis})
		return g.BroadcastInDim(x, slices.Insert(shape, axis, pick(g, 1, 2)), kept...)
	}
	alike := slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return v.Type() != x.Type() })
	return bounded(g.Binary(pick(g, stablehlo.Add, stablehlo.Mul, stablehlo.Max), x, pick(g, alike...)))
}

func TestRandomGraphs(t *testing.T) {
	seeds := uint64(1200)
	if testing.Short() {
		seeds = 300
	}
	for seed := range seeds {
		g := newGraph(seed)
		values := []*ir.Value{g.input([]int{pick(g, 1, 2, 3), pick(g, 1, 4, 6), pick(g, 1, 3, 8, 16)}[g.IntN(3):]...)}
		for range 2 + g.IntN(10) {
			x := pick(g, values[max(0, len(values)-1-g.IntN(3)):]...)
			if x.Type().Count() < 2000 {
				values = append(values, g.grow(x, values))
			}
		}
		results := []*ir.Value{values[len(values)-1]}
		if g.IntN(3) == 0 {
			results = append(results, pick(g, values...))
		}
		g.check(t, 0, results...)
	}
}

func TestBottleneckFusesIntoItsConvolutions(t *testing.T) {
	g := newGraph(1)
	x := g.input(1, 6, 6, 16)
	y := g.relu6(g.Add(g.Convolution(x, g.weights(1, 1, 16, 32), sameConv(1, 1, 1)), g.weights(32)))
	y = g.relu6(g.Add(g.Convolution(y, g.weights(3, 3, 1, 32), sameConv(3, 1, 32)), g.weights(32)))
	g.check(t, 0, g.Add(x, g.Add(g.Convolution(y, g.weights(1, 1, 32, 16), sameConv(1, 1, 1)), g.weights(16))))
	const convolutions, borders = 3, 4
	if steps := g.steps(t); len(steps) != convolutions+borders {
		t.Errorf("the steps are %q", steps)
	}
}

func TestValueUsedTwiceStaysInTheEpilogue(t *testing.T) {
	g := newGraph(1)
	x := g.Add(g.MatMul(g.input(7, 5), g.weights(5, 20)), g.weights(20))
	g.check(t, 1e-6, g.Mul(x, g.Logistic(x)))
	if steps := g.steps(t); len(steps) != 1 {
		t.Errorf("the steps are %q", steps)
	}
}

func TestRepeatedOperandsAreComputedOnce(t *testing.T) {
	g := newGraph(1)
	everywhere := g.ConstantOf(dense.FromNumbers(tensor.Bool, slices.Repeat([]int{1}, 40*50*60), 40, 50, 60))
	visible := g.And(everywhere, g.BroadcastAll(g.feed(g.random(tensor.Bool, 60)), everywhere)[0])
	x := g.input(40, 50, 60)
	g.check(t, 0, g.Select(visible, x, g.Neg(x)), g.Select(visible, g.Abs(x), x))
	if steps := g.steps(t); !strings.Contains(steps[0], " [60]") {
		t.Errorf("the steps are %q", steps)
	}
}
