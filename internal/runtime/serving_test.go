package runtime_test

import (
	"fmt"
	"math/rand/v2"
	goruntime "runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/pipeline/passtest"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/tensor"
)

type named = map[string]*tensor.Tensor

// served is a loaded model with one signature.
type served struct {
	testing.TB
	*runtime.Model
}

func serve(t testing.TB, build func(g *passtest.Graph) passtest.Values) served {
	t.Helper()
	model, err := runtime.Load(t.Context(), diag.Must(passtest.Program(ir.F32, build)), runtime.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return served{t, model}
}

func (s served) try(inputs, outputs named) error {
	return s.CallInto(s.Context(), s.Signature("main"), inputs, outputs)
}

func (s served) call(inputs, outputs named) {
	if err := s.try(inputs, outputs); err != nil {
		s.Error(err)
	}
}

// classifier is a stem and six inverted residual blocks, as in a small MobileNet.
func classifier(g *passtest.Graph) passtest.Values {
	layer := func(def *ir.Def, x *ir.Value, stride int, filter ...int) *ir.Value {
		return g.Op(tf.Relu6, g.Op(def, passtest.Window("SAME", stride, stride), x, g.Weights(filter...)))
	}
	x := layer(tf.Conv2D, g.In(-1, -1, -1, 3), 2, 3, 3, 3, 16)
	for block, channels := range []int{24, 24, 48, 48, 96, 96} {
		x = layer(tf.Conv2D, x, 1, 1, 1, x.Dim(3), 4*channels)
		x = layer(tf.DepthwiseConv2dNative, x, 2-block%2, 3, 3, 4*channels, 1)
		x = layer(tf.Conv2D, x, 1, 1, 1, 4*channels, channels)
	}
	return passtest.Values{g.Op(tf.Softmax, g.Op(tf.MatMul, g.Op(tf.Mean, x, []int{1, 2}), g.Weights(96, 10)))}
}

func images(batch, side int) named {
	return named{"arg0": passtest.Random(rand.New(rand.NewPCG(1, 1)), ir.Tensor(ir.F32, batch, side, side, 3), 0)}
}

func TestWarmCallAllocatesNothing(t *testing.T) {
	model, inputs, outputs := serve(t, classifier), images(1, 16), named{}
	model.call(inputs, outputs)
	if allocations := testing.AllocsPerRun(20, func() { model.call(inputs, outputs) }); allocations != 0 {
		t.Errorf("a call allocates %v times", allocations)
	}
}

func TestOutputsMayBeTheInputs(t *testing.T) {
	model := serve(t, func(g *passtest.Graph) passtest.Values {
		x, y := g.In(3), g.In(3)
		return passtest.Values{y, g.Op(tf.AddV2, g.Op(tf.ReverseV2, x, []int{0}), y), x}
	})
	x, y, z := dense.Vector[float32](1, 2, 3), dense.Vector[float32](10, 20, 30), dense.Vector[float32](0, 0, 0)
	model.call(named{"arg0": x, "arg1": y}, named{"result0": x, "result1": y, "result2": z})
	for got, want := range map[*tensor.Tensor][]float32{x: {10, 20, 30}, y: {13, 22, 31}, z: {1, 2, 3}} {
		if !got.Equal(dense.Vector(want...)) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	for want, outputs := range map[string]named{
		`the output "result1" is float32[3], but the tensor given for it is float32[2]`: {"result1": dense.Vector[float32](0, 0)},
		`the signature "main" has no output "sum"`:                                      {"sum": z},
		`shares memory with another output`:                                             {"result0": z, "result2": z},
		`the map for the outputs is nil`:                                                nil,
	} {
		if err := model.try(named{"arg0": x, "arg1": y}, outputs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

const servedSide = 128

func BenchmarkWarmCall(b *testing.B) {
	for _, batch := range []int{1, 8, 64} {
		b.Run(fmt.Sprint("batch ", batch), func(b *testing.B) {
			model, inputs, outputs := serve(b, classifier), images(batch, servedSide), named{}
			model.call(inputs, outputs)
			b.ReportAllocs()
			for b.Loop() {
				model.call(inputs, outputs)
			}
			b.ReportMetric(float64(batch*b.N)/b.Elapsed().Seconds(), "images/s")
		})
	}
}

func BenchmarkGoroutines(b *testing.B) {
	for _, count := range []int{1, 4, 64} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			model, inputs := serve(b, classifier), images(1, servedSide)
			model.call(inputs, named{})
			b.ResetTimer()
			var callers sync.WaitGroup
			var made atomic.Int64
			for range count {
				callers.Go(func() {
					for outputs := (named{}); made.Add(1) <= int64(b.N); {
						model.call(inputs, outputs)
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "images/s")
		})
	}
}

// BenchmarkCollectorWait collects garbage while a model runs, and reports how long stopping the world took.
func BenchmarkCollectorWait(b *testing.B) {
	model, inputs, outputs := serve(b, classifier), images(64, servedSide), named{}
	model.call(inputs, outputs)
	waits := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	var caller sync.WaitGroup
	var done atomic.Bool
	caller.Go(func() {
		for !done.Load() {
			model.call(inputs, outputs)
		}
	})
	before := waits()
	for b.Loop() {
		goruntime.GC()
	}
	after := waits()
	done.Store(true)
	caller.Wait()
	var sorted []float64
	for bucket, count := range after.Counts {
		sorted = append(sorted, slices.Repeat([]float64{1e3 * after.Buckets[bucket+1]}, int(count-before.Counts[bucket]))...)
	}
	b.ReportMetric(sorted[len(sorted)/2], "median-ms")
	b.ReportMetric(sorted[len(sorted)*99/100], "p99-ms")
	b.ReportMetric(sorted[len(sorted)-1], "longest-ms")
}

func BenchmarkStartUp(b *testing.B) {
	inputs := images(1, servedSide)
	for b.Loop() {
		goruntime.GC() // Kernels are shared for as long as they are in memory.
		model := serve(b, classifier)
		model.call(inputs, named{})
		model.Close()
	}
}
