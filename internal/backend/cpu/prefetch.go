package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/dense"
)

// A tile reads and writes many short runs, a pattern that processors do not learn. So kernels ask, at
// an even pace, for the memory that they will need next.

const (
	cacheLine = 64
	// nearCache is the most bytes that can be expected to stay in the second-level cache.
	nearCache = 256 << 10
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
	if g.byColumns || g.style != matrix && g.style != sliding {
		return nil
	}
	for _, st := range g.streams {
		pace := dense.CeilDiv(rows*st.neighbour, dense.CeilDiv(g.columns, g.tileColumns))
		if st.span <= nearCache || pace <= 0 {
			continue
		}
		at := start[st]
		if st.table != nil {
			at = g.b.Indexed(at, g.tables[st], 0)
		}
		for _, line := range g.newLines(st) {
			if pace <= maxBurst*cacheLine {
				prefetchers = append(prefetchers, prefetcher{g.b.Offset(at, line+rows*st.neighbour), pace})
			}
		}
	}
	return prefetchers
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

// fetchedWeights returns the packed matrix whose next block of columns is fetched while the rows pass
// by the present one, or nil. With many rows, the wait for a block hardly counts.
func (s *schedule) fetchedWeights() *stream {
	const manyTiles = 64
	if tiles := s.fullTiles + s.shortTiles; s.style == matrix && s.byColumns && tiles > 1 && tiles < manyTiles {
		if _, b, _ := s.Product(); s.views[b].panel != 0 {
			return s.views[b].stream
		}
	}
	return nil
}
