package runner

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// attention runs a plan.Attention. A tile's steps stay on its task's thread.
type attention struct {
	*plan.Attention
	windows []Ref
	peaks   Ref
	tiles   []tile
	// What a call needs of the heads and the queries.
	heads   []int
	queries int
}

type tile struct {
	start, finish []step
	keys          [][]step // By shape or, where keys are trimmed, by the last granule that is needed.
}

func (l *Linker) attention(planned *plan.Attention) Step {
	a := &attention{Attention: planned, heads: planned.Heads, queries: planned.Queries.Total}
	for _, window := range planned.Windows {
		a.windows = append(a.windows, l.Ref(window.Buffer))
	}
	if planned.Peaks.Buffer != nil {
		a.peaks = l.Ref(planned.Peaks.Buffer)
	}
	l.threads = 1 // For the rest of this job.
	for _, t := range planned.Tiles {
		keys := dense.Map(t.Keys, l.steps)
		if planned.Trims {
			keys = trimmed(t.Keys[0], keys[0], planned.Runs().Count())
		}
		a.tiles = append(a.tiles, tile{start: l.steps(t.Start), keys: keys, finish: l.steps(t.Finish)})
		l.stripSize = max(l.stripSize, t.ArenaSize)
	}
	return a
}

// trimmed returns the steps of a plan for each count of granules.
func trimmed(p *plan.Plan, whole []step, granules int) (lists [][]step) {
	for last := range granules {
		steps := slices.Clone(whole)
		for i, planned := range p.Steps {
			n := planned.(*plan.Nest)
			for _, loop := range n.Variable {
				counts := slices.Clone(n.Dims)
				counts[loop] = (last + 1) * plan.Granule
				steps[i].Step = steps[i].Step.(Resizable).Resize(counts)
			}
		}
		lists = append(lists, steps)
	}
	return lists
}

func (a *attention) String() string {
	return fmt.Sprintf("attention %v of %d queries, %d keys", a.heads, a.queries, a.Keys.Total)
}

func (a *attention) Run(c *Call) error {
	err := c.Parallel(dense.Count(a.heads)*a.queryBlocks(), a)
	for _, thread := range c.threads {
		c.Generated = c.Generated || thread.strip.Generated
	}
	return err
}

func (a *attention) Resize(counts []int) Step {
	resized := *a
	resized.heads, resized.queries = counts[:len(a.Heads)], counts[len(a.Heads)]
	return &resized
}

func (a *attention) queryBlocks() int { return dense.CeilDiv(a.queries, a.Queries.Size) }

func shapeOf(blocks plan.Blocks, block int) int {
	if blocks.IsShort(block) {
		return 1
	}
	return 0
}

func (a *attention) RunTask(c *Call, thread *Thread, task int) {
	head, queryBlock := task/a.queryBlocks(), task%a.queryBlocks()
	t, firstQuery := &a.tiles[shapeOf(a.Queries, queryBlock)], queryBlock*a.Queries.Size
	var starts [plan.MaxWindows]int
	for i, window := range a.Windows {
		starts[i] = a.locate(window, head, firstQuery)
	}
	inner := thread.strip
	inner.ctx = c.ctx
	run := func(steps []step, firstKey int) bool {
		inner.inputs = inner.inputs[:0]
		for i, window := range a.Windows {
			start := starts[i] + firstKey*window.Strides[len(a.Heads)+1]
			inner.inputs = append(inner.inputs, c.Bytes(a.windows[i])[start*window.Buffer.Type.Size():])
		}
		for i := range steps {
			if err := steps[i].Run(inner); err != nil {
				c.fail(err)
				return false
			}
		}
		return c.Err() == nil
	}
	defer inner.forget()

	mask := a.maskOf(c, head, firstQuery)
	ok := run(t.start, 0)
	for block := 0; ok && block < a.Keys.Count(); block++ {
		if a.Trims {
			ok = run(t.keys[mask.lastShown(len(t.keys))], 0)
		} else if !mask.hides(block) {
			ok = run(t.keys[shapeOf(a.Keys, block)], block*a.Keys.Size)
		}
	}
	if ok {
		run(t.finish, 0)
	}
}

func (a *attention) locate(v plan.View, head, query int) int {
	return v.Offset + dense.Locate(head, a.heads, v.Strides) + query*v.Strides[len(a.Heads)]
}

// tileMask holds a row of peaks for each of a tile's queries, or one for all. The zero value hides nothing.
type tileMask struct {
	peaks        []float32
	rows, stride int
	// floor is the least of the rows' highest peaks.
	floor float32
}

func (a *attention) maskOf(c *Call, head, firstQuery int) tileMask {
	if a.Peaks.Buffer == nil {
		return tileMask{}
	}
	m := tileMask{rows: 1, stride: a.Peaks.Strides[len(a.Heads)], floor: math.MaxFloat32}
	m.peaks = dense.View[float32](c.Bytes(a.peaks))[a.locate(a.Peaks, head, firstQuery):]
	if m.stride != 0 {
		m.rows = min(a.Queries.Size, a.queries-firstQuery)
	}
	for row := range m.rows {
		highest := float32(math.Inf(-1))
		for _, peak := range m.peaks[row*m.stride:][:a.Runs().Count()] {
			highest = max(highest, peak)
		}
		m.floor = min(m.floor, highest)
	}
	return m
}

// hides is false wherever a NaN or a row that is wholly masked leaves a doubt.
func (m tileMask) hides(block int) bool {
	for row := range m.rows {
		if hidden := m.floor-m.peaks[row*m.stride+block] >= plan.MaskedBy; !hidden {
			return false
		}
	}
	return m.rows > 0
}

// lastShown returns the last of so many runs that the mask does not hide.
func (m tileMask) lastShown(runs int) int {
	last := runs - 1
	for last > 0 && m.hides(last) {
		last--
	}
	return last
}
