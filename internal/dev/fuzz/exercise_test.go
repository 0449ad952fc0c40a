package fuzz

import (
	"context"
	"io/fs"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
)

var limits = lathe.Limits{Size: 1 << 22, Memory: 1 << 22, Ops: 5000}

const (
	patience = time.Second // A model may loop for ever, and is then cancelled.
	hung     = 20 * time.Second
	// hugeHeap is far more than a model within the limits needs.
	hugeHeap = 1 << 30
)

var report = func(t *testing.T, fault string) { t.Fatal(fault) }

func heap() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// watch fails unless work ends soon after it is cancelled, in little memory, and with no fault of lathe's own.
func watch(t *testing.T, work func(context.Context) []error) {
	ctx, cancel := context.WithTimeout(limit.With(t.Context(), limits), patience)
	defer cancel()
	before, done := heap(), make(chan []error, 1)
	go func() { done <- work(ctx) }()
	select {
	case errs := <-done:
		for _, err := range errs {
			if err != nil && strings.Contains(err.Error(), "internal error") {
				report(t, err.Error())
			}
		}
	case <-time.After(hung):
		panic("the work does not end") // Its stack shows where it is.
	}
	if heap() > before+hugeHeap {
		report(t, "the heap grew by more than 1 GiB")
	}
}

// exercise loads a model, calls each of its signatures, and converts it.
func exercise(t *testing.T, files fs.FS, name string) {
	watch(t, func(ctx context.Context) (errs []error) {
		model, err := lathe.LoadFS(ctx, files, name, lathe.WithThreads(1))
		if err != nil {
			return []error{err}
		}
		defer model.Close()
		for _, key := range model.Signatures() {
			signature, err := model.Signature(key)
			if err == nil {
				_, err = signature.Call(ctx, inputsFor(signature))
			}
			errs = append(errs, err)
		}
		source, err := format.Open(ctx, files, name, format.Options{})
		if err == nil {
			defer source.Close()
			err = fold.NewEnv(ctx).Run(source.Module, pipeline.ToTFLite...)
		}
		return append(errs, err)
	})
}

func inputsFor(signature *lathe.Signature) lathe.Tensors {
	var reader inputs.Reader
	for _, spec := range signature.Inputs() {
		spec.Shape = append([]int{}, spec.Shape...)
		for slices.Contains(spec.Shape, -1) {
			spec.Shape[slices.Index(spec.Shape, -1)] = 2
		}
		if dense.Count(spec.Shape) <= 1<<20 {
			reader.Inputs = append(reader.Inputs, inputs.Input(spec))
		}
	}
	given, _ := reader.Invent() // Without them the call is refused.
	return given
}
