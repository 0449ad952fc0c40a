package lathe_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

var networks = flag.String("networks", "", "the `folder` that scripts/networks.py wrote, for some benchmarks")

// network returns a path in the folder of networks.
func network(b *testing.B, path ...string) string {
	if *networks == "" {
		b.Skip("needs -networks")
	}
	return filepath.Join(*networks, filepath.Join(path...))
}

func readArrays(path string) lathe.Tensors {
	file := diag.Must(os.Open(path))
	defer file.Close()
	return diag.Must(tensor.ReadNPZ(file, diag.Must(file.Stat()).Size()))
}

func timeCall(b *testing.B, model *lathe.Model, inputs lathe.Tensors) time.Duration {
	started := time.Now()
	if _, err := model.Call(b.Context(), inputs); err != nil {
		b.Fatal(err)
	}
	return time.Since(started)
}

// BenchmarkRequests sends a model requests of which no two have one shape, and reports a request's mean time:
//
//	cold   over all of them, with every compilation
//	new    over the second half, with any compilation that falls there
//	known  over the second half, when it is sent again
//	only   what new would be with a model for each shape, compiled ahead; estimated from a few of the shapes
func BenchmarkRequests(b *testing.B) {
	for _, name := range []string{"Encoder", "Classifier", "Sequence", "Recommender"} {
		b.Run(name, func(b *testing.B) {
			var requests []lathe.Tensors
			for _, path := range diag.Must(filepath.Glob(network(b, name, "requests", "*.npz"))) {
				requests = append(requests, readArrays(path))
			}
			for b.Loop() {
				serve(b, network(b, name, "model"), requests)
			}
		})
	}
}

func serve(b *testing.B, path string, requests []lathe.Tensors) {
	model := diag.Must(lathe.Load(b.Context(), path))
	defer model.Close()
	send := func(requests []lathe.Tensors) (milliseconds float64) {
		for _, request := range requests {
			milliseconds += 1000 * timeCall(b, model, request).Seconds()
		}
		return milliseconds
	}
	early, late := requests[:len(requests)/2], requests[len(requests)/2:]
	warming := send(early)
	fresh := send(late)
	known := send(late)
	b.ReportMetric((warming+fresh)/float64(len(requests)), "ms/cold")
	b.ReportMetric(fresh/float64(len(late)), "ms/new")
	b.ReportMetric(known/float64(len(late)), "ms/known")
	b.ReportMetric(known/float64(len(late))/paddingCost(b, model, path, late[:6]), "ms/only")
}

// paddingCost returns the time that a model in traffic takes for some requests, over that of models that see one each.
func paddingCost(b *testing.B, model *lathe.Model, path string, requests []lathe.Tensors) float64 {
	const rounds = 7
	var padded, exact time.Duration
	for _, request := range requests {
		alone := diag.Must(lathe.Load(b.Context(), path))
		bestPadded, bestExact := time.Hour, time.Hour
		for range rounds {
			bestPadded = min(bestPadded, timeCall(b, model, request))
			bestExact = min(bestExact, timeCall(b, alone, request))
		}
		padded += bestPadded
		exact += bestExact
		alone.Close()
	}
	return padded.Seconds() / exact.Seconds()
}
