package stablehlocore

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The specification leaves the bits to the implementation. These generators lay them out as XLA's do.
var randomRules = rules{hlo.RngBitGenerator: generateBits}

// generator returns the 32-bit words of a block for each 128-bit counter.
type generator func(e expansion, key, low, high *ir.Value) []*ir.Value

func generateBits(e expansion) []*ir.Value {
	state, output := e.in(0), e.op.Out(1).Type()
	if state.Elem() == ir.U32 && state.Type().Count()%2 == 0 {
		state = e.Bitcast(e.Reshape(state, state.Type().Count()/2, 2), ir.U64)
	}
	diag.Require(state.Elem() == ir.U64 && state.Rank() == 1 && (state.Dim(0) == 2 || state.Dim(0) == 3),
		"the state of rng_bit_generator is %s, where uint64[2] or uint64[3] is expected", e.in(0).Type().Describe())
	diag.Require(output.Static() && (output.IsInteger() || output.IsFloat()),
		"rng_bit_generator cannot fill %s", output.Describe())
	item := func(i int) *ir.Value { return e.SliceAxis(state, 0, i, i+1) }
	key, low, high := item(0), item(1), item(2%state.Dim(0))
	advanced := func(by *ir.Value) (*ir.Value, *ir.Value) {
		sum := e.Add(low, by)
		return sum, e.Add(high, e.Convert(e.Lt(sum, by), ir.U64))
	}

	generate, perBlock := generator(philox), 4
	if ir.AttrOf[ir.Enum](e.op, "rng_algorithm").Value == "THREE_FRY" {
		generate, perBlock = threefry, 2
	}
	// Blocks are interleaved along one axis of a grid of words, and what is over is cut off.
	grid, axis := []int{output.Count() * max(output.Width()/32, 1)}, 0
	if perBlock == 2 && output.Width() <= 32 && output.Rank() > 0 {
		grid, axis = output.Shape(), halvedAxis(output.Shape())
	}
	outer, along, inner := dense.Count(grid[:axis]), dense.CeilDiv(grid[axis], perBlock), dense.Count(grid[axis+1:])
	blocks := outer * along * inner
	lows, highs := advanced(e.Iota(ir.Tensor(ir.U64, blocks), 0))
	column := func(word *ir.Value) *ir.Value { return e.Reshape(word, outer, along, 1, inner) }
	words := e.Concatenate(2, dense.Map(generate(e, key, lows, highs), column)...)
	words = e.SliceAxis(e.Reshape(words, outer, along*perBlock, inner), 1, 0, grid[axis])
	if output.Width() == 64 {
		words = e.Bitcast(e.Reshape(words, output.Count(), 2), ir.U64)
	}
	random := e.Bitcast(e.Convert(e.Reshape(words, output.Shape()...), ir.Unsigned(output.Width())), output.Elem())

	low, high = advanced(e.LikeInt(low, int64(blocks)))
	next := e.Concatenate(0, []*ir.Value{key, low, high}[:state.Dim(0)]...)
	return []*ir.Value{e.Reshape(e.Bitcast(next, e.elem()), e.in(0).Shape()...), random}
}

// halvedAxis returns the first axis of even size, or else the longest.
func halvedAxis(shape []int) int {
	if axis := slices.IndexFunc(shape, func(size int) bool { return size%2 == 0 }); axis >= 0 {
		return axis
	}
	return slices.Index(shape, slices.Max(shape))
}

func (e expansion) halves(x *ir.Value) (low, high *ir.Value) {
	return e.Convert(x, ir.U32), e.Convert(e.shift(hlo.ShiftRightLogical, x, 32), ir.U32)
}

// philox is Philox4x32 with 10 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
func philox(e expansion, key, low, high *ir.Value) []*ir.Value {
	times := func(x *ir.Value, factor int64) (low, high *ir.Value) {
		wide := e.Convert(x, ir.U64)
		return e.halves(e.Mul(wide, e.LikeInt(wide, factor)))
	}
	k0, k1 := e.halves(key)
	x0, x1 := e.halves(low)
	x2, x3 := e.halves(high)
	for range 10 {
		low0, high0 := times(x0, 0xD2511F53)
		low2, high2 := times(x2, 0xCD9E8D57)
		x0, x1, x2, x3 = e.Xor(e.Xor(high2, x1), k0), low2, e.Xor(e.Xor(high0, x3), k1), low0
		k0, k1 = e.Add(k0, e.LikeInt(k0, 0x9E3779B9)), e.Add(k1, e.LikeInt(k1, 0xBB67AE85))
	}
	return []*ir.Value{x0, x1, x2, x3}
}

// threefry is Threefry2x32 with 20 rounds, from the same paper.
func threefry(e expansion, key, counter, _ *ir.Value) []*ir.Value {
	k0, k1 := e.halves(key)
	keys := []*ir.Value{k0, k1, e.Xor(e.Xor(k0, k1), e.LikeInt(k0, 0x1BD11BDA))}
	x, y := e.halves(counter)
	x, y = e.Add(x, k0), e.Add(y, k1)
	for step := 1; step <= 5; step++ {
		for _, rotation := range [][]int{{17, 29, 16, 24}, {13, 15, 26, 6}}[step%2] {
			x = e.Add(x, y)
			y = e.Xor(x, e.Or(e.shift(hlo.ShiftLeft, y, rotation), e.shift(hlo.ShiftRightLogical, y, 32-rotation)))
		}
		x, y = e.Add(x, keys[step%3]), e.Add(y, e.Add(keys[(step+1)%3], e.LikeInt(k0, int64(step))))
	}
	return []*ir.Value{x, y}
}

// drawOnHost lowers rng to TensorFlow's random ops, whose state the runtime keeps.
func drawOnHost(r *ir.Rewriter, op *ir.Op) bool {
	a, b, shape, result := op.In(0), op.In(1), op.In(2), op.Out(0).Type()
	normal := ir.AttrOf[ir.Enum](op, "rng_distribution").Value == "NORMAL"
	builder := hlo.Builder{Builder: r.Builder}
	if !result.IsFloat() {
		diag.Require(!normal && !result.IsComplex(),
			"rng cannot draw %s from this distribution", result.Elem().Describe())
		lowest := builder.Convert(a, ir.I64)
		highest := builder.Convert(b, ir.I64)
		drawn := r.MakeTyped(tf.RandomUniformInt, result.WithElem(ir.I64), nil, shape, lowest, highest)
		return r.Replace(op, builder.Convert(drawn, result.Elem()))
	}
	draw, scale := tf.RandomStandardNormal, b
	if !normal {
		draw, scale = tf.RandomUniform, builder.Sub(b, a)
	}
	drawn := r.MakeTyped(draw, result, ir.Attrs{"dtype": result.Elem()}, shape)
	return r.Replace(op, r.Make(tf.AddV2, nil, r.Make(tf.Mul, nil, drawn, scale), a))
}
