package cpu_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// checkCompiled is check for a graph that must not need the interpreter.
func (g *graph) checkCompiled(t *testing.T, tolerance float64, results ...*ir.Value) {
	t.Helper()
	g.check(t, tolerance, results...)
	isInterpreted := func(step string) bool { return strings.HasPrefix(step, "reference") }
	if steps := g.steps(t); slices.ContainsFunc(steps, isInterpreted) {
		t.Errorf("the steps are %q", steps)
	}
}

func TestFourierTransforms(t *testing.T) {
	for _, c := range []struct{ batch, lengths []int }{
		{[]int{5}, []int{512}}, {nil, []int{8400}}, {[]int{9, 1}, []int{262}}, {[]int{3}, []int{27, 35}},
		{[]int{700}, []int{3, 1, 2}},
	} {
		g := newGraph(1)
		shape := slices.Concat(c.batch, c.lengths)
		x, y := g.input(shape...), g.input(shape...)
		// Results are held against their typical size.
		beside := func(v *ir.Value, typical float64) *ir.Value { return g.Add(v, g.Like(v, 10*typical)) }
		typical := math.Sqrt(float64(dense.Count(c.lengths)))
		half := g.FFT(x, stablehlo.RealForward, c.lengths...)
		whole := g.FFT(g.Complex(x, y), stablehlo.Forward, c.lengths...)
		filtered := g.Mul(half, g.Neg(g.Complex(g.input(half.Shape()...), g.Like(g.Real(half), 0.5))))
		g.checkCompiled(t, 1e-6, beside(g.Abs(half), typical), beside(g.Imag(g.Reverse(whole, 0)), typical),
			beside(g.FFT(filtered, stablehlo.RealInverse, c.lengths...), 2),
			beside(g.Imag(g.FFT(whole, stablehlo.Inverse, c.lengths...)), 1))
	}
}

func TestMagnitudesAtTheCorners(t *testing.T) {
	g, nan, inf := newGraph(1), float32(math.NaN()), float32(math.Inf(1))
	part := func(values ...float32) *ir.Value { return g.feed(dense.Vector(slices.Repeat(values, 200)...)) }
	g.checkCompiled(t, 3e-7, g.Abs(g.Complex(part(0, 3e30, -3e-30, nan, nan, -inf), part(0, 4e30, 4e-30, 1, inf, inf))))
}

func TestUnpooling(t *testing.T) {
	for seed := range uint64(12) {
		g := newGraph(seed)
		size, stride, margin := pick(g, 1, 2, 3), pick(g, 1, 2, 3), g.IntN(3)
		w := stablehlo.Window{
			Sizes: []int{1, size, 2, 1}, Strides: []int{1, stride, 2, 1},
			Low: []int{0, margin, 0, 0}, High: []int{0, 1, g.IntN(2), 0},
		}
		values := g.random(tensor.Float32, 2, 9, 7, 9)
		dense.Values[float32](values)[200] = float32(math.NaN())
		x := g.feed(values)
		gradient := g.input(g.ReduceWindow(stablehlo.Max, x, w).Shape()...)
		g.checkCompiled(t, 0, g.SelectAndScatter(x, gradient, w, pick(g, stablehlo.GE, stablehlo.LT)))
	}
}

func TestMaximaWithTheirIndices(t *testing.T) {
	for _, axes := range [][]int{{0}, {1}, {2}, {0, 2}, {0, 1, 2}} {
		g := newGraph(1)
		x := g.input(21, 1, 50)
		scalars := []*ir.Type{ir.Tensor(ir.F32), ir.Tensor(ir.I32)}
		region := g.Region(slices.Concat(scalars, scalars), func(b stablehlo.Builder, args []*ir.Value) []*ir.Value {
			keeps := b.Or(b.Gt(args[0], args[2]), b.And(b.Eq(args[0], args[2]), b.Lt(args[1], args[3])))
			return []*ir.Value{b.Select(keeps, args[0], args[2]), b.Select(keeps, args[1], args[3])}
		})
		g.checkCompiled(t, 0, g.Create(ir.State{
			Def: stablehlo.Reduce, Attrs: ir.Attrs{"dimensions": axes}, Regions: []*ir.Block{region},
			Operands: []*ir.Value{x, g.Iota(x.Type().WithElem(ir.I32), axes[0]), g.Lowest(ir.F32), g.Scalar(ir.I32, 0)},
		}).Results()...)
	}
}

func TestSorts(t *testing.T) {
	for seed, wanted := range []int{0, 1, 5, 60, 99, 100} {
		g := newGraph(uint64(seed))
		keys := g.random([]tensor.DType{tensor.Float32, tensor.Int32}[seed%2], 3, 100)
		dense.View[uint32](keys.Bytes())[7], dense.View[uint32](keys.Bytes())[8] = 0x7fc00000, 1<<31
		x, direction := g.feed(keys), pick(g, stablehlo.LT, stablehlo.GT)
		compare := func(b stablehlo.Builder, x, y *ir.Value) *ir.Value { return b.CompareTotally(direction, x, y) }
		sorted := g.Sort(1, compare, x, g.Iota(x.Type().WithElem(ir.I64), 1))
		g.checkCompiled(t, 0, g.SliceAxis(sorted[0], 1, 0, wanted/2), g.SliceAxis(sorted[1], 1, 0, wanted))
	}
}

func TestScatters(t *testing.T) {
	g := newGraph(1)
	x, indices := g.input(4, 5, 6), g.feed(g.random(tensor.Int32, 4, 30, 1)) // Some repeat, and some are out of range.
	rows := stablehlo.Indexing{Window: []int{0, 3}, Collapsed: []int{1}, IndexMap: []int{1}, IndexVector: 2}
	batched := stablehlo.Indexing{
		Window: []int{2}, Collapsed: []int{2}, OperandBatching: []int{0}, IndicesBatching: []int{0},
		IndexMap: []int{2}, IndexVector: 2,
	}
	added := g.Neg(g.Scatter(g.Abs(x), indices, g.input(4, 4, 30, 6), rows, stablehlo.Add))
	g.checkCompiled(t, 0, added, g.Scatter(x, indices, g.input(4, 30, 3), batched, nil))
}
