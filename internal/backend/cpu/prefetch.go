package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/memory"
)

// A tile reads and writes many short runs, a pattern that processors do not learn. So kernels ask, at
// an even pace, for the memory that they will need next.

const (
	cacheLine = memory.CacheLine
	// maxBurst is the most lines that can be asked for at once without stalling.
	maxBurst = 16
)

// prefetcher walks through memory ahead of the tiles.
type prefetcher struct {
	at   vec.S
	pace int // Bytes for each step.
}

func (p prefetcher) step(b *vec.Builder) {
	for offset := 0; offset < p.pace; offset += cacheLine {
		b.Prefetch(p.at, offset)
	}
	b.Advance(p.at, p.pace)
}

// nextBand returns prefetchers that, stepped once for each tile of a band, cover the next band of each
// stream that is too large for the cache.
func (g *generator) nextBand(start position, rows int) (prefetchers []prefetcher) {
	if g.byColumns || g.style != matrix && g.style != sliding || g.inBlocks() {
		return nil
	}
	for _, st := range g.streams {
		pace := dense.CeilDiv(rows*st.neighbour, dense.CeilDiv(g.columns, g.tileColumns))
		if st.span <= g.nearCache || pace <= 0 {
			continue
		}
		at := start[st.index]
		if st.table != nil {
			at = g.b.Indexed(at, g.tables[st.index], 0)
		}
		for _, line := range g.newLines(st) {
			if pace <= maxBurst*cacheLine {
				prefetchers = append(prefetchers, prefetcher{g.b.Offset(at, line+rows*st.neighbour), pace})
			}
		}
	}
	return prefetchers
}

// inBlocks reports whether windows go down the lines a narrow block at a time, so that each line's find
// most of their elements in the first-level cache. What comes from afar is better read line by line.
func (s *schedule) inBlocks() bool {
	if s.style != sliding || len(s.batches) == 0 || len(s.Inner()) == 1 {
		return false
	}
	window := s.views[s.inTerm[0]]
	return window.inner[len(window.inner)-1] > 0 && window.span <= 2*s.nearCache
}

// newLines returns the offsets of those lines of a stream's windows that the windows above did not read.
func (g *generator) newLines(st *stream) []int {
	if len(st.inner) < 2 || st.inner[0] <= 0 {
		return []int{0}
	}
	lines, fresh := g.Inner()[0], 1
	if len(st.batches) > 0 {
		fresh = min(max(st.batches[len(st.batches)-1]/st.inner[0], 1), lines)
	}
	var offsets []int
	for line := lines - fresh; line < lines; line++ {
		offsets = append(offsets, line*st.inner[0])
	}
	return offsets
}

// prefetchWeights brings a packed matrix into the first-level cache some terms ahead of its use.
func (r *reducer) prefetchWeights(tap []int) {
	_, b, ok := r.Product()
	const ahead = 8 * cacheLine
	isNear := r.holds || 4*dense.Count(r.Inner())*r.columns <= nearestCache
	if !ok || r.style != matrix || r.views[b].panel == 0 || isNear {
		return
	}
	weights := r.views[b]
	if r.decodes() {
		weights = r.compact.packed
	}
	for _, c := range r.cells {
		if c.row == 0 && weights.packedBytes(c.column%weights.panel)%cacheLine == 0 {
			r.b.PrefetchNear(r.at[weights.index], weights.distance(c, tap)+ahead)
		}
	}
}

// fetchedWeights returns the packed matrix whose next block of columns is fetched while the rows pass
// by the present one, or nil. With many rows, the wait for a block hardly counts.
func (s *schedule) fetchedWeights() *stream {
	const manyTiles = 64
	if tiles := s.tiles.count(); s.style == matrix && s.byColumns && tiles > 1 && tiles < manyTiles {
		return s.packedWeights()
	}
	return nil
}
