package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// storedForm is a way to keep a matrix of [columns, terms] small.
type storedForm struct {
	elem          *ir.Type
	block         int // The terms that share a scale: 0 for no scales, and -1 for all.
	scales, zeros tensor.DType
}

var int4, uint4 = ir.Signed(4), ir.Unsigned(4)

var storedForms = map[string]storedForm{
	"float16":          {elem: ir.F16},
	"bfloat16":         {elem: ir.BF16},
	"int8":             {elem: ir.I8, block: -1, scales: tensor.Float32},
	"uint8 with zeros": {elem: ir.U8, block: -1, scales: tensor.Float32, zeros: tensor.Int32},
	"int4":             {elem: int4, block: -1, scales: tensor.Float32},
	"int4 in blocks":   {elem: int4, block: 32, scales: tensor.Float16},
	"uint4 with zeros": {elem: uint4, block: 16, scales: tensor.BFloat16, zeros: tensor.Int8},
	"int8 in blocks":   {elem: ir.I8, block: 8, scales: tensor.Float32},
}

// stored returns numbers of a type, with integers over all its range.
func (g *graph) stored(elem *ir.Type, shape ...int) *ir.Constant {
	contents := g.random(elem.DType(), shape...)
	for i := 0; elem.IsInteger() && i < contents.Len(); i++ {
		value := g.IntN(1 << elem.Width())
		if !elem.IsUnsigned() {
			value -= 1 << (elem.Width() - 1)
		}
		contents.Bytes()[i] = byte(value)
	}
	return ir.Lazy(ir.Tensor(elem, shape...), func() (*tensor.Tensor, error) { return contents, nil })
}

func (g *graph) encoded(form storedForm, columns, terms int) *ir.Constant {
	e := ir.Encoding{Stored: g.stored(form.elem, columns, terms)}
	if form.block != 0 {
		e.Block = []int{1, form.block}
		if form.block < 0 {
			e.Block[1] = terms
		}
		e.Scales = ir.ConstantOf(g.random(form.scales, e.Grid()...))
	}
	if form.zeros != 0 {
		e.Zeros = ir.ConstantOf(g.random(form.zeros, e.Grid()...))
	}
	return ir.Decoded(e)
}

// expectStep checks that each device which generates code has a step whose name has some words.
func (g *graph) expectStep(t *testing.T, words string) {
	t.Helper()
	for _, device := range devices[2:] {
		steps := g.stepsOn(t, device)
		if !slices.ContainsFunc(steps, func(step string) bool { return strings.Contains(step, words) }) {
			t.Errorf("%s: no step of %q has %q", device.name, steps, words)
		}
	}
}

func TestProductsDecodeStoredWeights(t *testing.T) {
	for name, form := range storedForms {
		for i, rows := range []int{1, 2, 11, 37} {
			t.Run(fmt.Sprint(name, "/", rows), func(t *testing.T) {
				g := newGraph(uint64(i))
				columns, terms := pick(g, 128, 150, 201), pick(g, 160, 224)
				weights := g.Constant(g.encoded(form, columns, terms).Transpose(1, 0))
				g.check(t, 0, g.Add(g.MatMul(g.input(rows, terms), weights), g.weights(columns)))
				if form.elem.Width() == 4 {
					g.expectStep(t, " from nibbles")
				} else {
					g.expectStep(t, " from "+form.elem.DType().String())
				}
			})
		}
	}
}

func TestConvolutionsDecodeStoredWeights(t *testing.T) {
	for _, side := range []int{2, 9} {
		for _, name := range []string{"float16", "uint8 with zeros", "int4 in blocks"} {
			g := newGraph(1)
			filter := g.encoded(storedForms[name], 70, 3*3*32).Reshape(70, 3, 3, 32).Transpose(1, 2, 3, 0)
			g.check(t, 0, g.Convolution(g.input(2, side, side, 32), g.Constant(filter), sameConv(3, 1, 1)))
			g.expectStep(t, " from ")
		}
	}
}

func TestIntegerProductsReadFourBits(t *testing.T) {
	for i, rows := range []int{1, 3, 12, 40} {
		for _, elem := range []*ir.Type{int4, ir.I8} {
			g := newGraph(uint64(i))
			columns, terms := pick(g, 128, 150, 201), pick(g, 160, 161, 223)
			stored := g.stored(elem, columns, terms).As(ir.Tensor(ir.I8, columns, terms))
			weights := g.Transpose(g.Convert(g.Constant(stored), ir.I32), 1, 0)
			sums := g.MatMul(g.centred(g.feed(g.extremes(tensor.Int8, rows, terms))), weights)
			g.check(t, 0, g.Add(sums, g.ConstantOf(g.random(tensor.Int32, columns))))
			if elem == int4 {
				g.expectStep(t, " from nibbles")
			}
		}
	}
}

func TestDecodingIsFoundInTheArithmetic(t *testing.T) {
	g := newGraph(1)
	const columns, blocks, block = 140, 5, 32
	shape := []int{columns, blocks, block}
	values := g.Convert(g.Constant(g.stored(ir.I8, shape...)), ir.F32)
	values = g.Sub(values, g.Like(values, 3))
	values = g.Mul(g.BroadcastInDim(g.weights(columns, blocks), shape, 0, 1), values)
	weights := g.Transpose(g.Reshape(values, columns, blocks*block), 1, 0)
	g.check(t, 0, g.MatMul(g.input(1, blocks*block), weights))
	g.expectStep(t, " from int8")
}

func TestStoredWeightsKeepNaNsAndInfinities(t *testing.T) {
	for _, rows := range []int{1, 30} {
		for _, dtype := range halfTypes {
			g := newGraph(1)
			values := dense.Numbers[float64](g.random(tensor.Float32, 130, 140))
			values[3], values[700], values[9001] = math.NaN(), math.Inf(1), math.Inf(-1)
			weights := g.Convert(g.ConstantOf(dense.FromNumbers(dtype, values, 130, 140)), ir.F32)
			g.check(t, 0, g.MatMul(g.input(rows, 130), weights))
		}
	}
}

func TestGathersDecodeOnlyTheirRows(t *testing.T) {
	for name, form := range storedForms {
		g := newGraph(1)
		table := g.encoded(form, 100, 64)
		g.check(t, 0, g.Take(g.Constant(table), g.feed(dense.Of([]int32{3, 99, -1, 500, 0, 3}, 2, 3)), 0))
		if set, _ := cpu.InstructionSet(); set != "portable" && len(g.steps(t)) < 2 {
			t.Errorf("%s: the rows were taken from a decoded table: %q", name, g.steps(t))
		}
	}
}

// BenchmarkStoredWeights times a matrix that is too large for the caches.
func BenchmarkStoredWeights(b *testing.B) {
	const columns, terms = 32768, 1024
	for _, rows := range []int{1, 128} {
		benchmark(b, fmt.Sprint(rows, " rows/float32"), func(g *graph) *ir.Value {
			return g.MatMul(g.input(rows, terms), g.weights(terms, columns))
		})
		for _, name := range []string{"float16", "int8", "int4 in blocks"} {
			benchmark(b, fmt.Sprint(rows, " rows/", name), func(g *graph) *ir.Value {
				return g.MatMul(g.input(rows, terms),
					g.Constant(g.encoded(storedForms[name], columns, terms).Transpose(1, 0)))
			})
		}
	}
}
