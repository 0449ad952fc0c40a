package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

var halfTypes = []tensor.DType{tensor.Float16, tensor.BFloat16}

var integerTypes = []tensor.DType{
	tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64, tensor.Uint64,
}

var (
	byRows     = stablehlo.Indexing{Window: []int{1}, Collapsed: []int{0}, IndexMap: []int{0}, IndexVector: 1}
	byElements = stablehlo.Indexing{Collapsed: []int{0, 1}, IndexMap: []int{0, 1}, IndexVector: 1}
)

// plainGoSteps returns the steps of a finished graph that the cpu device runs outside generated code.
func (g *graph) plainGoSteps(t *testing.T) (steps []string) {
	t.Helper()
	if set, _ := cpu.InstructionSet(); set == "portable" {
		t.Skip("no code is generated here")
	}
	var profile backend.Profile
	ctx := backend.WithProfile(t.Context(), &profile)
	if err := g.compile(t, devices[0]).Run(ctx, g.inputs, g.outputs()); err != nil {
		t.Fatal(err)
	}
	for _, step := range profile.Steps() {
		if step.PlainGo {
			steps = append(steps, step.What)
		}
	}
	return steps
}

// checkGenerated is check for exact results that generated code must give.
func (g *graph) checkGenerated(t *testing.T, results ...*ir.Value) {
	t.Helper()
	g.check(t, 0, results...)
	if set, _ := cpu.InstructionSet(); set == "portable" {
		return
	}
	if steps := g.plainGoSteps(t); steps != nil {
		t.Errorf("%q ran in plain Go\n%v", steps, g)
	}
}

// anyBits returns integers of every length and of both signs.
func (g *graph) anyBits(dtype tensor.DType, shape ...int) *tensor.Tensor {
	values := make([]int64, dense.Count(shape))
	for i := range values {
		values[i] = int64(g.Uint64()) >> g.IntN(64)
		if g.IntN(4) == 0 { // Ties in rounding, and carries.
			values[i] = values[i]>>g.IntN(50)<<g.IntN(50) + g.Int64N(3) - 1
		}
	}
	return dense.FromNumbers(dtype, values, shape...)
}

func TestAProfileMarksStepsInPlainGo(t *testing.T) {
	g := newGraph(1)
	huge := g.feed(dense.Vector[float32](1e30, 1)) // The kernel hands such an angle back.
	g.returns(g.Neg(g.feed(g.random(tensor.Float64, 3))), g.Neg(g.input(4)), g.Sin(huge))
	if got, want := g.plainGoSteps(t), []string{"portable [3][]", "loop [2]"}; !slices.Equal(got, want) {
		t.Errorf("the marked steps are %q, want %q", got, want)
	}
}

func TestEveryHalfRoundsAsTheReferenceDoes(t *testing.T) {
	for _, dtype := range halfTypes {
		g := newGraph(1)
		const count = 1<<16 - 3
		all, others, floats := dense.Zeros(dtype, count), dense.Zeros(dtype, count), dense.Zeros(tensor.Float32, count)
		for i := range count {
			dense.View[uint16](all.Bytes())[i] = uint16(i)
			dense.View[uint16](others.Bytes())[i] = uint16(i + g.IntN(1<<12))
			// The low bits lie at the ties of both types, or beside them.
			dense.View[uint32](floats.Bytes())[i] = uint32(i<<16 + g.IntN(16)<<12 + g.IntN(3) - 1)
		}
		x, y := g.feed(all), g.feed(others)
		narrowed := g.Convert(g.feed(floats), x.Elem())
		g.checkGenerated(t, g.Convert(x, ir.F32), narrowed, g.Sub(g.Mul(x, y), x), g.Div(x, y))
	}
}

func TestHalvesInProductsAndReductions(t *testing.T) {
	for seed := range uint64(16) {
		g, dtype := newGraph(seed), halfTypes[seed%2]
		operand := func(shape ...int) *ir.Value { return pick(g, g.feed, g.ConstantOf)(g.random(dtype, shape...)) }
		rows, terms, columns := pick(g, 1, 3, 21), pick(g, 1, 9, 70), pick(g, 1, 5, 83)
		x, image := g.feed(g.random(dtype, rows, terms)), g.feed(g.random(dtype, 1, 7, 6, terms))
		g.checkGenerated(t,
			g.Add(g.MatMul(x, operand(terms, columns)), operand(columns)),
			g.Convolution(image, operand(3, 3, terms, columns), sameConv(3, pick(g, 1, 2), 1)),
			g.Convolution(image, operand(3, 3, 1, terms), sameConv(3, 1, terms)),
			g.Reduce(stablehlo.Add, image, 3), g.Reduce(stablehlo.Max, image, 1), g.Transpose(x, 1, 0))
	}
}

