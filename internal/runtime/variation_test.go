package runtime

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// counting is the cpu device, and counts its compilations.
type counting struct {
	backend.Device
	exact, padded atomic.Int64
	// If it is set, a compilation signals that it has started, and then waits to be told to go on.
	gate chan struct{}
}

func (c *counting) Compile(ctx context.Context, fn ir.Func) (backend.Program, error) {
	c.exact.Add(1)
	if c.gate != nil {
		c.gate <- struct{}{}
		<-c.gate
	}
	return c.Device.Compile(ctx, fn)
}

func (c *counting) CompilePadded(ctx context.Context, fn ir.Func, p backend.Padding) (backend.PaddedProgram, error) {
	c.padded.Add(1)
	return c.Device.(backend.PaddingDevice).CompilePadded(ctx, fn, p)
}

func (c *counting) counts() []int { return []int{int(c.exact.Load()), int(c.padded.Load())} }

func loadCounting(t *testing.T) (*Model, *counting) {
	device := &counting{Device: diag.Must(cpu.New(2))}
	return loadOn(t, NewDevice("counting", func(int) (backend.Device, error) { return device, nil })), device
}

func ramp(shape ...int) *tensor.Tensor {
	return dense.FromNumbers(tensor.Int32, dense.Iota(dense.Count(shape)), shape...)
}

func expectFlattened(t *testing.T, m *Model, rows, columns int) {
	t.Helper()
	want := dense.Map(dense.Iota(rows*columns), func(i int) int { return -i })
	expect(t, call(t, m, "flatten", ramp(rows, columns)), want...)
}

func TestNewSizesShareAProgramForEachDoubling(t *testing.T) {
	m, device := loadCounting(t)
	for length := 2; length <= 128; length++ {
		expectFlattened(t, m, 1, length)
	}
	expect(t, device.counts(), exactShapes, 4)
	expectFlattened(t, m, 1, 0)
	expectFlattened(t, m, 3, 7)
}

func TestAProgramServesSizesThreeDoublingsSmaller(t *testing.T) {
	m, device := loadCounting(t)
	for _, length := range []int{200, 201, 202, 100, 50, 17} {
		expectFlattened(t, m, 1, length)
	}
	expect(t, device.counts(), exactShapes, 1)
	expectFlattened(t, m, 1, 16)
	expect(t, device.counts(), exactShapes, 2)
}

func TestConcurrentCallsOfManySizes(t *testing.T) {
	m, _ := loadCounting(t)
	var group sync.WaitGroup
	for rows := range 4 {
		group.Go(func() {
			for columns := range 40 {
				expectFlattened(t, m, rows, columns)
			}
		})
	}
	group.Wait()
}

func TestSizesThatFollowFromDataArePaddedToo(t *testing.T) {
	m, device := loadCounting(t)
	for times := 2; times <= 16; times++ {
		expect(t, call(t, m, "repeat", vector(int32(times), 1)), slices.Repeat([]int{times, 1}, times)...)
	}
	expect(t, device.counts(), 1+exactShapes, 1)
}

func TestAPaddedProgramFailsAsAnExactOneWould(t *testing.T) {
	m, _ := loadCounting(t)
	for length := 2; length < 8; length++ {
		expect(t, call(t, m, "pick", ramp(length), ramp(length), scalar(1)), 2)
	}
	for want, args := range map[string][]*tensor.Tensor{
		"pick/gather: an index is not in [0, 9)":         {ramp(9), ramp(9), scalar(9)},
		"pick/add: shapes [9] and [10] do not broadcast": {ramp(9), ramp(10), scalar(0)},
	} {
		if _, err := try(t.Context(), m, "pick", args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect(t, call(t, m, "pick", ramp(11), ramp(11), scalar(10)), 20)
}

func TestCompileServesEverySizeUpToTheLargestExample(t *testing.T) {
	m, device := loadCounting(t)
	examples := []map[string]*tensor.Tensor{{"arg0": ramp(8, 300)}, {"arg0": ramp(1, 1)}}
	if err := m.Compile(t.Context(), m.Signature("flatten"), examples); err != nil {
		t.Fatal(err)
	}
	before := device.counts()
	for rows := 1; rows <= 8; rows++ {
		for columns := 1; columns <= 300; columns += 23 {
			expectFlattened(t, m, rows, columns)
		}
	}
	expect(t, device.counts(), before...)
}

func TestCompileChangesNoState(t *testing.T) {
	m, _ := loadCounting(t)
	if err := m.Compile(t.Context(), m.Signature("deposit"), []Tensors{{"arg0": scalar(5)}}); err != nil {
		t.Fatal(err)
	}
	expect(t, call(t, m, "deposit", scalar(1)), 1)
}

func TestACompilationOutlivesACancelledCall(t *testing.T) {
	m, device := loadCounting(t)
	device.gate = make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-device.gate
		cancel()
	}()
	if _, err := try(ctx, m, "flatten", ramp(1, 2)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the call to be cancelled", err)
	}
	device.gate <- struct{}{}
	expectFlattened(t, m, 1, 2)
	expect(t, device.counts(), 1, 0)
}
