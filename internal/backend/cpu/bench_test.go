package cpu_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// BenchmarkConvolution times layers of common networks, with bias and activation, on one thread.
func BenchmarkConvolution(b *testing.B) {
	for _, layer := range []struct{ side, size, stride, inputs, outputs, groups int }{
		{224, 3, 2, 3, 32, 1}, {224, 7, 2, 3, 64, 1},
		{112, 1, 1, 16, 96, 1}, {56, 1, 1, 144, 24, 1}, {14, 1, 1, 96, 576, 1}, {7, 1, 1, 960, 160, 1},
		{14, 1, 1, 1024, 256, 1}, {1, 1, 1, 1280, 1000, 1},
		{56, 3, 1, 64, 64, 1}, {14, 3, 1, 256, 256, 1}, {7, 3, 1, 512, 512, 1},
		{112, 3, 1, 32, 32, 32}, {112, 3, 2, 96, 96, 96}, {56, 3, 1, 144, 144, 144}, {14, 3, 1, 576, 576, 576},
		{14, 5, 1, 672, 672, 672},
	} {
		b.Run(fmt.Sprintf("%+v", layer), func(b *testing.B) {
			g := newGraph(1)
			kernel := g.weights(layer.size, layer.size, layer.inputs/layer.groups, layer.outputs)
			image := g.input(1, layer.side, layer.side, layer.inputs)
			y := g.Convolution(image, kernel, sameConv(layer.size, layer.stride, layer.groups))
			g.time(b, y.Producer().Def.Flops(y.Producer()), g.relu6(g.Add(y, g.weights(layer.outputs))))
		})
	}
}

func (g *graph) time(b *testing.B, flops int64, result *ir.Value) {
	g.returns(result)
	program, outputs := g.compile(b, devices[0]), g.outputs()
	b.ReportAllocs()
	best := time.Hour
	for b.Loop() {
		started := time.Now()
		if err := program.Run(b.Context(), g.inputs, outputs); err != nil {
			b.Fatal(err)
		}
		best = min(best, time.Since(started))
	}
	b.ReportMetric(float64(best)/1e3, "best-µs")
	if flops > 0 {
		b.ReportMetric(float64(flops)/float64(best), "best-GFLOP/s")
	}
}

func BenchmarkPeak(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(diag.Must(cpu.PeakFlops())/1e9, "GFLOP/s")
	}
}