func TestIntegersOfEveryLength(t *testing.T) {
	for _, dtype := range integerTypes {
		g := newGraph(uint64(dtype))
		x, y := g.feed(g.anyBits(dtype, 1003)), g.feed(g.anyBits(dtype, 1003))
		counts := g.And(y, g.Like(y, 127))
		results := []*ir.Value{g.Add(x, y), g.Sub(x, y), g.Mul(x, y), g.Max(x, y), g.Lt(x, y), g.Eq(x, y)}
		shifts := []*ir.Def{stablehlo.ShiftLeft, stablehlo.ShiftRightLogical, stablehlo.ShiftRightArithmetic}
		for _, shift := range shifts {
			results = append(results, g.Make(shift, nil, x, counts))
		}
		for _, divisor := range []int64{1, -1, 3, 7, -10, 64, 101, 1<<31 - 1, 1<<40 + 1, math.MinInt64 + 1} {
			by := g.BroadcastTo(g.ConstantOf(dense.FromNumbers(dtype, []int64{divisor})), 1003)
			results = append(results, g.Div(x, by), g.Rem(x, by))
		}
		exact := g.And(x,
			g.ConstantOf(dense.FromNumbers(dtype, []int64{-1<<12 | 1<<11}))) // The reference's float64 holds it.
		if dtype.Size() < 8 {
			exact = x
		}
		for _, to := range []*ir.Type{ir.F32, ir.F16, ir.BF16} {
			floats := g.Convert(exact, to)
			results = append(results, floats, g.Convert(floats, x.Elem()))
		}
		g.checkGenerated(t, results...)
	}
}

func TestSmallIntegersDivideOnGeneratedCode(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Int32, tensor.Int64} {
		g := newGraph(1)
		dividends, divisors := make([]int64, 999), make([]int64, 999)
		for i := range dividends {
			dividends[i] = g.Int64N(1<<25-1) - (1<<24 - 1)
			divisors[i] = (1 + g.Int64N(1<<g.IntN(30))) * pick[int64](g, 1, -1)
		}
		x, y := g.feed(dense.FromNumbers(dtype, dividends, 999)), g.feed(dense.FromNumbers(dtype, divisors, 999))
		g.checkGenerated(t, g.Div(x, y), g.Rem(x, y))
	}
}

func TestWideIntegersInEveryLayout(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5, 8, 13, 16, 35} {
		g := newGraph(1)
		x := g.feed(g.anyBits(tensor.Int64, size, size))
		g.checkGenerated(t,
			g.Sub(g.Transpose(x, 1, 0), g.Reverse(x, 1)), g.Add(x, g.feed(g.anyBits(tensor.Int64, size, 1))),
			g.Pad(x, g.Scalar(x.Elem(), 3), []int{0, 1}, []int{0, 0}, []int{0, 2}), g.Add(x, g.Iota(x.Type(), 1)),
			g.Reduce(stablehlo.Add, x, 0), g.Reduce(stablehlo.Min, x, 1), g.Reduce(stablehlo.Add, x, 0, 1),
			g.MatMul(x, x))
	}
}

func TestMovesWithEveryIndexAndLength(t *testing.T) {
	for i, width := range []int{1, 3, 16, 70, 129, 1 << 14, 1<<15 + 5, 20} {
		g, count := newGraph(1), min(40, 1+200_000/width)
		x, bytes := g.input(6, width), g.feed(g.random(tensor.Int8, 6, width))
		near, far := g.feed(g.random(integerTypes[i], count)), g.feed(g.anyBits(integerTypes[i], count))
		pairs := g.feed(g.random(integerTypes[i], 20_000, 2))
		g.checkGenerated(t,
			g.Take(x, near, 0), g.Take(bytes, near, 0), g.Take(x, far, 0), g.Take(x, near, 1),
			g.Take(g.Reverse(g.Convert(x, ir.I64), 1), near, 0), g.Gather(x, pairs, byElements, []int{1, 1}),
			g.Scatter(x, near, g.input(count, width), byRows, stablehlo.Add),
			g.Scatter(x, far, g.input(count, width), byRows, stablehlo.Add),
			g.Scatter(bytes, near, g.feed(g.random(tensor.Int8, count, width)), byRows, nil),
			g.Scatter(x, pairs, g.input(20_000), byElements, stablehlo.Add))
	}
}

