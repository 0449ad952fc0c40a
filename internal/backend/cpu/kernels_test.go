package cpu_test

import (
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Sizes below, at and above the tiles: 4, 6 and 8 rows; 8, 16, 24, 32, 48 and 64 columns; 4 and 8 terms unrolled.
var (
	rowCounts    = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 13}
	columnCounts = []int{1, 2, 3, 7, 8, 9, 15, 16, 17, 23, 24, 25, 33, 40, 48, 49, 63, 64, 65}
	termCounts   = []int{0, 1, 2, 7, 8, 9, 27, 28, 33, 350}
)

func pick[T any](g *graph, options ...T) T { return options[g.IntN(len(options))] }

func (g *graph) relu6(x *ir.Value) *ir.Value { return g.Min(g.Max(x, g.Like(x, 0)), g.Like(x, 6)) }

func TestMatrixProducts(t *testing.T) {
	for i, rows := range rowCounts {
		for j, columns := range columnCounts {
			if (i+j)%3 != 0 { // A third of the pairs still meets each size several times.
				continue
			}
			g := newGraph(uint64(i*100 + j))
			terms := termCounts[(i+2*j)%len(termCounts)]
			x := g.input(rows, terms)
			g.check(t, 0,
				g.relu6(g.Add(g.Add(g.MatMul(x, g.weights(terms, columns)), g.weights(columns)),
					g.input(rows, columns))),
				g.MatMul(x, g.input(terms, columns)),
				g.MatMul(g.Transpose(g.input(terms, rows), 1, 0), g.Transpose(g.input(columns, terms), 1, 0)),
				g.MatMul(g.weights(2, rows, terms), g.input(2, terms, columns)),
				g.Transpose(g.MatMul(g.input(3, rows, terms), g.weights(3, terms, columns)), 1, 0, 2))
		}
	}
}

func TestProductsSharedAmongThreads(t *testing.T) {
	for _, size := range [][3]int{{1, 900, 333}, {200, 70, 50}, {13, 1100, 150}, {2, 70000, 3}} {
		g := newGraph(1)
		g.check(t, 0, g.MatMul(g.input(size[0], size[1]), g.weights(size[1], size[2])))
	}
}

func (g *graph) randomWindow(axes int) (w stablehlo.Window) {
	for range axes {
		w.Sizes, w.Strides = append(w.Sizes, pick(g, 1, 2, 3, 3, 5)), append(w.Strides, pick(g, 1, 1, 2, 3))
		w.Low, w.High = append(w.Low, g.IntN(4)-1), append(w.High, g.IntN(4)-1)
		w.BaseDilations = append(w.BaseDilations, pick(g, 1, 1, 1, 2, 3))
		w.Dilations = append(w.Dilations, pick(g, 1, 1, 2))
	}
	return w
}

func TestConvolutions(t *testing.T) {
	for seed := range uint64(120) {
		g := newGraph(seed)
		spatial := pick(g, 1, 2, 2, 2, 3)
		conv := stablehlo.Conv{
			ConvLayout: stablehlo.ChannelsLast(spatial), Window: g.randomWindow(spatial), FeatureGroups: 1,
			BatchGroups: 1,
		}
		batch, inputs, outputs := 1+g.IntN(2), pick(g, 1, 3, 8), pick(g, 1, 3, 8, 17, 24)
		switch g.IntN(6) {
		case 0, 1:
			conv.FeatureGroups, inputs, outputs = pick(g, 3, 8, 9, 17), 1, pick(g, 1, 1, 2)
		case 2:
			conv.FeatureGroups = 2
		case 3:
			conv.BatchGroups = pick(g, 1, 2)
		}
		shape := []int{batch * conv.BatchGroups}
		for range spatial {
			shape, conv.Reversed = append(shape, 3+g.IntN(18/spatial)), append(conv.Reversed, g.IntN(4) == 0)
		}
		shape = append(shape, inputs*conv.FeatureGroups)
		outputs *= conv.FeatureGroups * conv.BatchGroups
		kernel := pick(g, g.weights, g.weights, g.input)(slices.Concat(conv.Sizes, []int{inputs, outputs})...)
		if g.IntN(5) == 0 { // Channels first.
			conv.InputFeature, conv.InputSpatial = 1, dense.Iota(spatial + 2)[2:]
			conv.OutputFeature, conv.OutputSpatial = conv.InputFeature, conv.InputSpatial
			shape = slices.Concat(shape[:1], shape[spatial+1:], shape[1:spatial+1])
		}
		y := g.Convolution(g.input(shape...), kernel, conv)
		y = g.Add(y, g.BroadcastInDim(g.weights(outputs), y.Shape(), conv.OutputFeature))
		g.check(t, 0, g.relu6(g.Add(y, g.input(y.Shape()...))))
	}
}

