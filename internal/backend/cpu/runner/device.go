// Package runner runs plans: it holds the arenas, weights and threads, and every kind of step but the
// nest. A device built on it supplies only the code for nests.
package runner

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// Compiler makes the step that runs a nest. It throws if it cannot.
type Compiler func(*plan.Nest, *Linker) Step

// Device is a backend.Device that plans functions and runs them on the CPU.
type Device struct {
	// CompileMove, if set, makes the steps of moves. Those for which it returns nil run in plain Go.
	CompileMove func(*plan.Move, *Linker) Step

	target  plan.Target
	compile Compiler
	pool    *pool
	weights Cache[Blob]
}

// New returns a device that uses up to this many threads; with 0, as many as the process may.
func New(threads int, target plan.Target, compile Compiler) *Device {
	if most := runtime.GOMAXPROCS(0); threads <= 0 || threads > most {
		threads = most
	}
	target.Threads = threads
	d := &Device{target: target, compile: compile, pool: newPool(threads)}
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
	target := d.target
	target.InOrder, _ = fn.Attrs[backend.InOrder].(bool)
	return d.link(ctx, plan.Build(fn.Body(), target, padding), &memory.Slabs{})
}

// Close implements backend.Device. Memory goes when the programs do.
func (d *Device) Close() error {
	d.pool.close()
	return nil
}

func (d *Device) link(ctx context.Context, p *plan.Plan, slabs *memory.Slabs) *program {
	l := &Linker{Slabs: slabs, device: d, ctx: ctx, threads: d.target.Threads}
	limit.CheckMemory(ctx, "the temporary values of a call", int64(p.ArenaSize))
	steps := l.steps(p)
	return &program{
		device: d, steps: steps, demand: p.Demand,
		arenaSize: p.ArenaSize, stripSize: l.stripSize, scratchWords: l.scratchWords,
	}
}

// steps generates code and packs weights on as many threads as the steps will have.
func (l *Linker) steps(p *plan.Plan) []step {
	steps := make([]step, len(p.Steps))
	linkers := slices.Repeat([]Linker{*l}, min(l.threads, len(steps)))
	var next atomic.Int64
	workers, ctx := errgroup.WithContext(l.ctx)
	for worker := range linkers {
		workers.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(steps)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				planned := p.Steps[i]
				steps[i].where = planned.Location()
				err := diag.Try(steps[i].where, func() { steps[i].Step = linkers[worker].step(planned) })
				if err != nil {
					return err
				}
				if p.Demand != nil && p.Demand.Varies(planned) {
					steps[i].variable = planned
				}
				if nest, ok := planned.(*plan.Nest); ok {
					steps[i].flops = nest.Flops()
				}
			}
			return nil
		})
	}
	failure := workers.Wait()
	if err := cmp.Or(l.ctx.Err(), failure); err != nil {
		diag.Throw(err)
	}
	for _, linker := range linkers {
		l.scratchWords, l.stripSize = max(l.scratchWords, linker.scratchWords), max(l.stripSize, linker.stripSize)
	}
	return steps
}

// Linker connects a program's steps to its memory.
type Linker struct {
	*memory.Slabs // For the weights that it packs.
	device        *Device
	ctx           context.Context
	threads       int
	scratchWords  int
	stripSize     int // The largest arena of a strip.
}

func (l *Linker) step(planned plan.Step) Step {
	switch planned := planned.(type) {
	case *plan.Nest:
		return l.device.compile(planned, l)
	case *plan.Strips:
		return l.strips(planned)
	case *plan.Move:
		return l.move(planned)
	case *plan.Sort:
		return l.sort(planned)
	case *plan.Check:
		return &check{l.spans(planned.Operands)[0], planned.Message}
	case *plan.Control:
		return l.control(planned)
	}
	return l.evaluate(planned.(*plan.Evaluate))
}

// Threads returns the most threads that a step can have.
func (l *Linker) Threads() int { return l.threads }

// Cache returns the bytes of cache that a thread has to itself.
func (l *Linker) Cache() int { return l.device.target.Cache }

// NeedScratch asks that each thread's scratch memory have at least this many words.
func (l *Linker) NeedScratch(words int) { l.scratchWords = max(l.scratchWords, words) }

// Ref finds a buffer's memory in a call.
type Ref struct {
	storage     plan.Storage
	place, size int
	blob        *Blob
}

// Ref returns the reference to a buffer, loading it if it is a constant.
func (l *Linker) Ref(b *plan.Buffer) Ref {
	if b.Storage == plan.Constant {
		return l.Weights(b.Constant.ID(), func() []byte { return b.Constant.Must().Bytes() })
	}
	return Ref{storage: b.Storage, place: b.Place, size: b.Size()}
}

// Blob is constant memory that programs share.
type Blob struct{ data []byte }

// Weights returns constant memory, such as a packed matrix. As long as some program of the device uses
// the memory with this key, it is not built again.
func (l *Linker) Weights(key string, build func() []byte) Ref {
	return Ref{storage: plan.Constant, blob: l.device.weights.Get(key, func() *Blob { return &Blob{build()} })}
}

// Table returns constant memory that belongs to one step.
func Table(data []byte) Ref { return Ref{storage: plan.Constant, blob: &Blob{data}} }
