package cpu_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestFailedGuardNamesItsNode(t *testing.T) {
	g := newGraph(1)
	x := g.feed(dense.Vector[float32](1, -1))
	g.Loc = diag.Node("positive")
	g.Guard(g.Gt(x, g.Like(x, 0)), "x must be above 0")
	g.returns(x)
	for _, device := range devices {
		program := g.compile(t, device)
		err := program.Run(t.Context(), g.inputs, g.outputs())
		if err == nil || err.Error() != "positive: x must be above 0" {
			t.Errorf("%s: got %v", device.name, err)
		}
		if err := program.Run(t.Context(), []*tensor.Tensor{dense.Vector[float32](1, 2)}, g.outputs()); err != nil {
			t.Errorf("%s: %v", device.name, err)
		}
	}
}

func TestCancellingEndsAnEndlessLoop(t *testing.T) {
	g := newGraph(1)
	g.returns(g.While([]*ir.Value{g.input(3)},
		func(b stablehlo.Builder, _ []*ir.Value) *ir.Value { return b.Scalar(ir.I1, 1) },
		func(b stablehlo.Builder, x []*ir.Value) []*ir.Value { return []*ir.Value{b.Neg(x[0])} })...)
	for _, device := range devices {
		program := g.compile(t, device)
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if err := program.Run(ctx, g.inputs, g.outputs()); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", device.name, err)
		}
	}
}

func TestConcurrentCallsUnderGarbageCollection(t *testing.T) {
	g := newGraph(1)
	g.returns(g.MatMul(g.relu6(g.MatMul(g.input(64, 64), g.weights(64, 96))), g.weights(96, 48)))
	device := diag.Must(cpu.New(0))
	defer device.Close()
	program := g.compile(t, device)
	var callers sync.WaitGroup
	for caller := range uint64(16) {
		inputs, want := []*tensor.Tensor{newGraph(caller).random(tensor.Float32, 64, 64)}, g.outputs()
		if err := g.compile(t, devices[2]).Run(t.Context(), inputs, want); err != nil {
			t.Fatal(err)
		}
		callers.Go(func() {
			for call := range 50 {
				got := g.outputs()
				if err := program.Run(t.Context(), inputs, got); err != nil || !got[0].Equal(want[0]) {
					t.Errorf("call %d gave other results, or %v", call, err)
					return
				}
				if call%25 == 0 {
					runtime.GC()
				}
			}
		})
	}
	callers.Wait()
}

func TestWeightsArePackedOnceForAllBatchSizes(t *testing.T) {
	contents, loads := newGraph(1).random(tensor.Float32, 100, 80), 0
	weights := ir.Lazy(ir.TypeOf(contents), func() (*tensor.Tensor, error) {
		loads++
		return contents, nil
	})
	var programs []any
	for _, batch := range []int{1, 2, 7, 50} {
		g := newGraph(1)
		g.returns(g.MatMul(g.input(batch, 100), g.Constant(weights)))
		programs = append(programs, g.compile(t, devices[0]))
	}
	if loads != 1 {
		t.Errorf("the weights were read %d times", loads)
	}
	runtime.KeepAlive(programs)
}

func TestFloatArithmeticRunsOnGeneratedCode(t *testing.T) {
	if diag.Must(cpu.InstructionSet()) == "portable" {
		t.Skip("no code is generated for this machine")
	}
	g := newGraph(1)
	g.returns(g.applyAll(g.input(5, 9), g.input(5, 9))...)
	steps := g.steps(t)
	if slices.ContainsFunc(steps, func(step string) bool { return !strings.HasPrefix(step, "loop") }) {
		t.Errorf("the steps are %q", steps)
	}
}

func TestExecutableMemoryDeniedLater(t *testing.T) {
	cpu.DenyExecutableMemory(t)
	g := newGraph(1)
	g.check(t, 0, g.relu6(g.MatMul(g.input(11, 53), g.weights(53, 47))))
}