func sameConv(size, stride, groups int) stablehlo.Conv {
	pad := []int{size / 2, size / 2}
	window := stablehlo.Window{Strides: []int{stride, stride}, Low: pad, High: pad}
	return stablehlo.Conv{ConvLayout: stablehlo.ChannelsLast(2), Window: window, FeatureGroups: groups}
}

func TestDepthwiseTiles(t *testing.T) {
	for _, width := range []int{1, 7, 8, 9, 17} {
		for _, channels := range []int{7, 8, 9, 20} {
			g := newGraph(1)
			x := g.input(1, 3, width, channels)
			var results []*ir.Value
			for _, size := range [][2]int{{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}} {
				filter := g.weights(size[0], size[0], 1, channels)
				results = append(results, g.Convolution(x, filter, sameConv(size[0], size[1], channels)))
			}
			g.check(t, 0, results...)
		}
	}
}

func TestPools(t *testing.T) {
	for seed := range uint64(80) {
		g := newGraph(seed)
		w := g.randomWindow(2)
		around := func(inner []int, outer int) []int { return slices.Concat([]int{outer}, inner, []int{outer}) }
		w = stablehlo.Window{
			Sizes: around(w.Sizes, 1), Strides: around(w.Strides, 1), Low: around(w.Low, 0), High: around(w.High, 0),
			BaseDilations: around(w.BaseDilations, 1), Dilations: around(w.Dilations, 1),
		}
		x := g.input(2, 3+g.IntN(6), 3+g.IntN(18), pick(g, columnCounts[:9]...))
		g.check(t, 0, g.ReduceWindow(stablehlo.Max, x, w), g.ReduceWindow(stablehlo.Add, x, w))
	}
}

func TestReductions(t *testing.T) {
	combiners := map[tensor.DType][]*ir.Def{
		tensor.Float32: {stablehlo.Add, stablehlo.Max, stablehlo.Min}, tensor.Float64: {stablehlo.Add},
		tensor.Int32: {stablehlo.Add, stablehlo.Mul, stablehlo.Max, stablehlo.Min},
		tensor.Int8:  {stablehlo.Add, stablehlo.Min},
		tensor.Bool:  {stablehlo.And, stablehlo.Or},
	}
	for seed := range uint64(150) {
		g := newGraph(seed)
		dtype := pick(g,
			tensor.Float32, tensor.Float32, tensor.Float32, tensor.Int32, tensor.Bool, tensor.Int8, tensor.Float64)
		shape := []int{pick(g, rowCounts...), pick(g, 1, 2, 5), pick(g, slices.Concat(columnCounts, termCounts)...)}
		combine := pick(g, combiners[dtype]...)
		g.check(t, 0, g.Reduce(combine, g.feed(g.random(dtype, shape...)), g.Perm(3)[:g.IntN(4)]...))
	}
}

func TestLongReductions(t *testing.T) {
	g := newGraph(1)
	x, y := g.input(10007), g.input(3, 5003, 9)
	g.check(t, 0, g.Reduce(stablehlo.Add, g.Mul(x, x), 0), g.Neg(g.Reduce(stablehlo.Add, y, 1)),
		g.Reduce(stablehlo.Max, y, 0, 1, 2), g.Reduce(stablehlo.Add, y, 1, 2))
}

