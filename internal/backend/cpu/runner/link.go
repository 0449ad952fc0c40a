package runner

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/cores"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// Linker connects a program's steps to its memory.
type Linker struct {
	slabs        *memory.Slabs   // For the weights that it packs.
	used         *usedWeights    // Set if the program is to be stored.
	restored     restoredWeights // Set if it comes from the cache.
	device       *Device
	compile      Compiler
	movesInGo    bool
	ctx          context.Context
	threads      int
	scratchWords int
	stripSize    int // The largest arena of a strip.
}

func (d *Device) newLinker(ctx context.Context) *Linker {
	return &Linker{device: d, ctx: ctx, slabs: &memory.Slabs{Owner: &d.regions}, compile: d.compile}
}

// finish links a whole plan.
func (l Linker) finish(planned *plan.Plan) *program {
	defer l.slabs.Trim()
	p := l.link(planned)
	if seal := l.device.Seal; seal != nil && seal() != nil {
		l.compile, l.movesInGo = l.device.Fallback, true
		p = l.link(planned)
	}
	if l.slabs.Used() {
		l.device.hasPacked.Store(true)
	}
	return p
}

// link makes a program with a workspace of its own.
func (l Linker) link(p *plan.Plan) *program {
	limit.CheckMemory(l.ctx, "the temporary values of a call", int64(p.ArenaSize))
	l.threads, l.scratchWords, l.stripSize = l.device.target.Threads, 0, 0
	steps := l.steps(p)
	return &program{
		device: l.device, steps: steps, demand: p.Demand,
		arenaSize: p.ArenaSize, stripSize: l.stripSize, scratchWords: l.scratchWords,
	}
}

// steps generates code and packs weights on as many threads as the steps will have.
func (l *Linker) steps(p *plan.Plan) []step {
	jobs := make([]job, 0, len(p.Steps))
	steps := l.list(p, l.threads, &jobs)
	linkers := slices.Repeat([]Linker{*l}, min(l.threads, len(jobs)))
	diag.Must(0, cores.Each(l.ctx, len(linkers), len(jobs), func(worker, i int) error {
		return jobs[len(jobs)-1-i].do(&linkers[worker]) // The largest weights tend to come last, and should not be left over.
	}))
	for _, linker := range linkers {
		l.scratchWords, l.stripSize = max(l.scratchWords, linker.scratchWords), max(l.stripSize, linker.stripSize)
	}
	return steps
}

// job is a step that has yet to be made.
type job struct {
	*step
	planned plan.Step
	threads int
}

// list returns a plan's steps, and adds the jobs that will make them. Each step within strips is a job of its own.
func (l *Linker) list(p *plan.Plan, threads int, jobs *[]job) []step {
	steps := make([]step, len(p.Steps))
	for i, planned := range p.Steps {
		s := &steps[i]
		s.where = planned.Location()
		if p.Demand != nil && p.Demand.Varies(planned) {
			s.variable = planned
		}
		switch planned := planned.(type) {
		case *plan.Nest:
			s.flops = planned.Flops()
		case *plan.Attention:
			s.flops = int64(planned.Flops)
		case *plan.Strips:
			s.Step = l.strips(planned, jobs)
			continue
		}
		*jobs = append(*jobs, job{s, planned, threads})
	}
	return steps
}

func (j job) do(l *Linker) error {
	l.threads = j.threads
	return diag.Locate(j.where, guarded(func() { j.Step = l.step(j.planned) }))
}

func (l *Linker) step(planned plan.Step) Step {
	switch planned := planned.(type) {
	case *plan.Nest:
		return l.compile(planned, l)
	case *plan.Attention:
		return l.attention(planned)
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

// guarded returns what f throws, or the fault of reading a mapped file that was cut short.
func guarded(f func()) (err error) {
	defer diag.Catch(&err)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	f()
	return nil
}
