package cpu_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// roundTrip is a device whose programs have been to the disk and back.
type roundTrip struct {
	backend.Device
	// interpreted reports whether the plan has a step that cannot be stored.
	interpreted func() bool
}

func (r roundTrip) Compile(ctx context.Context, fn ir.Func) (backend.Program, error) {
	device, inputs := r.Device.(backend.CachingDevice), ir.Types(fn.Body().Args())
	compiled, err := device.CompileAndStore(ctx, fn, cache.Key{})
	if err != nil {
		return nil, err
	}
	if restored, _ := device.Restore(ctx, cache.Key{}, inputs); restored != nil {
		return restored, nil
	}
	if !r.interpreted() {
		return nil, errors.New("the program was not restored")
	}
	return compiled, nil
}

func cachingDevice(t *testing.T) backend.Device {
	device := diag.Must(cpu.New(1))
	cpu.EachSet(func(_ string, withStrips backend.Device) { device = withStrips })
	device.(backend.CachingDevice).UseCache(diag.Must(cache.Open(t.TempDir(), 0)))
	t.Cleanup(func() { device.Close() })
	return device
}

func (g *graph) restoring(t *testing.T) namedDevice {
	interpreted := func() bool {
		return slices.ContainsFunc(g.steps(t), func(step string) bool { return strings.HasPrefix(step, "reference") })
	}
	return namedDevice{name: "restored", Device: roundTrip{Device: cachingDevice(t), interpreted: interpreted}}
}

func TestStoredProgramIsHeldAgainstItsInputs(t *testing.T) {
	g := newGraph(1)
	g.returns(g.Neg(g.input(4, 100)))
	device := cachingDevice(t).(backend.CachingDevice)
	diag.Must(device.CompileAndStore(t.Context(), g.module.Symbols().Func("main"), cache.Key{}))
	for columns, sound := range map[int]bool{100: true, 99: false} {
		restored, _ := device.Restore(t.Context(), cache.Key{}, []*ir.Type{ir.Tensor(ir.F32, 4, columns)})
		if (restored != nil) != sound {
			t.Errorf("an input of %d columns gets the program %v", columns, restored)
		}
	}
}
