// Package runner runs plans: it holds the arenas, weights and threads, and every kind of step but the
// nest. A device built on it supplies only the code for nests.
package runner

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/cores"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Compiler makes the step that runs a nest. It throws if it cannot.
type Compiler func(*plan.Nest, *Linker) Step

// Device is a backend.Device that plans functions and runs them on the CPU.
type Device struct {
	// CompileMove, if set, makes the steps of moves. Those for which it returns nil run in plain Go.
	CompileMove func(*plan.Move, *Linker) Step
	// Seal, if set, readies the steps that have been made. If it fails, Fallback makes them again.
	Seal     func() error
	Fallback Compiler

	target     plan.Target
	compile    Compiler
	pool       *pool
	weights    Cache[Blob]  // By constant and layout.
	regions    memory.Owner // Of the weights.
	workspaces memory.Pool
	closed     atomic.Bool
	hasPacked  atomic.Bool // Later programs mostly share the weights of earlier ones.

	disk     *cache.Dir  // Or nil.
	mapped   Cache[Blob] // By entry.
	diskGrew atomic.Bool
}

// New returns a device that uses up to this many threads; with 0, as many as the process may.
func New(threads int, target plan.Target, compile Compiler) *Device {
	if most := cores.Count(); threads <= 0 || threads > most {
		threads = most
	}
	target.Threads = threads
	d := &Device{target: target, compile: compile, pool: newPool(threads)}
	d.workspaces.Limit = 2 * cores.Count()
	runtime.AddCleanup(d, (*pool).close, d.pool)
	return d
}

// Compile implements backend.Device.
func (d *Device) Compile(ctx context.Context, fn ir.Func) (compiled backend.Program, err error) {
	defer diag.Catch(&err)
	return d.build(ctx, fn, nil), nil
}

// CompilePadded implements backend.PaddingDevice.
func (d *Device) CompilePadded(ctx context.Context, fn ir.Func, padding backend.Padding) (
	compiled backend.PaddedProgram, err error,
) {
	defer diag.Catch(&err)
	return d.build(ctx, fn, &padding), nil
}

func (d *Device) build(ctx context.Context, fn ir.Func, padding *backend.Padding) *program {
	defer d.trimDisk()
	l := d.newLinker(ctx)
	return l.finish(l.plan(fn, padding))
}

func (l *Linker) plan(fn ir.Func, padding *backend.Padding) *plan.Plan {
	target := l.device.target
	if target.Threads > 1 && l.device.disk == nil && !l.device.hasPacked.Load() {
		defer l.slabs.Prepare(weightBytes(fn))()
	}
	target.InOrder, _ = fn.Attrs[backend.InOrder].(bool)
	return plan.Build(fn.Body(), target, padding)
}

// Close implements backend.Device.
func (d *Device) Close() error {
	d.closed.Store(true)
	d.pool.close()
	d.regions.Close()
	d.workspaces.Close()
	return nil
}