func TestScattersCombineInEveryType(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Int32, tensor.Int64} {
		g := newGraph(1)
		var results []*ir.Value
		for _, combine := range plan.ScatterCombiners {
			width := pick(g, 1, 7, 70)
			x, updates := g.feed(g.random(dtype, 1100, width)), g.random(dtype, 30, width)
			copy(updates.Bytes(), cornersOf(dtype).Bytes()[:3*dtype.Size()])
			rows := g.Abs(g.feed(g.random(tensor.Int32, 30)))
			results = append(results, g.Scatter(x, rows, g.feed(updates), byRows, combine))
		}
		g.checkGenerated(t, results...)
	}
}

// Bounds decide which of these run in int32, and some lie just past its range.
func TestWideArithmeticOnSmallNumbers(t *testing.T) {
	for seed := range uint64(40) {
		g := newGraph(seed)
		const size = 19
		wide := g.feed(g.anyBits(tensor.Int64, size))
		constant := func() *ir.Value {
			return g.Like(wide,
				pick[float64](g, 1, 3, -7, 1<<15, 1<<31-size, 1<<31, 1<<40))
		}
		values := []*ir.Value{
			wide, g.Iota(wide.Type(), 0), g.Rem(wide, constant()), g.Clamp(g.Like(wide, -5), wide, constant()),
			g.Convert(g.feed(g.extremes(pick(g, tensor.Int16, tensor.Int32, tensor.Uint32), size)), ir.I64),
			g.Convert(g.feed(g.random(tensor.Bool, size)), ir.I64), g.ConstantOf(g.random(tensor.Int64, size)),
		}
		for range 12 {
			x, y := pick(g, values...), pick(g, pick(g, values...), constant())
			combine := pick(g, stablehlo.Add, stablehlo.Mul, stablehlo.Max, stablehlo.Min)
			values = append(values, pick(g,
				g.Make(combine, nil, x, y), g.Sub(x, y), g.Div(x, constant()), g.Select(g.Lt(x, y), y, x),
				g.BroadcastTo(g.Reduce(combine, x, 0), size)))
		}
		last := values[len(values)-4:]
		g.check(t, 0, last[0], last[1], g.Convert(last[2], ir.I16), g.Ge(last[3], last[0]))
	}
}

// The table's pages are nearly all left untouched, so it takes little memory.
func TestBuffersPastFourGibibytes(t *testing.T) {
	if math.MaxInt == math.MaxInt32 || testing.Short() {
		t.Skip("it needs a large address space")
	}
	const rows, width, read = 5, 1 << 28, 20
	g, table := newGraph(1), dense.Zeros(tensor.Float32, rows, width)
	corner := g.random(tensor.Float32, rows, read)
	for row := range rows {
		copy(dense.Values[float32](table)[(row+1)*width-read:], dense.Values[float32](corner)[row*read:][:read])
	}
	small := newGraph(2)
	build := func(g *graph, x *ir.Value) []*ir.Value {
		x = g.SliceAxis(x, 1, x.Dim(1)-read, x.Dim(1))
		return []*ir.Value{
			g.Neg(x), g.Transpose(x, 1, 0), g.Reduce(stablehlo.Add, x, 0), g.Reduce(stablehlo.Max, x, 1),
			g.MatMul(x, g.Transpose(x, 1, 0)), g.Take(x, g.feed(dense.Vector[int32](4, 0, 3)), 0),
			g.Take(x, g.feed(dense.Vector[int32](19, 2)), 1),
		}
	}
	g.returns(build(g, g.feed(table))...)
	small.returns(build(small, small.feed(corner))...)
	want := small.outputs()
	if err := small.compile(t, devices[1]).Run(t.Context(), small.inputs, want); err != nil {
		t.Fatal(err)
	}
	for _, device := range devices {
		got := g.outputs()
		if err := g.compile(t, device).Run(t.Context(), g.inputs, got); err != nil {
			t.Fatalf("%s: %v", device.name, err)
		}
		if !slices.EqualFunc(got, want, (*tensor.Tensor).Equal) {
			t.Errorf("%s: the results are %v, want %v", device.name, got, want)
		}
	}
	if steps := g.plainGoSteps(t); steps != nil {
		t.Errorf("%q ran in plain Go", steps)
	}
}
