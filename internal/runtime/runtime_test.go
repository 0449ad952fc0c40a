package runtime

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// watched is the reference device, and tells a test what is done with it.
type watched struct {
	backend.Device
	compiled atomic.Int64
	closed   atomic.Bool
	started  chan struct{} // Closed at the first compilation.
}

func (w *watched) Compile(ctx context.Context, fn ir.Func) (backend.Program, error) {
	if w.compiled.Add(1) == 1 {
		close(w.started)
	}
	return w.Device.Compile(ctx, fn)
}

func (w *watched) Close() error {
	w.closed.Store(true)
	return w.Device.Close()
}

func loadOn(t testing.TB, device Device) *Model {
	t.Helper()
	module, err := mlirtext.Parse("programs.mlir", diag.Must(os.ReadFile("testdata/programs.mlir")))
	if err != nil {
		t.Fatal(err)
	}
	m, err := Load(t.Context(), module, Config{Device: device})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func loadWatched(t *testing.T) (*Model, *watched) {
	device := &watched{Device: reference.New(), started: make(chan struct{})}
	return loadOn(t, NewDevice("watched", func(int) (backend.Device, error) { return device, nil })), device
}

func try(ctx context.Context, m *Model, key string, args ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	inputs := map[string]*tensor.Tensor{}
	for i, arg := range args {
		inputs["arg"+strconv.Itoa(i)] = arg
	}
	outputs, err := m.Call(ctx, m.Signature(key), inputs)
	var results []*tensor.Tensor
	for i := range len(outputs) {
		results = append(results, outputs["result"+strconv.Itoa(i)])
	}
	return results, err
}

// call returns the elements of all the results.
func call(t *testing.T, m *Model, key string, args ...*tensor.Tensor) []int {
	t.Helper()
	results, err := try(t.Context(), m, key, args...)
	if err != nil {
		t.Errorf("%s: %v", key, err)
	}
	var elements []int
	for _, result := range results {
		elements = append(elements, dense.Ints(result)...)
	}
	return elements
}

func expect(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func scalar(value int32) *tensor.Tensor { return tensor.Scalar(value) }

func vector(values ...int32) *tensor.Tensor { return dense.Vector(values...) }

func TestConcurrentUpdatesAreAtomicAndNeverLost(t *testing.T) {
	m, _ := loadWatched(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				call(t, m, "deposit", scalar(1))
				if balance := call(t, m, "balance"); len(balance) != 2 || balance[0] != -balance[1] {
					t.Errorf("a call saw half of an update: %v", balance)
				}
			}
		})
	}
	group.Wait()
	expect(t, call(t, m, "balance"), 800, -800)
}

func TestOneClusterCompilesOnceForEachShape(t *testing.T) {
	m, device := loadWatched(t)
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			x := dense.Of([]int32{1, 2, 3, 4}[:2+2*(i%2)], 1+i%2, 2)
			expect(t, call(t, m, "flatten", x), []int{-1, -2, -3, -4}[:x.Len()]...)
		})
	}
	group.Wait()
	expect(t, []int{int(device.compiled.Load())}, 2)
}

func TestOnlyValuesThatDecideAShapeKeyTheCache(t *testing.T) {
	m, device := loadWatched(t)
	expect(t, call(t, m, "repeat", vector(1, 2)), 1, 2, 1, 2)
	expect(t, call(t, m, "repeat", vector(2, 0)), 2, 0, 2, 0)
	expect(t, []int{int(device.compiled.Load())}, 2)
	expect(t, call(t, m, "repeat", vector(0, 1)), 0, 1)
	expect(t, call(t, m, "pick", vector(5, 6), vector(1), scalar(0)), 6)
	expect(t, call(t, m, "pick", vector(5, 6), vector(1), scalar(1)), 7)
	expect(t, []int{int(device.compiled.Load())}, 4)
}

