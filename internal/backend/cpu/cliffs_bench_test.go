package cpu_test

import (
	"fmt"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func (g *graph) indices(limit int, shape ...int) *ir.Value {
	values := make([]int32, dense.Count(shape))
	for i := range values {
		values[i] = int32(g.IntN(limit))
	}
	return g.feed(dense.Of(values, shape...))
}

func benchmark(b *testing.B, name string, build func(g *graph) *ir.Value) {
	b.Run(name, func(b *testing.B) {
		g := newGraph(1)
		g.time(b, 0, build(g))
	})
}

func BenchmarkFloats(b *testing.B) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16} {
		benchmark(b, dtype.String()+"/product", func(g *graph) *ir.Value {
			return g.MatMul(g.feed(g.random(dtype, 128, 512)), g.ConstantOf(g.random(dtype, 512, 512)))
		})
		benchmark(b, dtype.String()+"/convolution", func(g *graph) *ir.Value {
			image, filter := g.feed(g.random(dtype, 1, 28, 28, 64)), g.ConstantOf(g.random(dtype, 3, 3, 64, 64))
			return g.Convolution(image, filter, sameConv(3, 1, 1))
		})
		benchmark(b, dtype.String()+"/elementwise", func(g *graph) *ir.Value {
			x := g.feed(g.random(dtype, 1<<16))
			return g.Tanh(g.Add(g.Mul(x, x), x))
		})
	}
}

func BenchmarkInt64(b *testing.B) {
	ids := func(g *graph) *ir.Value { return g.feed(g.anyBits(tensor.Int64, 1<<15)) }
	benchmark(b, "arithmetic", func(g *graph) *ir.Value {
		x, y := ids(g), ids(g)
		return g.Select(g.Lt(x, y), g.Add(g.Mul(x, y), x), y)
	})
	benchmark(b, "buckets", func(g *graph) *ir.Value {
		x := ids(g)
		return g.Rem(x, g.Like(x, 100_003))
	})
	benchmark(b, "shifts", func(g *graph) *ir.Value {
		x := ids(g)
		return g.Xor(x, g.Make(stablehlo.ShiftRightLogical, nil, x, g.Like(x, 33)))
	})
	benchmark(b, "count", func(g *graph) *ir.Value {
		return g.Reduce(stablehlo.Add, g.Convert(g.feed(g.random(tensor.Bool, 256, 256)), ir.I64), 1)
	})
}

func BenchmarkMoves(b *testing.B) {
	const count = 1 << 14
	for _, width := range []int{1, 16, 384} {
		taken := count / max(1, width/16)
		benchmark(b, fmt.Sprint("gather/", width), func(g *graph) *ir.Value {
			return g.Take(g.input(500, width), g.indices(500, taken), 0)
		})
		benchmark(b, fmt.Sprint("scatter-add/", width), func(g *graph) *ir.Value {
			return g.Scatter(g.input(500, width), g.indices(500, taken), g.input(taken, width), byRows, stablehlo.Add)
		})
	}
	benchmark(b, "scatter-max/16", func(g *graph) *ir.Value {
		return g.Scatter(g.input(500, 16), g.indices(500, count), g.input(count, 16), byRows, stablehlo.Max)
	})
}

func BenchmarkLargeBuffer(b *testing.B) {
	benchmark(b, "sums of 640 MiB", func(g *graph) *ir.Value {
		return g.Reduce(stablehlo.Add, g.feed(dense.Zeros(tensor.Float32, 160<<10, 1<<10)), 1)
	})
}
