package lathe_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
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
