package runner

import (
	"context"
	"io/fs"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/clock"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// Step is one step of a program. It keeps no state of its own while it runs.
type Step interface {
	Run(*Call) error
	// String describes the step, for profiles.
	String() string
}

type step struct {
	Step
	where    diag.Location
	flops    int64
	variable plan.Step // What was planned, if its work depends on the call.
}

type program struct {
	device       *Device
	steps        []step
	demand       *plan.Demand
	arenaSize    int
	stripSize    int
	scratchWords int
	idle         sync.Pool // Of *Call.
}

// Call is the memory of one run of a program.
type Call struct {
	// Flag is for a step's tasks to signal the step, which must leave it clear.
	Flag atomic.Bool
	// Backwards changes from each run to the next. A step that walks its weights that way starts with those
	// that are still in the cache.
	Backwards bool

	ctx             context.Context
	pool            *pool
	profile         *backend.Profile
	arena           []byte
	workspace       *memory.Region // Borrowed for the run. A small one is in the heap instead.
	inputs, outputs [][]byte
	threads         []Thread
	failure         atomic.Pointer[error]

	trace   plan.Trace
	resized []step // The steps for that trace.

	_ apart // Helpers read the fields above.
	// Generated is set by a step that did all its work on generated code.
	Generated bool
}

// Thread is the memory that one thread has to itself in a call.
type Thread struct {
	Scratch []uint64
	// Holds is for a step to note what it has left in the scratch. It is 0 after Call.ForgetScratch.
	Holds uint64
	strip *Call // For the steps of strips. It has no pool.
}

// ForgetScratch is for a step to call before its tasks read Thread.Holds.
func (c *Call) ForgetScratch() {
	for i := range c.threads {
		c.threads[i].Holds = 0
	}
}

func (c *Call) fail(err error) { c.failure.CompareAndSwap(nil, &err) }

// Bytes returns a buffer's memory. A counting buffer has none.
func (c *Call) Bytes(r Ref) []byte {
	switch r.storage {
	case plan.Arena:
		return c.arena[r.place : r.place+r.size]
	case plan.Input:
		return c.inputs[r.place]
	case plan.Output:
		return c.outputs[r.place]
	case plan.Constant:
		return r.blob.data
	}
	return nil
}

// Err reports whether the call was cancelled. Tasks that can be long ask now and then.
func (c *Call) Err() error { return c.ctx.Err() }

// Run implements backend.Program.
func (p *program) Run(ctx context.Context, inputs, outputs []*tensor.Tensor) (err error) {
	defer diag.Catch(&err)
	return p.finish(p.beginWith(ctx, inputs, outputs), p.steps)
}

func (p *program) beginWith(ctx context.Context, inputs, outputs []*tensor.Tensor) *Call {
	c := p.begin(ctx, backend.ProfileOf(ctx))
	for _, input := range inputs {
		c.inputs = append(c.inputs, input.Bytes())
	}
	for _, output := range outputs {
		c.outputs = append(c.outputs, output.Bytes())
	}
	return c
}

// ownWorkspace is the most memory that an idle call holds. More is shared by all of a device's programs.
const ownWorkspace = 256 << 10

func (p *program) threadBytes() int { return memory.InLines(8*p.scratchWords) + p.stripSize }

func (p *program) workspaceSize() int { return p.arenaSize + p.device.target.Threads*p.threadBytes() }

// begin returns a call that has yet to be given its inputs and outputs.
func (p *program) begin(ctx context.Context, profile *backend.Profile) *Call {
	if p.device.closed.Load() {
		diag.Throwf("the device is closed: %w", fs.ErrClosed)
	}
	size := p.workspaceSize()
	c, ok := p.idle.Get().(*Call)
	if !ok {
		c = &Call{pool: p.device.pool, threads: make([]Thread, p.device.target.Threads)}
		for i := range c.threads {
			c.threads[i].strip = &Call{threads: make([]Thread, 1)}
		}
		if size <= ownWorkspace {
			p.divide(c, memory.Allocate(size))
		}
	}
	if size > ownWorkspace {
		c.workspace = diag.Must(p.device.workspaces.Get(size))
		p.divide(c, c.workspace.Bytes())
	}
	c.ctx, c.profile, c.Backwards = ctx, profile, !c.Backwards
	return c
}

// divide gives a call's arena and threads their parts of its workspace.
func (p *program) divide(c *Call, workspace []byte) {
	c.arena, workspace = workspace[:p.arenaSize:p.arenaSize], workspace[p.arenaSize:]
	for i := range c.threads {
		thread, own := &c.threads[i], workspace[i*p.threadBytes():][:p.threadBytes()]
		thread.Scratch = dense.View[uint64](own[p.stripSize:])[:p.scratchWords:p.scratchWords]
		thread.strip.arena, thread.strip.threads[0].Scratch = own[:p.stripSize:p.stripSize], thread.Scratch
	}
}

// finish runs a call. Only one that succeeds is used again, so a failure can leave it in any state.
func (p *program) finish(c *Call, steps []step) error {
	if c.workspace != nil {
		defer p.device.workspaces.Put(c.workspace)
		c.workspace = nil
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	c.pool.enter()
	defer c.pool.leave()
	err := c.run(steps)
	if err == nil {
		p.idle.Put(c)
	}
	runtime.KeepAlive(p) // And with it, weights outside the heap.
	return err
}

// run lets go of the caller's memory when the steps are done.
func (c *Call) run(steps []step) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	for i := range steps {
		if err := steps[i].run(c); err != nil {
			return err
		}
	}
	c.forget()
	return nil
}

func (c *Call) forget() {
	clear(c.inputs)
	clear(c.outputs)
	c.ctx, c.profile, c.inputs, c.outputs = nil, nil, c.inputs[:0], c.outputs[:0]
}

func (s *step) run(c *Call) error {
	if c.profile != nil {
		c.Generated = false
		defer s.record(c, clock.Now())
	}
	err := s.Run(c)
	if cancelled := c.ctx.Err(); cancelled != nil {
		return cancelled
	}
	return diag.Locate(s.where, err)
}

func (s *step) record(c *Call, started clock.Instant) {
	switch s.Step.(type) {
	case *control, *strips: // The steps within speak for them.
	default:
		c.profile.Add(s, clock.Since(started), c.Generated, func() backend.StepProfile {
			return backend.StepProfile{What: s.String(), Where: s.where, Flops: s.flops}
		})
	}
}

// TemporaryBytes implements backend.Sized.
func (p *program) TemporaryBytes() int64 {
	return int64(p.arenaSize + p.device.target.Threads*p.stripSize)
}
