package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Where a product has few terms, storing a backlog's sums costs as much as overlapping gains. So it takes tiles of half the
// size, and holds the backlog in the other half of the registers. Such tiles load each weight twice as often, which is
// free only while the weights stay in the first-level cache.

const heldCells = 12

// shouldHold reports whether a product whose tiles are so many vectors wide does so.
func (s *schedule) shouldHold(vectors int) bool {
	const fewestRows, fewTerms, fewInOneVector = 32, 48, 16
	if !s.Masked || s.compact != nil || !s.mayOverlap(vectors*s.Lanes) || s.rows < fewestRows {
		return false
	}
	terms := dense.Count(s.Inner())
	bytes := 4 * terms * s.columns
	switch {
	case !s.byColumns && bytes > 4*nearestCache: // Each band of rows would fetch them all.
		return false
	case s.columns <= s.Lanes: // Loads set the pace.
		return terms <= fewInOneVector
	case s.storeCost < longEpilogue:
		return terms <= 2*fewTerms
	}
	return terms <= fewTerms || bytes <= 2*nearestCache
}

// heldSums is a backlog's sums in variables, by row and then by vector.
type heldSums []vec.V

func (g *generator) newHeldSums(cells int) (held heldSums) {
	for range cells {
		held = append(held, g.b.Variable(0))
	}
	return held
}

func (held heldSums) keep(g *generator, cells []cell) {
	for i, c := range cells {
		g.b.Assign(held[i], c.sum.Low)
	}
}

func (held heldSums) finishAll(g *generator, w *backlog) { held.finish(g, w, tiles{end: len(held)}) }

func (held heldSums) finish(g *generator, w *backlog, cells tiles) {
	g.atBacklog(w, func(e *evaluator) {
		for i := cells.first; i < cells.end; i++ {
			e.finish(cell{row: i / w.vectors, column: i % w.vectors * g.Lanes, lanes: g.Lanes, sum: value{Low: held[i]}})
		}
	})
}

// loopBeside takes turns a few times, since each turn has code of its own.
func (held heldSums) loopBeside(r *reducer, w *backlog) {
	const mostTurns = 4
	r.split, r.unrolled = len(r.Inner())-1, 1
	turns := min(r.Inner()[0], mostTurns)
	for turn := range turns {
		terms := part(r.Inner()[0], turns, turn)
		r.loopOver(0, terms.end-terms.first)
		r.ifWaiting(w, func() { held.finish(r.generator, w, part(len(held), turns, turn)) })
	}
}