func TestTheCacheIsBounded(t *testing.T) {
	m, _ := loadWatched(t)
	for size := range cachedPrograms + 10 {
		call(t, m, "flatten", dense.Zeros(tensor.Int32, 1, size))
	}
	expect(t, []int{m.programs.Len(), len(m.compilations.running)}, cachedPrograms, 0)
}

func TestFaultsNameTheNodeAndCommitNothing(t *testing.T) {
	m, _ := loadWatched(t)
	for _, c := range []struct {
		key  string
		args []*tensor.Tensor
		want string
	}{
		{"deposit", []*tensor.Tensor{scalar(-1)}, "bank/check: assertion failed"},
		{"pick", []*tensor.Tensor{vector(1, 2), vector(1, 2), scalar(2)}, "pick/gather: "},
		{
			"pick", []*tensor.Tensor{vector(1, 2), vector(1, 2, 3), scalar(0)},
			"pick/add: shapes [2] and [3] do not broadcast",
		},
		{"item", []*tensor.Tensor{vector(1, 2), scalar(-1)}, "list/get: index -1 is out of range for a list of 2"},
		{"foreign", []*tensor.Tensor{scalar(1)}, "EagerPyFunc at python"},
	} {
		if _, err := try(t.Context(), m, c.key, c.args...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	expect(t, call(t, m, "deposit", scalar(3)), 3)
	expect(t, call(t, m, "lowered", vector(3, 4)), 9, 16)
}

func TestResultsAndInputsShareNothing(t *testing.T) {
	m, _ := loadWatched(t)
	for range 2 {
		input := scalar(5)
		results := diag.Must(try(t.Context(), m, "set", input))
		results = slices.Concat([]*tensor.Tensor{input}, results, diag.Must(try(t.Context(), m, "balance")))
		for i, want := range []int{5, 5, 7, -5, -5, 5, -5} {
			expect(t, dense.Ints(results[i]), want)
			dense.Values[int32](results[i])[0] = 99
		}
		expect(t, call(t, m, "balance"), 5, -5)
	}
}

func TestAnEndlessLoopBlocksOnlyWritersAndCanBeCancelled(t *testing.T) {
	m, device := loadWatched(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := try(ctx, m, "count", scalar(1))
		ended <- err
	}()
	<-device.started
	expect(t, call(t, m, "balance"), 0, 0)
	go func() {
		_, err := try(ctx, m, "deposit", scalar(1))
		ended <- err
	}()
	fork := diag.Must(m.Fork())
	expect(t, call(t, fork, "count", scalar(6)), 6)

	if err := errors.Join(fork.Close(), m.Close()); err != nil || device.closed.Load() {
		t.Errorf("closing gives %v, or took the device from under a call", err)
	}
	cancel()
	for range 2 {
		if err := <-ended; !errors.Is(err, context.Canceled) && !errors.Is(err, fs.ErrClosed) {
			t.Errorf("a cancelled call gives %v", err)
		}
	}
	if !device.closed.Load() {
		t.Error("the device outlived the last call")
	}
}

func TestForkAndReset(t *testing.T) {
	m, _ := loadWatched(t)
	call(t, m, "deposit", scalar(1))
	fork := diag.Must(m.Fork())
	defer fork.Close()
	expect(t, call(t, fork, "deposit", scalar(10)), 11)
	expect(t, call(t, m, "deposit", scalar(2)), 3)
	m.Reset()
	expect(t, call(t, m, "balance"), 0, 0)
	m.Close()
	expect(t, call(t, fork, "deposit", scalar(10)), 21)
}

// Each iteration runs two clusters.
func BenchmarkLoopTurn(b *testing.B) {
	m := loadOn(b, CPU)
	diag.Must(try(b.Context(), m, "count", scalar(2)))
	b.ReportAllocs()
	b.ResetTimer()
	diag.Must(try(b.Context(), m, "count", scalar(int32(2*b.N))))
}
