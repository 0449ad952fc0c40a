package plan

import (
	"bytes"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Granule divides the trip count of an inner loop that varies.
const Granule = 16

// Demand works out which iterations of a plan's steps matter to a call that wants only the leading part of its
// results. It goes backwards: what is needed of a buffer bounds the loops that write it, and those loops decide
// what is needed of the buffers that they read.
//
// What is needed of a buffer is a few extents. Each has a period, and means that position p is needed only if
// p mod period < extent. A mask's extent is the position after its last true element.
//
// A step may run more outer iterations than it is told to, and so compute garbage from garbage. It must run
// exactly as many inner ones.
type Demand struct {
	extents int            // How many there are.
	masks   map[int]int    // The extent of each mask, by its place among the inputs.
	results []*tracedLoops // The caller's reading of each result.
	loops   []*tracedLoops // The last step's come first.
	byStep  map[Step]*tracedLoops
	periods map[*Buffer][]period
}

type period struct{ length, extent int }

// tracedLoops are the loops of a nest or a move.
type tracedLoops struct {
	dims   []int
	at     int     // Where their trip counts are in a Trace.
	bounds []bound // On the outer loops.
	terms  *bound  // On the first inner loop, whose terms past a mask's extent change nothing.
	reads  []read
}

// bound ends a loop where offset + index·stride reaches an extent.
type bound struct{ loop, extent, offset, stride int }

func (b bound) tripCount(extents []int) int {
	return dense.CeilDiv(max(extents[b.extent]-b.offset, 0), b.stride)
}

// read raises an extent to cover what a view reaches within one period.
type read struct {
	extent, offset int
	strides        []int
	masks          []bound // The view is read only where these hold.
}

// Trace is what one call needs. Its memory is reused from call to call.
type Trace struct {
	extents, counts []int
	key, lastKey    []int
}

// Update traces a call with these inputs, which wants results of these shapes. It reports whether anything may
// differ from the call that was traced before.
func (d *Demand) Update(t *Trace, inputs [][]byte, shapes [][]int) (changed bool) {
	t.key, t.lastKey = t.lastKey[:0], t.key
	for place, input := range inputs {
		if _, isMask := d.masks[place]; isMask {
			t.key = append(t.key, len(bytes.TrimRight(input, "\x00")))
		}
	}
	for _, shape := range shapes {
		t.key = append(t.key, shape...)
	}
	if t.extents != nil && slices.Equal(t.key, t.lastKey) {
		return false
	}

	t.extents = append(t.extents[:0], make([]int, d.extents+1)...)
	t.counts = t.counts[:0]
	for place, extent := range d.masks {
		t.extents[extent] = len(bytes.TrimRight(inputs[place], "\x00"))
	}
	for i, result := range d.results {
		result.raiseExtents(t.extents, shapes[i])
	}
	for _, loops := range d.loops {
		t.counts = append(t.counts, loops.dims...)
		counts := t.counts[loops.at:]
		loops.shorten(counts, t.extents)
		loops.raiseExtents(t.extents, counts)
	}
	return true
}

func (l *tracedLoops) shorten(counts, extents []int) {
	for _, b := range l.bounds {
		counts[b.loop] = min(counts[b.loop], b.tripCount(extents))
	}
	if l.terms != nil {
		granules := dense.CeilDiv(l.terms.tripCount(extents), Granule)
		counts[l.terms.loop] = max(granules, 1) * Granule
	}
}

func (l *tracedLoops) raiseExtents(extents, counts []int) {
	for _, r := range l.reads {
		extents[r.extent] = max(extents[r.extent], r.reach(extents, counts))
	}
}

func (r read) reach(extents, counts []int) int {
	last := r.offset
	for loop, count := range counts {
		for _, mask := range r.masks {
			if mask.loop == loop {
				count = min(count, mask.tripCount(extents))
			}
		}
		if count == 0 {
			return 0
		}
		last += (count - 1) * r.strides[loop]
	}
	return last + 1
}

// Varies reports whether a step's work depends on the call.
func (d *Demand) Varies(step Step) bool {
	if strips, ok := step.(*Strips); ok {
		return len(d.periods[strips.Outside[0]]) > 0
	}
	loops := d.byStep[step]
	return loops != nil && (len(loops.bounds) > 0 || loops.terms != nil)
}

// Work returns the trip count of each loop of a step that Varies, or the indices of the strips to run.
// It returns nil if there is nothing to do.
func (d *Demand) Work(t *Trace, step Step) []int {
	if strips, ok := step.(*Strips); ok {
		return d.neededStrips(t, strips)
	}
	loops := d.byStep[step]
	counts := t.counts[loops.at:][:len(loops.dims)]
	if slices.Contains(counts, 0) {
		return nil
	}
	return counts
}

func (d *Demand) neededStrips(t *Trace, s *Strips) (needed []int) {
	for i, strip := range s.Strips {
		first, count := strip.Starts[0], s.Shapes[strip.Shape].inputs[0].Count
		excludes := func(p period) bool {
			start := first % p.length
			return start >= t.extents[p.extent] && start+count <= p.length
		}
		if !slices.ContainsFunc(d.periods[s.Outside[0]], excludes) {
			needed = append(needed, i)
		}
	}
	return needed
}
