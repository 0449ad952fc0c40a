package cpu

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Budgets for unrolling, in instructions as plan.Cost counts them.
const (
	wholeLoopBudget = 400 // A loop that fits is unrolled whole.
	partLoopBudget  = 150
)

// reducer emits the inner loops of one tile. The last loops are unrolled whole; the one before those,
// split, is unrolled in part; the others stay loops.
type reducer struct {
	*evaluator
	cells     []cell
	extraSums [][]value // For each cell, more sums among which its terms are dealt.
	streams   []*stream // Those that the term reads.
	cursors   map[*stream][]vec.S
	visit     func(c cell, tap []int)
	split     int
	unrolled  int // How many of split's indices one iteration of its loop takes.
}

// newReducer starts pointers for some operands, and for what decoding the weights reads.
func (g *generator) newReducer(at position, rows int, cells []cell, operands []int) *reducer {
	r := &reducer{
		evaluator: g.newEvaluator(g.nowhere()),
		cells:     cells,
		cursors:   map[*stream][]vec.S{},
		extraSums: make([][]value, len(cells)),
	}
	read := dense.Pick(g.views, operands)
	if g.decodes() {
		read = append(append(read, g.compact.packed), dense.Pick(g.views, g.compact.parameters())...)
	}
	for _, view := range read {
		if r.cursors[view.stream] == nil {
			r.start(view.stream, at[view.index], rows)
		}
	}
	return r
}

// run emits the loops, which visit each term of each cell.
func (r *reducer) run(visit func(c cell, tap []int)) {
	r.visit = visit
	r.chooseUnrolling()
	switch {
	case r.joinsBacklog():
		r.backlog.sums.loopBeside(r, r.backlog)
	case r.borders != nil:
		r.loopInside()
	case r.margins.lines != nil:
		r.loopWithinMargins()
	default:
		r.loop(0)
	}
}

// reduce leaves the outcome of each cell's reduction in its sum.
func (g *generator) reduce(at position, rows int, cells []cell) {
	r := g.newReducer(at, rows, cells, g.inTerm)
	start := g.newEvaluator(at)
	for i := range cells {
		cells[i].sum = start.startingSum(cells[i])
		for range g.sumsPerCell(len(cells)) - 1 {
			r.extraSums[i] = append(r.extraSums[i], g.emptySum())
		}
	}
	r.run(r.accumulate)
	for i := range cells {
		if g.sumsSixteenfold() {
			cells[i].sum.Low = g.b.ShiftRight(cells[i].sum.Low, 4)
		}
		for _, extra := range r.extraSums[i] {
			cells[i].sum = g.combine(cells[i].sum, extra)
		}
		if g.style == across {
			cells[i].sum = g.combineLanes(cells[i].sum)
		}
	}
}

// sumsPerCell returns among how many sums a cell's terms are dealt, so that few cells do not wait on one another.
func (s *schedule) sumsPerCell(cells int) int {
	switch {
	case s.style == across:
		return max(1, inFlight/2/cells)
	case s.style == plain && dense.Count(s.Inner()) >= 4*inFlight:
		return max(1, inFlight/cells)
	}
	return 1
}

// combineLanes returns the outcome in each lane.
func (g *generator) combineLanes(sum value) value {
	for distance := g.Lanes / 2; distance > 0; distance /= 2 {
		swapped := value{Low: g.b.Swap(sum.Low, distance)}
		if sum.High != 0 {
			swapped.High = g.b.Swap(sum.High, distance)
		}
		sum = g.combine(sum, swapped)
	}
	return sum
}

// emptySum returns a variable that holds the identity.
func (g *generator) emptySum() value {
	sum := value{Low: g.b.Variable(uint32(g.identity))}
	if isWide(g.Term.Type) {
		sum.High = g.b.Variable(uint32(g.identity >> 32))
	}
	return sum
}

// startingSum returns a variable that holds the bias, or else the identity.
func (e *evaluator) startingSum(c cell) value {
	if e.bias == nil {
		return e.emptySum()
	}
	e.moveTo(c, nil)
	e.loaded = e.loaded[:0] // No two cells may share their sum.
	clear(e.pointers)
	return e.load(e.bias.Operand, e.bias.Type)
}

// start gives the reducer pointers of its own for a stream.
func (r *reducer) start(st *stream, at vec.S, rows int) {
	r.streams = append(r.streams, st)
	if st.table == nil {
		r.at[st.index] = r.b.Offset(at, 0)
		r.cursors[st] = []vec.S{r.at[st.index]}
		return
	}
	r.at[st.index] = at
	for row := range rows {
		r.cursors[st] = append(r.cursors[st], r.pointer(st, row))
	}
}

// termsPerStep returns how many of a loop's indices one vector takes.
func (r *reducer) termsPerStep(level int) int {
	if r.style == across && level == len(r.Inner())-1 {
		return r.Lanes
	}
	return 1
}