func TestGathersAndSlices(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Bool, tensor.Int16, tensor.Int64, tensor.Complex128} {
		g := newGraph(1)
		x := g.feed(g.random(dtype, 4, 5, 6))
		indices := g.feed(g.random(tensor.Int32, 4, 3, 2)) // Some are out of range, and must be clamped.
		start := func(at int64) *ir.Value { return g.feed(tensor.Scalar(at)) }
		starts := []*ir.Value{start(-1), start(9), start(1)}
		batched := stablehlo.Indexing{
			Window: []int{1}, Collapsed: []int{2}, OperandBatching: []int{0}, IndicesBatching: []int{0},
			IndexMap: []int{2, 1}, IndexVector: 2,
		}
		g.check(t, 0, g.Take(x, indices, 0), g.Take(x, indices, 1), g.Take(g.Transpose(x, 2, 0, 1), indices, 2),
			g.Gather(x, indices, batched, []int{1, 2, 1}), g.DynamicSlice(x, starts, []int{2, 3, 4}),
			g.DynamicUpdateSlice(x, g.feed(g.random(dtype, 2, 3, 4)), starts))
	}
}

func TestLoops(t *testing.T) {
	for trips := range 4 {
		g := newGraph(1)
		x, captured, w := g.input(2, 9), g.input(2, 9), g.weights(9, 9)
		body := func(b stablehlo.Builder, _ *ir.Value, carried []*ir.Value) []*ir.Value {
			return []*ir.Value{carried[1], b.Add(b.MatMul(carried[0], w), captured)}
		}
		g.check(t, 0, g.For(trips, []*ir.Value{x, captured}, body)...)
	}
}

func TestLoopsFillArraysInPlace(t *testing.T) {
	for trips := range 5 {
		for _, readsToo := range []bool{false, true} {
			g := newGraph(2)
			rows, row, w := g.input(3, 9), g.input(1, 9), g.weights(9, 9)
			body := func(b stablehlo.Builder, index *ir.Value, carried []*ir.Value) []*ir.Value {
				at, next := []*ir.Value{index, b.Scalar(index.Elem(), 0)}, b.MatMul(carried[1], w)
				filled := b.DynamicUpdateSlice(carried[0], next, at)
				if readsToo {
					next = b.DynamicSlice(carried[0], at, []int{1, 9})
				}
				added := b.Scatter(carried[2], b.Reshape(index, 1), next, byRows, stablehlo.Add)
				return []*ir.Value{filled, b.Sign(next), added}
			}
			results := g.For(trips, []*ir.Value{rows, row, rows}, body)
			g.check(t, 0, append(results, g.Neg(rows))...)
			wholeCopies := slices.DeleteFunc(g.steps(t), func(step string) bool { return step != "loop [27]" })
			if !readsToo && len(wholeCopies) > 1 {
				t.Errorf("%d trips take the steps %q", trips, g.steps(t))
			}
		}
	}
}

func TestTransposes(t *testing.T) {
	dtypes := []tensor.DType{
		tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Int8, tensor.Uint16, tensor.Int64, tensor.Bool,
	}
	for seed := range uint64(70) {
		g := newGraph(seed)
		batch, rows, columns := pick(g, 1, 3), pick(g, 1, 4, 9, 16, 31, 50), pick(g, 1, 3, 8, 16, 27, 40)
		dtype := dtypes[seed%uint64(len(dtypes))]
		turned := g.Transpose(g.feed(g.random(dtype, batch, columns, rows)), 0, 2, 1)
		g.check(t, 0, g.Max(turned, g.feed(g.random(dtype, batch, rows, columns))))
	}
}

// The nests have one form, and differ in how far apart their two reads of a buffer lie.
func TestKernelsAreNotSharedAcrossOffsets(t *testing.T) {
	g := newGraph(1)
	x := g.input(100)
	from := func(first int) *ir.Value { return g.Slice(x, []int{first}, []int{first + 40}, []int{1}) }
	g.check(t, 0, g.Sub(from(0), from(1)), g.Sub(from(0), from(2)), g.Sub(from(7), from(8)))
}

