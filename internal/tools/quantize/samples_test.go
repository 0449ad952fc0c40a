package quantize_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/internal/tools/quantize"
	//nolint:staticcheck // Programs read best without the prefix.
)

func TestBatchesMayEndAnywhere(t *testing.T) {
	// A call takes four rows of one input, and one of the other.
	m := program(func(g *Graph) *ir.Value { return layer(g, "dense", g.Op(tf.Mul, g.In(4, 32), g.In(1, 32)), 32) })
	whole := samples(m, 24, 1)
	want := mustQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: batches(whole)})
	for seed := range uint64(4) {
		ragged := func(yield func(compare.Tensors, error) bool) {
			random := rand.New(rand.NewPCG(seed, 0))
			left := map[string][]float32{
				"arg0": dense.Values[float32](whole["arg0"]),
				"arg1": dense.Values[float32](whole["arg1"]),
			}
			buffers := map[string][]float32{"arg0": make([]float32, 6*32), "arg1": make([]float32, 6*32)}
			for len(left["arg0"])+len(left["arg1"]) > 0 {
				batch := compare.Tensors{}
				for _, name := range []string{"arg0", "arg1"} {
					count := copy(buffers[name][:32*random.IntN(7)], left[name])
					batch[name], left[name] = dense.Of(buffers[name][:count], count/32, 32), left[name][count:]
				}
				if !yield(batch, nil) {
					return
				}
			}
		}
		got := mustQuantize(t, m, quantize.Options{Mode: quantize.Int8, Calibration: ragged})
		if !bytes.Equal(got.data, want.data) || got.reported != want.reported {
			t.Errorf("seed %d gives another file, or %v dB in place of %v", seed, got.reported, want.reported)
		}
	}
}

func TestSamplesMayDifferInDynamicDimensions(t *testing.T) {
	m := program(func(g *Graph) *ir.Value { return g.Op(tf.Tanh, g.In(1, -1, 3)) })
	random := rand.New(rand.NewPCG(1, 0))
	of := func(length int) compare.Tensors {
		return compare.Tensors{"arg0": Random(random, ir.Tensor(ir.F32, 2, length, 3), 2)}
	}
	options := quantize.Options{Mode: quantize.Int8, Calibration: batches(of(50), of(9), of(50))}
	result := must(quantize.Module(silent(t), builtins(t, m), options))
	if sqnr := must(result.Measure(result.Module))[0].SQNR(); sqnr < 40 || sqnr > 55 {
		t.Errorf("got %.1f dB", sqnr)
	}
}

func TestMemoryDoesNotGrowWithTheSamples(t *testing.T) {
	const width = 1 << 15
	m := builtins(t, program(func(g *Graph) *ir.Value { return g.Op(tf.Mul, g.In(1, width), 3.0) }))
	sample := Random(rand.New(rand.NewPCG(1, 0)), ir.Tensor(ir.F32, 1, width), 2)
	// Each reading of the data ends with a look at all that is alive.
	run := func(count int) (peak uint64, sqnr float64) {
		data := func(yield func(compare.Tensors, error) bool) {
			for i := range count {
				if i == count-1 {
					var stats runtime.MemStats
					runtime.GC()
					runtime.ReadMemStats(&stats)
					peak = max(peak, stats.HeapAlloc)
				}
				if !yield(compare.Tensors{"arg0": sample.Clone()}, nil) {
					return
				}
			}
		}
		options := quantize.Options{Mode: quantize.Int8, Ranges: quantize.MinMax, Calibration: data}
		result := must(quantize.Module(silent(t), m, options))
		sqnr = must(result.Measure(result.Module))[0].SQNR()
		return peak, sqnr
	}
	_, want := run(1)
	few, _ := run(80)
	many, got := run(400) // Forty more MiB of inputs, and as many of results.
	if many > few+4<<20 {
		t.Errorf("%d bytes are alive with few samples, and %d with many", few, many)
	}
	if math.Abs(got-want) > 1e-6 {
		t.Errorf("got %v dB against results that are computed again, but %v against one that is kept", got, want)
	}
}
