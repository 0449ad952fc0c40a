package lathe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/convert"
)

// statusMiB returns one of the sizes that Linux keeps for this process.
func statusMiB(field string) float64 {
	_, rest, _ := strings.Cut(string(diag.Must(os.ReadFile("/proc/self/status"))), field+":")
	var kib float64
	diag.Must(fmt.Sscan(rest, &kib))
	return kib / 1024
}

func residentMiB() float64 { return statusMiB("VmRSS") }
func peakMiB() float64     { return statusMiB("VmHWM") }

// forgetPeak gives back what earlier work left behind, and has Linux count the peak from there.
func forgetPeak(t testing.TB) {
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		t.Skipf("cannot reset the peak of resident memory: %v", err)
	}
}

// largeFile writes a model that looks rows up in a table and multiplies them by a matrix, and returns its MiB.
func largeFile(t *testing.T, path string, rows, width, columns int) float64 {
	ones := func(g *passtest.Graph, shape ...int) *ir.Value {
		return tf.ConstantOf(g.Builder, dense.Of(slices.Repeat([]float32{1}, dense.Count(shape)), shape...))
	}
	m := diag.Must(passtest.Program(ir.F32, func(g *passtest.Graph) passtest.Values {
		found := g.Op(tf.GatherV2, ones(g, rows, width), g.Typed(ir.I32, 1), 0)
		return passtest.Values{g.Op(tf.MatMul, found, ones(g, width, columns))}
	}))
	report := diag.Must(convert.File(t.Context(), &format.Model{Module: m}, path, convert.Options{NoCheck: true}))
	return float64(report.Bytes) / (1 << 20)
}

func TestWeightsAreHeldOnce(t *testing.T) {
	const few, many, width = 16, 24_000, 1024
	for name, sizes := range map[string][2]int{"table": {many, few}, "matrix": {few, many}} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "model.tflite")
			weights := largeFile(t, path, sizes[0], width, sizes[1])
			forgetPeak(t)
			before := residentMiB()
			model := load(t, path, lathe.WithMappedFiles())
			diag.Must(model.Call(t.Context(), lathe.Tensors{"arg0": dense.Vector[int32](3)}))
			model.Close()
			peak, left := (peakMiB()-before)/weights, (residentMiB()-before)/weights
			if peak > 1.25 || left > 0.25 {
				t.Errorf("a call takes %.2f times the weights, and Close leaves %.2f", peak, left)
			}
			diag.Must(lathe.Convert(t.Context(), path, filepath.Join(t.TempDir(), "copy.tflite")))
			if peak := (peakMiB() - before) / weights; peak > 1.5 {
				t.Errorf("a conversion takes %.2f times the weights", peak)
			}
		})
	}
}

// BenchmarkSwaps replaces a model as a service does: it loads the next, calls it, and only then closes the last.
func BenchmarkSwaps(b *testing.B) {
	const swaps = 22
	for _, file := range []string{"model", "1/model.tflite"} {
		b.Run(file, func(b *testing.B) {
			path, inputs := network(b, "ResNet50", file), readArrays(network(b, "ResNet50", "1", "inputs.npz"))
			next := func() *lathe.Model {
				model := diag.Must(lathe.Load(b.Context(), path))
				timeCall(b, model, inputs)
				return model
			}
			for b.Loop() {
				forgetPeak(b)
				b.ReportMetric(residentMiB(), "MiB-before")
				current := next()
				for range swaps {
					last := current
					current = next()
					last.Close()
				}
				current.Close()
				b.ReportMetric(peakMiB(), "MiB-peak")
				b.ReportMetric(residentMiB(), "MiB-closed")
			}
		})
	}
}

// BenchmarkBurst makes many calls at once, and then goes back to one at a time.
func BenchmarkBurst(b *testing.B) {
	const callers, calm = 64, 15 * time.Second
	model := diag.Must(lathe.Load(b.Context(), network(b, "ResNet50", "model")))
	defer model.Close()
	inputs := readArrays(network(b, "ResNet50", "1", "inputs.npz"))
	timeCall(b, model, inputs)
	for b.Loop() {
		forgetPeak(b)
		b.ReportMetric(residentMiB(), "MiB-before")
		var burst sync.WaitGroup
		for range callers {
			burst.Go(func() {
				if _, err := model.Call(b.Context(), inputs); err != nil {
					b.Error(err)
				}
			})
		}
		burst.Wait()
		for ended := time.Now(); time.Since(ended) < calm; time.Sleep(time.Second) {
			timeCall(b, model, inputs)
		}
		b.ReportMetric(peakMiB(), "MiB-peak")
		b.ReportMetric(residentMiB(), "MiB-after")
	}
}
