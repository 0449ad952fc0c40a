package lathe_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

const digitsModel = "examples/digits/model"

var digitSamples = sync.OnceValue(func() lathe.Tensors { return readArrays("examples/digits/samples.npz") })

func digitsBy(t testing.TB, model *lathe.Model) string {
	outputs, err := model.Call(t.Context(), digitSamples())
	if err != nil {
		return err.Error()
	}
	return outputs["digit"].String()
}

func TestConcurrentCallsUntilClose(t *testing.T) {
	model := load(t, digitsModel)
	var callers, warm sync.WaitGroup
	for caller := range 64 {
		warm.Add(1)
		callers.Go(func() {
			count, warmed := 1+caller%3, sync.OnceFunc(warm.Done)
			defer warmed()
			images := dense.Strided(digitSamples()["image"], 0, []int{count, 8, 8, 1}, []int{64, 8, 1, 1})
			for calls := 0; ; calls++ {
				outputs, err := model.Call(t.Context(), lathe.Tensors{"image": images})
				if errors.Is(err, fs.ErrClosed) {
					return
				}
				if err != nil || !outputs["digit"].Equal(dense.Vector([]int32{7, 2, 4}[:count]...)) {
					t.Errorf("got %v and %v", outputs, err)
					return
				}
				if runtime.Gosched(); calls == 3 {
					warmed()
				}
			}
		})
	}
	warm.Wait()
	if err := model.Close(); err != nil {
		t.Error(err)
	}
	callers.Wait()
}

// footprint is what a process holds on to, in KiB.
type footprint struct{ heap, code int }

func settledFootprint() (f footprint) {
	for range 4 { // Programs let go of kernels, which are then unmapped.
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	mappings, _ := os.ReadFile("/proc/self/maps") // Only systems that have this file generate code.
	for line := range strings.Lines(string(mappings)) {
		if fields := strings.Fields(line); len(fields) == 5 && fields[1] == "r-xp" {
			from, to, _ := strings.Cut(fields[0], "-")
			f.code += int(diag.Must(strconv.ParseUint(to, 16, 64))-diag.Must(strconv.ParseUint(from, 16, 64))) >> 10
		}
	}
	f.heap = int(stats.HeapAlloc >> 10)
	return f
}

func loadAndClose(t testing.TB, _ int) {
	model := diag.Must(lathe.Load(t.Context(), digitsModel))
	if got := digitsBy(t, model); got != "int32[3] [7 2 4]" || model.Close() != nil {
		t.Fatal(got)
	}
}

// newShapes returns a function that calls one model with a shape that it has not seen.
func newShapes(t testing.TB) func(testing.TB, int) {
	path := t.TempDir() + "/m.mlir"
	diag.Must(0, os.WriteFile(path, []byte(`func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
		%r = "tf.MatMul"(%x, %x) {transpose_b = true} : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
		return %r : tensor<?x?xf32> }`), 0o666))
	model := diag.Must(lathe.Load(t.Context(), path))
	t.Cleanup(func() { model.Close() })
	return func(t testing.TB, i int) {
		diag.Must(model.Call(t.Context(), lathe.Tensors{"arg0": dense.Zeros(tensor.Float32, 1+i%8, 1+i/8)}))
	}
}

// growth returns what count iterations add to the footprint, after some that fill the caches.
func growth(t testing.TB, iteration func(testing.TB, int), warmUp, count int) (before, after footprint) {
	for i := range warmUp + count {
		if i == warmUp {
			before = settledFootprint()
		}
		iteration(t, i)
	}
	return before, settledFootprint()
}

func TestMemoryStaysFlat(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	before, after := growth(t, loadAndClose, 2, 15)
	if after.heap > before.heap+256 || after.code > before.code || runtime.NumGoroutine() > goroutines {
		t.Errorf("loading and closing takes %+v to %+v, and %d goroutines to %d",
			before, after, goroutines, runtime.NumGoroutine())
	}
	before, after = growth(t, newShapes(t), 300, 300)
	if after.heap > before.heap+512 || after.code > before.code*3/2 {
		t.Errorf("new shapes take %+v to %+v", before, after)
	}
}

func BenchmarkLongLife(b *testing.B) {
	measure := func(b *testing.B, iteration func(testing.TB, int), warmUp, count int) {
		for b.Loop() {
			before, after := growth(b, iteration, warmUp, count)
			for unit, value := range map[string]int{
				"heap-before": before.heap,
				"heap-after":  after.heap,
				"code-before": before.code,
				"code-after":  after.code,
			} {
				b.ReportMetric(float64(value), "KiB-"+unit)
			}
		}
	}
	b.Run("1000 loads", func(b *testing.B) { measure(b, loadAndClose, 10, 1000) })
	b.Run("10000 shapes", func(b *testing.B) { measure(b, newShapes(b), 1000, 10000) })
}
