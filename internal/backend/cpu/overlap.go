package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// An epilogue leaves the multipliers idle, and the terms leave the other units idle. A processor looks too few
// instructions ahead to overlap them. So a tile may set its sums aside, and the next finishes them among its own terms.

// backlog is a tile whose sums wait in the scratch.
type backlog struct {
	rows, vectors int
	waits         vec.S // 1, or 0 before the first tile.
	sums          vec.S
	at, tables    position // Of the streams that the epilogue uses. They move on as the cells are finished.
}

// backlogBytes is room for the sums of any tile.
const backlogBytes = 32 * cacheLine

// overlaps reports whether a product's tiles leave their epilogues to the next.
func (s *schedule) overlaps() bool {
	const shortestEpilogue, fewestTiles = 6, 3
	if s.style != matrix || s.paired || len(s.Inner()) != 1 || s.varies(s.Outer) || s.compact != nil && !s.compact.ahead {
		return false
	}
	width := min(s.columns, s.tileColumns)
	hasTermForEachCell := width%s.Lanes == 0 && s.Inner()[0] >= s.tileRows*width/s.Lanes
	return hasTermForEachCell && !isWide(s.Term.Type) && s.storeCost >= shortestEpilogue && s.tiles.count() >= fewestTiles
}

// overlapping emits a loop over tiles of one height, and finishes the last of them.
func (g *generator) overlapping(rows int, loop func()) {
	if !g.overlaps() {
		loop()
		return
	}
	w := &backlog{rows: rows, vectors: min(g.columns, g.tileColumns) / g.Lanes, at: g.nowhere(), tables: g.nowhere()}
	w.waits, w.sums = g.b.Scalar(0), g.b.Scalar(0)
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
	g.b.Loop(w.waits, func() {
		g.b.Times(rows, func() {
			g.finishWaiting(w, w.vectors)
			g.nextRow(w)
		})
	})
}

// joinsBacklog reports whether the tile at hand has the shape of those that wait.
func (g *generator) joinsBacklog() bool {
	return g.backlog != nil && g.width == g.backlog.vectors*g.Lanes
}

func (g *generator) wholeVector() vec.Access { return vec.Strided(g.Lanes, 4, 4) }

// setAside makes a tile the one that waits.
func (g *generator) setAside(at position, cells []cell) {
	w := g.backlog
	g.b.Set(w.waits, g.b.Scalar(1))
	g.b.Set(w.sums, g.b.Arg(argBacklog))
	for i, c := range cells {
		g.b.Store(w.sums, 4*g.Lanes*i, g.wholeVector(), c.sum.Low)
	}
	for i := range g.streams {
		if w.at[i] != 0 {
			g.b.Set(w.at[i], at[i])
		}
		if w.tables[i] != 0 {
			g.b.Set(w.tables[i], g.tables[i])
		}
	}
}

// finishWaiting finishes the next few cells of a row.
func (g *generator) finishWaiting(w *backlog, count int) {
	tables := g.tables
	g.tables = w.tables
	e := g.newEvaluator(w.at)
	g.b.Interleave(count, func(i int) {
		sum := g.b.Load(w.sums, 4*g.Lanes*i, g.wholeVector())
		e.finish(cell{column: i * g.Lanes, lanes: g.Lanes, sum: value{Low: sum}})
	})
	g.tables = tables
	g.b.Advance(w.sums, 4*g.Lanes*count)
	g.moveBacklog(w, func(st *stream) int { return count * g.Lanes * st.lane })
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

// loopBeside emits a tile's one inner loop, with the cells of the backlog spread evenly through it.
func (r *reducer) loopBeside(w *backlog) {
	terms := func(count int) {
		r.b.Times(count, func() {
			r.block(1)
			r.advance(func(st *stream) int { return st.inner[0] })
		})
	}
	r.b.Times(w.rows, func() {
		r.b.Times(w.vectors, func() {
			terms(r.Inner()[0] / len(r.cells))
			r.b.Loop(r.b.Offset(w.waits, 0), func() { r.finishWaiting(w, 1) })
		})
		r.nextRow(w)
	})
	terms(r.Inner()[0] % len(r.cells))
}
