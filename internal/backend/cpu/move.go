package cpu

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// elementsPerMove is about the most elements that one call of a move's kernel copies.
const elementsPerMove = 1 << 14

// The views of a move. The indices of its starts follow.
const (
	moveTo = iota
	moveFrom
	moveIndices
)

// moveLoops are a move, or a part of one, as loops over views whose offsets and strides count bytes. A kernel
// does the loops from box on whole, for a run of the loop before them.
type moveLoops struct {
	*plan.Move
	dims  []int
	views []plan.View
	box   int
	chunk int // If not 0, the move's last loop is split into runs of this length.
}

// loopsOf cuts a move up so that no box is long.
func loopsOf(m *plan.Move) []moveLoops {
	// The first loop is there to run along if there is no other.
	whole := moveLoops{Move: m, dims: slices.Concat([]int{1}, m.Positions, m.Box)}
	views := []plan.View{moveTo: m.To, moveFrom: m.From}
	for _, start := range m.Starts {
		views = append(views, start.Index)
	}
	for _, view := range views {
		size, strides := view.Buffer.Type.Size(), make([]int, len(whole.dims))
		for d, stride := range view.Strides {
			strides[1+d] = stride * size
		}
		whole.views = append(whole.views, plan.View{Buffer: view.Buffer, Offset: view.Offset * size, Strides: strides})
	}
	last := len(whole.dims) - 1
	if whole.dims[last] > elementsPerMove {
		return whole.inChunks()
	}
	whole.box = 1 + len(m.Positions)
	for dense.Count(whole.dims[whole.box:]) > elementsPerMove {
		whole.box++
	}
	return []moveLoops{whole}
}

// inChunks splits the last loop, and leaves what remains of it to a second part.
func (m moveLoops) inChunks() []moveLoops {
	last := len(m.dims) - 1
	count, left := m.dims[last]/elementsPerMove, m.dims[last]%elementsPerMove
	chunks := moveLoops{Move: m.Move, box: last + 1, chunk: elementsPerMove}
	chunks.dims = slices.Concat(m.dims[:last], []int{count, elementsPerMove})
	rest := moveLoops{Move: m.Move, box: last, dims: slices.Concat(m.dims[:last], []int{left})}
	for _, view := range m.views {
		split, step := view, view.Strides[last]
		split.Strides = slices.Concat(view.Strides[:last], []int{step * elementsPerMove, step})
		view.Offset += count * elementsPerMove * step
		chunks.views, rest.views = append(chunks.views, split), append(rest.views, view)
	}
	if left == 0 {
		return []moveLoops{chunks}
	}
	return []moveLoops{chunks, rest}
}

// runLoop returns the loop along which a kernel runs.
func (m moveLoops) runLoop() int {
	loop := m.box - 1
	for loop > 0 && m.dims[loop] == 1 {
		loop--
	}
	return loop
}

// movePart cuts the boxes of some loops into tasks.
type movePart struct {
	moveLoops
	kernel *kernel
	refs   []runner.Ref

	outer        []int // The trip counts of the loops that Go walks.
	run, perCall int   // How many boxes lie evenly spaced, and how many a call takes.
	boxes        int
}

// move runs a plan.Move.
type move struct {
	*plan.Move
	parts []*movePart
}

// compileMove returns nil if there is no vector code for the combination, or the system denies executable memory.
func (set *instructionSet) compileMove(planned *plan.Move, l *runner.Linker) runner.Step {
	if planned.Combine != nil && !slices.Contains(laneTypes, planned.To.Buffer.Type) {
		return nil
	}
	m := &move{Move: planned}
	for _, loops := range loopsOf(planned) {
		part := &movePart{moveLoops: loops, kernel: set.build(loops.generate)}
		if part.kernel == nil {
			return nil
		}
		l.NeedScratch(part.kernel.frameWords)
		for _, view := range loops.views {
			part.refs = append(part.refs, l.Ref(view.Buffer))
		}
		part.cut(loops.dims)
		m.parts = append(m.parts, part)
	}
	return m
}

func (p *movePart) cut(counts []int) {
	along := p.runLoop()
	first := along
	p.run = counts[along]
	for ; first > 0; first-- {
		breaks := func(v plan.View) bool { return v.Strides[first-1] != v.Strides[along]*p.run }
		if counts[first-1] > 1 && slices.ContainsFunc(p.views, breaks) {
			break
		}
		p.run *= counts[first-1]
	}
	p.outer, p.boxes = counts[:first], dense.Count(counts[:p.box])
	p.perCall = dense.CeilDiv(elementsPerMove, dense.Count(p.dims[p.box:]))
}

// Resize implements runner.Resizable. A kernel's own box stays whole.
func (m *move) Resize(counts []int) runner.Step {
	resized := &move{Move: m.Move}
	for _, part := range m.parts {
		smaller, own := *part, slices.Concat([]int{1}, counts)
		if last := len(own) - 1; part.chunk != 0 {
			own[last] = min(part.dims[last], dense.CeilDiv(own[last], part.chunk))
		}
		smaller.cut(own)
		resized.parts = append(resized.parts, &smaller)
	}
	return resized
}

func (m *move) String() string { return fmt.Sprintf("move %v of %v", m.Positions, m.Box) }

func (m *move) Run(c *runner.Call) error {
	c.Generated = true
	for _, part := range m.parts {
		tasks := dense.CeilDiv(part.boxes, part.perCall)
		if m.Scatters {
			tasks = 1
		}
		if err := c.Parallel(tasks, part); err != nil {
			return err
		}
	}
	return nil
}

func (p *movePart) RunTask(c *runner.Call, thread *runner.Thread, task int) {
	if !p.Scatters {
		p.runBoxes(c, thread.Scratch, task*p.perCall)
		return
	}
	for first := 0; first < p.boxes && c.Err() == nil; first += p.perCall {
		p.runBoxes(c, thread.Scratch, first)
	}
}

func (p *movePart) runBoxes(c *runner.Call, frame []uint64, first int) {
	args, along := frame[vec.ArgsOffset/8:], p.runLoop()
	for end := min(first+p.perCall, p.boxes); first < end; {
		run, within := first/p.run, first%p.run
		count := min(p.run-within, end-first)
		args[0] = uint64(count)
		for i, view := range p.views {
			offset := view.Offset + dense.Locate(run, p.outer, view.Strides) + within*view.Strides[along]
			args[1+i] = addressOf(c.Bytes(p.refs[i])) + uint64(offset)
		}
		p.kernel.Call(frame)
		first += count
	}
}