// Each tile's epilogue runs within the next, so it must find its own rows and columns again.
func TestLongEpiloguesOfProducts(t *testing.T) {
	for seed := range uint64(60) {
		g := newGraph(seed)
		height, width, terms := 1+g.IntN(7), 3+g.IntN(9), pick(g, 8, 24, 25, 61)
		columns, stride := pick(g, 8, 16, 32, 48, 64, 72, 100, 160), pick(g, 1, 1, 2)
		x := g.Convolution(g.input(1+g.IntN(2), height, width, terms), g.weights(1, 1, terms, columns), sameConv(1, stride, 1))
		if g.IntN(3) == 0 {
			x = g.Reshape(g.MatMul(g.input(2, height*width, terms), g.input(2, terms, columns)), 2, height, width, columns)
		}
		x = g.Add(g.Mul(g.Add(x, g.weights(columns)), g.input(x.Dim(2), 1)), g.input(x.Shape()...))
		x = g.Add(g.Max(x, g.Like(x, -3)), g.Convert(g.Iota(x.Type().WithElem(ir.I32), 1+g.IntN(3)), ir.F32))
		g.check(t, 0, pick(g, x, g.Pad(x, g.Scalar(ir.F32, 1), []int{0, 1, 1, 0}, []int{0, 0, 2, 0}, make([]int, 4))))
	}
}

func TestThinStems(t *testing.T) {
	for seed := range uint64(40) {
		g := newGraph(seed)
		size, channels, columns := pick(g, 2, 3, 3, 5), pick(g, 1, 2, 3, 4), pick(g, 1, 5, 8, 16)
		x := g.input(1+g.IntN(2), 1+g.IntN(5), 9+g.IntN(40), channels)
		y := g.Convolution(x, g.weights(size, size, channels, columns), sameConv(size, pick(g, 1, 2), 1))
		g.check(t, 0, g.relu6(g.Add(y, g.weights(columns))))
	}
}

func TestProductsOfFewTerms(t *testing.T) {
	for seed := range uint64(60) {
		g := newGraph(seed)
		size, channels, columns := pick(g, 1, 1, 2, 3, 5), pick(g, 1, 2, 3, 7, 16), pick(g, 16, 32, 48, 64, 88, 96)
		shape, conv := []int{1 + g.IntN(2), 5 + g.IntN(9), 7 + g.IntN(9), channels}, sameConv(size, pick(g, 1, 1, 2), 1)
		if g.IntN(2) == 0 {
			x := g.Add(g.Convolution(g.input(shape...), g.weights(size, size, channels, columns), conv), g.weights(columns))
			g.check(t, 0, pick(g, x, g.Max(g.Add(x, g.input(x.Shape()...)), g.Like(x, 0))))
			continue
		}
		weights := g.Convert(g.ConstantOf(g.extremes(tensor.Int8, size, size, channels, columns)), ir.I32)
		sums := g.Convolution(g.centred(g.feed(g.extremes(tensor.Int8, shape...))), weights, conv)
		g.check(t, 0, pick(g, sums, g.requantized(sums, tensor.Int8)))
	}
}

func TestNarrowMatricesThatAreNotConstant(t *testing.T) {
	for seed := range uint64(30) {
		g := newGraph(seed)
		batch, columns, terms := pick(g, 1, 1, 2), pick(g, 8, 16, 20, 24, 40), pick(g, 16, 17, 18, 32)
		matrix := g.Mul(g.input(batch, terms, columns), g.BroadcastInDim(g.input(terms), []int{batch, terms, columns}, 1))
		g.check(t, 0, g.Add(g.MatMul(g.input(batch, 16*columns+g.IntN(9), terms), matrix), g.weights(columns)))
	}
}

func TestNarrowMatrices(t *testing.T) {
	for seed := range uint64(80) {
		g := newGraph(seed)
		columns, terms, size := pick(g, 1, 4, 8, 9, 16, 17, 23, 24, 33, 40), pick(g, 16, 31, 62, 96, 198, 200), pick(g, 1, 1, 3)
		shape, conv := []int{1, 1 + g.IntN(5), 1 + g.IntN(11), terms}, sameConv(size, pick(g, 1, 1, 2), 1)
		if g.IntN(2) == 0 {
			g.check(t, 0, g.Add(g.Convolution(g.input(shape...), g.weights(size, size, terms, columns), conv), g.weights(columns)))
			continue
		}
		weights := g.Convert(g.ConstantOf(g.extremes(tensor.Int8, size, size, terms, columns)), ir.I32)
		sums := g.Convolution(g.centred(g.feed(g.extremes(tensor.Int8, shape...))), weights, conv)
		g.check(t, 0, pick(g, sums, g.requantized(sums, tensor.Int8)))
	}
}