func (r *reducer) chooseUnrolling() {
	inner, cost := r.Inner(), len(r.cells)*max(r.termCost, 1)
	if r.groupsLines { // The last group must not read past the window.
		r.split, r.unrolled = 0, inner[0]+1
		return
	}
	outermost := 0
	if r.decodes() {
		outermost = r.compact.steady
	}
	for r.split = len(inner) - 1; ; r.split-- {
		step := r.termsPerStep(r.split)
		steps := dense.CeilDiv(inner[r.split], step)
		varies := r.varies(r.Outer + r.split)
		if cost*steps > wholeLoopBudget || varies {
			r.unrolled = step * max(1, min(partLoopBudget/cost, inFlight))
			for varies && plan.Granule%r.unrolled != 0 {
				r.unrolled -= step
			}
			return
		}
		if cost *= steps; r.split == outermost {
			r.unrolled = inner[outermost] + 1
			return
		}
	}
}

// loop emits the loops from one level inwards, and returns how many of that level's indices the
// pointers have passed.
func (r *reducer) loop(level int) (passed int) { return r.loopOver(level, r.Inner()[level]) }

// loopOver is loop for the next so many of the level's indices.
func (r *reducer) loopOver(level, size int) (passed int) {
	if r.decodes() && level == r.compact.steady {
		r.loadParameters()
	}
	if level == r.split {
		r.repeat(level, size, r.unrolled, func() {
			r.block(r.unrolled)
			r.advance(func(st *stream) int { return r.unrolled * st.inner[level] })
		})
		r.block(size % r.unrolled)
		return size - size%r.unrolled
	}
	r.repeat(level, size, 1, func() {
		within := r.loop(level + 1)
		r.advance(func(st *stream) int { return st.inner[level] - within*st.inner[level+1] })
	})
	return size
}

// repeat emits a loop whose body takes step indices of a level.
func (r *reducer) repeat(level, size, step int, body func()) {
	if !r.varies(r.Outer + level) {
		r.b.Times(size/step, body)
		return
	}
	r.b.Loop(r.b.Arg(argGranules), func() { r.b.Times(plan.Granule/step, body) })
}

func (r *reducer) advance(distance func(*stream) int) {
	for _, st := range r.streams {
		for _, cursor := range r.cursors[st] {
			r.b.Advance(cursor, distance(st))
		}
	}
}

// term is one term of one cell.
type term struct {
	cell
	tap   []int
	group int // Terms of one group share their loads.
	rank  int // Within the group.
}

var termLists = sync.Pool{New: func() any { return new([]term) }}

// block emits the terms of some indices of the split loop, and of all those within.
func (r *reducer) block(count int) {
	inner := r.Inner()
	last := len(inner) - 1
	sizes := slices.Concat(slices.Repeat([]int{1}, r.split), []int{count}, inner[r.split+1:])
	steps := slices.Clone(sizes)
	steps[last] = dense.CeilDiv(sizes[last], r.termsPerStep(last))

	kept := termLists.Get().(*[]term)
	defer termLists.Put(kept)
	*kept = slices.Grow((*kept)[:0], dense.Count(steps)*len(r.cells))
	terms := *kept
	group := 0
	for index := range dense.Indices(steps) {
		tap := slices.Clone(index)
		tap[last] *= r.termsPerStep(last)
		for i, c := range r.cells {
			if r.split < last && r.margins.isPadding(c.row, tap[last]) { // Only then does a tap count from the line's start.
				continue
			}
			if r.style == across {
				c.lanes = min(r.Lanes, sizes[last]-tap[last])
			}
			if extra := group % (1 + len(r.extraSums[i])); extra > 0 {
				c.sum = r.extraSums[i][extra-1]
			}
			terms = append(terms, term{cell: c, tap: tap, group: group})
		}
		group++
	}
	if r.nextWeights != 0 {
		bytes := len(terms) / len(r.cells) * r.packedWeights().packedBytes(r.tileColumns)
		if r.borders != nil {
			bytes += bytes / 4 // Fewer terms must fetch as much.
		}
		prefetcher{r.nextWeights, dense.CeilDiv(bytes, r.tiles.count())}.step(r.b)
	}
	group = -1
	for _, i := range r.order(terms) {
		t := &terms[i]
		if t.group != group {
			group = t.group
			r.loaded = r.loaded[:0]
			r.prefetchWeights(t.tap)
		}
		r.visit(t.cell, t.tap)
	}
}

// order returns the terms' indices in an order in which few loaded values are held at once.
func (r *reducer) order(terms []term) []int {
	order := dense.Iota(len(terms))
	switch rows := r.cells[len(r.cells)-1].row + 1; {
	case r.style == sliding:
		window := r.views[r.inTerm[0]]
		for i, t := range terms {
			terms[i].group, terms[i].rank = 0, window.distance(t.cell, t.tap)
		}
	case rows*rows < len(r.cells):
		for i, t := range terms {
			terms[i].rank = t.column
		}
	default:
		return order
	}
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(terms[i].group-terms[j].group, terms[i].rank-terms[j].rank, i-j)
	})
	return order
}
