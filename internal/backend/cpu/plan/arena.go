package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/memory"
)

// placeBuffers gives each temporary buffer a place in the arena from its first use to its last, and
// returns the arena's size. No step writes over what it reads.
func placeBuffers(steps []Step) int {
	used := make([][]*Buffer, len(steps))
	lastUse := map[*Buffer]int{}
	for i, step := range steps {
		used[i] = slices.DeleteFunc(slices.Concat(step.buffers()), func(b *Buffer) bool { return b.Storage != Arena })
		for _, buffer := range used[i] {
			lastUse[buffer] = i
		}
	}
	var a arena
	placed := map[*Buffer]bool{}
	for i := range steps {
		for _, buffer := range used[i] {
			if !placed[buffer] {
				placed[buffer], buffer.Place = true, a.take(rounded(buffer))
			}
		}
		for _, buffer := range used[i] {
			if lastUse[buffer] == i {
				lastUse[buffer] = -1
				a.release(buffer.Place, rounded(buffer))
			}
		}
	}
	return a.size
}

func rounded(buffer *Buffer) int {
	return dense.CeilDiv(buffer.Size(), memory.CacheLine) * memory.CacheLine
}

type arena struct {
	size int
	gaps []gap // In order, and never touching.
}

type gap struct{ start, end int }

// take returns the start of the smallest gap that fits, growing the arena if none does.
func (a *arena) take(size int) int {
	if size == 0 {
		return 0
	}
	best := -1
	for i, g := range a.gaps {
		if g.end-g.start >= size && (best < 0 || g.end-g.start < a.gaps[best].end-a.gaps[best].start) {
			best = i
		}
	}
	if best < 0 {
		if len(a.gaps) == 0 || a.gaps[len(a.gaps)-1].end != a.size {
			a.gaps = append(a.gaps, gap{a.size, a.size})
		}
		best = len(a.gaps) - 1
		a.size = a.gaps[best].start + size
		a.gaps[best].end = a.size
	}
	start := a.gaps[best].start
	if a.gaps[best].start += size; a.gaps[best].start == a.gaps[best].end {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
	return start
}

func (a *arena) release(start, size int) {
	if size == 0 {
		return
	}
	freed := gap{start, start + size}
	first, _ := slices.BinarySearchFunc(a.gaps, start, func(g gap, start int) int { return g.start - start })
	end := first
	if end < len(a.gaps) && a.gaps[end].start == freed.end {
		freed.end = a.gaps[end].end
		end++
	}
	if first > 0 && a.gaps[first-1].end == freed.start {
		first--
		freed.start = a.gaps[first].start
	}
	a.gaps = slices.Replace(a.gaps, first, end, freed)
}
