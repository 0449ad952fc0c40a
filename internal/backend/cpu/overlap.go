package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// An epilogue leaves the multipliers idle, and the terms leave the other units idle. A processor looks too few
// instructions ahead to overlap them. So a tile may set its sums aside, and the next finishes them among its own terms.

// backlog is a tile whose sums wait.
type backlog struct {
	rows, vectors int
	waits         vec.S // 1, or 0 before the first tile.
	sums          waitingSums
	at, tables    position // Of the streams that the epilogue uses.
}

// waitingSums is storedSums or heldSums.
type waitingSums interface {
	keep(*generator, []cell)
	// loopBeside emits a tile's inner loops, with the backlog's cells spread through them.
	loopBeside(*reducer, *backlog)
	finishAll(*generator, *backlog)
}

// longEpilogue is the least cost at which one is worth overlapping through the scratch.
const longEpilogue = 6

// mayOverlap reports whether a product could leave the epilogues of tiles of so many columns to the next.
func (s *schedule) mayOverlap(tileColumns int) bool {
	if s.style != matrix || s.paired || s.varies(s.Outer) || s.compact != nil && !s.compact.ahead {
		return false
	}
	return min(s.columns, tileColumns)%s.Lanes == 0 && !isWide(s.Term.Type)
}

// storesBacklog reports whether it does so through the scratch.
func (s *schedule) storesBacklog() bool {
	const fewestTiles = 3
	if !s.mayOverlap(s.tileColumns) || len(s.Inner()) != 1 {
		return false
	}
	hasTermForEachCell := s.Inner()[0] >= s.tileRows*min(s.columns, s.tileColumns)/s.Lanes
	return hasTermForEachCell && s.storeCost >= longEpilogue && s.tiles.count() >= fewestTiles
}

// overlapping emits a loop over tiles of one height, and finishes the last of them.
func (g *generator) overlapping(rows int, loop func()) {
	w := &backlog{rows: rows, vectors: min(g.columns, g.tileColumns) / g.Lanes}
	switch {
	case g.holds:
		w.sums = g.newHeldSums(rows * w.vectors)
	case g.storesBacklog():
		w.sums = storedSums{g.b.Scalar(0)}
	default:
		loop()
		return
	}
	w.waits, w.at, w.tables = g.b.Scalar(0), g.nowhere(), g.nowhere()
	for _, view := range append(dense.Pick(g.views, g.inStore), g.views[len(g.Operands)]) {
		if w.at[view.index] == 0 {
			w.at[view.index] = g.b.Scalar(0)
			if view.table != nil {
				w.tables[view.index] = g.b.Scalar(0)
			}
		}
	}
	g.backlog = w
	loop()
	g.backlog = nil
	g.ifWaiting(w, func() { w.sums.finishAll(g, w) })
}

func (g *generator) ifWaiting(w *backlog, body func()) { g.b.Loop(g.b.Offset(w.waits, 0), body) }

// joinsBacklog reports whether the tile at hand has the shape of those that wait.
func (g *generator) joinsBacklog() bool {
	return g.backlog != nil && g.width == g.backlog.vectors*g.Lanes
}

// setAside makes a tile the one that waits.
func (g *generator) setAside(at position, cells []cell) {
	w := g.backlog
	g.b.Set(w.waits, g.b.Scalar(1))
	w.sums.keep(g, cells)
	for i := range g.streams {
		if w.at[i] != 0 {
			g.b.Set(w.at[i], at[i])
		}
		if w.tables[i] != 0 {
			g.b.Set(w.tables[i], g.tables[i])
		}
	}
}

// atBacklog lends an evaluator that stands where the backlog does.
func (g *generator) atBacklog(w *backlog, emit func(*evaluator)) {
	tables := g.tables
	g.tables = w.tables
	emit(g.newEvaluator(w.at))
	g.tables = tables
}

// storedSums is a backlog's sums in the scratch. Its pointer and the backlog's move on as the cells are finished.
type storedSums struct{ next vec.S }

// backlogBytes is room for the sums of any tile.
const backlogBytes = 32 * cacheLine

func (g *generator) wholeVector() vec.Access { return vec.Strided(g.Lanes, 4, 4) }

func (s storedSums) keep(g *generator, cells []cell) {
	g.b.Set(s.next, g.b.Arg(argBacklog))
	for i, c := range cells {
		g.b.Store(s.next, 4*g.Lanes*i, g.wholeVector(), c.sum.Low)
	}
}

func (s storedSums) finishAll(g *generator, w *backlog) {
	g.b.Times(w.rows, func() {
		s.finish(g, w, w.vectors)
		g.nextRow(w)
	})
}

// finish does the next few cells of a row.
func (s storedSums) finish(g *generator, w *backlog, count int) {
	g.atBacklog(w, func(e *evaluator) {
		g.b.Interleave(count, func(i int) {
			sum := g.b.Load(s.next, 4*g.Lanes*i, g.wholeVector())
			e.finish(cell{column: i * g.Lanes, lanes: g.Lanes, sum: value{Low: sum}})
		})
	})
	g.b.Advance(s.next, 4*g.Lanes*count)
	g.moveBacklog(w, func(st *stream) int { return count * g.Lanes * st.lane })
}

func (s storedSums) loopBeside(r *reducer, w *backlog) {
	r.split, r.unrolled = 0, 1
	r.b.Times(w.rows, func() {
		r.b.Times(w.vectors, func() {
			r.loopOver(0, r.Inner()[0]/len(r.cells))
			r.ifWaiting(w, func() { s.finish(r.generator, w, 1) })
		})
		r.nextRow(w)
	})
	r.loopOver(0, r.Inner()[0]%len(r.cells))
}

func (g *generator) nextRow(w *backlog) {
	g.moveBacklog(w, func(st *stream) int { return st.row - w.vectors*g.Lanes*st.lane })
	for _, table := range w.tables {
		if table != 0 {
			g.b.Advance(table, 4)
		}
	}
}

func (g *generator) moveBacklog(w *backlog, distance func(*stream) int) {
	for _, st := range g.streams {
		if w.at[st.index] != 0 {
			g.b.Advance(w.at[st.index], distance(st))
		}
	}
}
