package runner

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorlathe/lathe/internal/base/clock"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Tasks is work that is cut into independent pieces.
type Tasks interface {
	// RunTask does one piece.
	RunTask(c *Call, thread *Thread, task int)
}

// Parallel runs tasks 0 to count-1, on other threads too if they are free. The caller waits for tasks
// and not for threads, so one that is slow to wake delays nobody.
func (c *Call) Parallel(count int, tasks Tasks) error {
	p := c.pool
	if p == nil || count == 1 { // The run, or the task that it is within, catches what is thrown.
		for task := 0; task < count && (task == 0 || c.Err() == nil); task++ {
			tasks.RunTask(c, &c.threads[0], task)
		}
	} else if p.isCrowded() || !p.taken.CompareAndSwap(false, true) {
		for task := 0; task < count && c.failure.Load() == nil; task++ {
			c.runTask(tasks, 0, task)
		}
	} else {
		p.publish(c, tasks, count)
		p.shares[0].work(0, false)
		p.await()
		p.taken.Store(false)
	}
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (c *Call) runTask(tasks Tasks, thread, task int) {
	var err error
	defer func() {
		if err != nil {
			c.fail(err)
		}
	}()
	defer diag.Catch(&err)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	if err = c.ctx.Err(); err == nil {
		tasks.RunTask(c, &c.threads[thread], task)
	}
}

// pool is a device's threads. They help one step at a time, spin briefly for the next, and then park.
//
// A cache line takes up to 200 ns to change cores. So a step moves only the line of each helper's share, out and back.
type pool struct {
	shares []share // Thread 0 is the caller.
	parked atomic.Int32
	wake   chan struct{}
	closed chan struct{}
	start  func()
	stop   func()

	_         apart
	calls     atomic.Int32
	thinnedAt atomic.Int64 // When a call last left a crowd, or 0 if that was long ago.
	_         apart
	taken     atomic.Bool
	_         apart
}

// apart keeps fields on different pairs of cache lines, which is how processors fetch them.
type apart [128]byte

// share is the run of tasks that a thread does first, so that from step to step it keeps the same part
// of the data in its cache. Others take from its far end when they have finished theirs.
type share struct {
	span       atomic.Uint64 // The next task in the low half, and the end in the high half.
	unfinished atomic.Int64
	call       *Call
	tasks      Tasks
	_          [len(apart{}) - 40]byte
}

func (s *share) claim(fromEnd bool) (task int, ok bool) {
	for {
		span := s.span.Load()
		next, end := int(uint32(span)), int(span>>32)
		switch {
		case next >= end:
			return 0, false
		case fromEnd && s.span.CompareAndSwap(span, span-1<<32):
			return end - 1, true
		case !fromEnd && s.span.CompareAndSwap(span, span+1):
			return next, true
		}
	}
}

// work does tasks until none is left, and reports whether there were any. A claimed task keeps its
// step from ending, which is what makes it safe to read the step's fields.
func (s *share) work(thread int, fromEnd bool) (worked bool) {
	var done int64
	for task, ok := s.claim(fromEnd); ok; task, ok = s.claim(fromEnd) {
		s.call.runTask(s.tasks, thread, task)
		done++
	}
	if done > 0 {
		s.unfinished.Add(-done)
	}
	return done > 0
}

func newPool(threads int) *pool {
	p := &pool{shares: make([]share, threads), wake: make(chan struct{}, threads), closed: make(chan struct{})}
	p.start = sync.OnceFunc(func() {
		for thread := 1; thread < threads; thread++ {
			go p.serve(thread)
		}
	})
	p.stop = sync.OnceFunc(func() { close(p.closed) })
	return p
}

func (p *pool) close() { p.stop() }

// crowdGap outlasts the gap between two calls of a busy caller. A helper that woke there would lose its core in
// the middle of a task.
const crowdGap = time.Millisecond

// isCrowded means that a call runs for each thread, or just did, so a helper could only take a core from one.
func (p *pool) isCrowded() bool {
	if int(p.calls.Load()) >= len(p.shares) {
		return true
	}
	at := p.thinnedAt.Load()
	if at == 0 {
		return false
	}
	if clock.Since(clock.Instant(at)) < crowdGap {
		return true
	}
	p.thinnedAt.CompareAndSwap(at, 0)
	return false
}

func (p *pool) enter() { p.calls.Add(1) }

func (p *pool) leave() {
	if others := int(p.calls.Add(-1)); others > 0 && others == len(p.shares)-1 {
		p.thinnedAt.Store(int64(clock.Now()))
	}
}

// forget lets go of the last step, so that idle threads keep no program alive. It fails while a step is running.
func (p *pool) forget() bool {
	if !p.taken.CompareAndSwap(false, true) {
		return false
	}
	for i := range p.shares {
		p.shares[i].call, p.shares[i].tasks = nil, nil
	}
	p.taken.Store(false)
	return true
}

func (p *pool) publish(c *Call, tasks Tasks, count int) {
	p.start()
	end := count
	for i := len(p.shares) - 1; i >= 0; i-- {
		s, first := &p.shares[i], dense.CeilDiv(i*count, len(p.shares))
		if first < end {
			s.call, s.tasks = c, tasks
			s.unfinished.Store(int64(end - first))
			s.span.Store(uint64(first) | uint64(end)<<32)
		}
		end = first
	}
	for range min(int(p.parked.Load()), count-1) {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// patience is how many spins, of a few microseconds in all, a thread waits before it takes another's tasks. Their
// data would have to move to its cache, and back for the next step.
const patience = 128

// await returns when the step's tasks are done.
func (p *pool) await() {
	spins := 0
	for i := range p.shares {
		for p.shares[i].unfinished.Load() > 0 {
			if spins++; spins == patience {
				p.sweep(0)
			}
			relax(spins)
		}
	}
}

// sweep does all the tasks that are left, and reports whether there were any.
func (p *pool) sweep(thread int) (worked bool) {
	for i := range p.shares {
		worked = p.shares[(thread+i)%len(p.shares)].work(thread, i > 0) || worked
	}
	return worked
}

// spinTime outlasts the gaps between the steps of a call, and between calls made back to back.
const spinTime = 200 * time.Microsecond

func (p *pool) serve(thread int) {
	for {
		p.spin(thread)
		isLast := int(p.parked.Add(1)) == len(p.shares)-1
		// A step may have been published before it could see this thread parked. The last to park stays for its end.
		if !p.sweep(thread) && (p.forget() || !isLast) {
			select {
			case <-p.wake:
			case <-p.closed:
				return
			}
		}
		p.parked.Add(-1)
	}
}

func (p *pool) spin(thread int) {
	p.sweep(thread) // The share that it was woken for may be that of a thread which is still parked.
	idleSince := clock.Now()
	for spins := 1; spins%256 != 0 || clock.Since(idleSince) < spinTime && !p.isCrowded(); spins++ {
		if p.shares[thread].work(thread, false) || spins == patience && p.sweep(thread) {
			idleSince, spins = clock.Now(), 1
		}
		relax(spins)
	}
}

// relax now and then lets other goroutines have this thread.
func relax(spins int) {
	if spins%1024 == 0 {
		runtime.Gosched()
	}
	pause()
}
