package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// A kernel's first arguments count the tiles that it is to do, and the rectangles in which it does them.
// Then come, for each stream, its pointer
// at the first of those tiles and, if it has a table, the pointer to the entry of that tile's first row.
const (
	argFullRowTiles = iota
	argShortRowTiles
	argFullColumnTiles
	argNarrowColumnTiles // 0 or 1.
	argRectangles        // Iterations of the last batch loop.
	argNextWeights       // See fetchedWeights.
	argGranules          // Of the first inner loop, if it varies.
	argBacklog           // Room for its sums.
	argWindow            // The first tile's entry; see borders.go and margins.go.
	argStreams
)

// position is where each stream stands, by its index.
type position []vec.S

type generator struct {
	*schedule
	b           *vec.Builder
	tables      position
	nextWeights vec.S
	window      vec.S
	backlog     *backlog // Or nil.
	onlyDecodes bool     // See generateDecoder.

	stored      *node
	storeFormat vec.Format
	term        *node
	combiner    emitter
	identity    uint64
	width       int // The columns of the tile at hand.
	epoch       int // Counts the cells and terms that have been at hand.
}

func (g *generator) nowhere() position { return make(position, len(g.streams)) }

// generate writes the kernel of a schedule.
func generate(s *schedule, b *vec.Builder) {
	g := &generator{schedule: s, b: b}
	g.chooseInstructions()
	g.b.Program().FlushesDenormals = s.Flops() > 0 && s.Term.Type == tensor.Float32
	at := g.readPointers()
	if s.borders != nil || s.margins.lines != nil {
		g.window = b.Arg(argWindow)
	}
	if len(s.batches) == 0 {
		g.rectangle(at)
		return
	}
	tables := g.tables
	g.b.Loop(g.b.Arg(argRectangles), func() {
		g.tables = g.copied(tables)
		g.rectangle(g.copied(at))
		for _, st := range s.streams {
			g.b.Advance(at[st.index], st.batches[len(st.batches)-1])
		}
	})
}

// readPointers returns where the streams start, and notes where their tables do.
func (g *generator) readPointers() position {
	g.tables = g.nowhere()
	at := g.nowhere()
	for _, st := range g.streams {
		if at[st.index] = g.b.Arg(st.arg); st.table != nil {
			g.tables[st.index] = g.b.Arg(st.arg + 1)
		}
	}
	diag.Assert(g.argCount <= vec.MaxArgs, "a kernel has %d arguments", g.argCount)
	return at
}

func (g *generator) copied(at position) position {
	copies := g.nowhere()
	for _, st := range g.streams {
		if at[st.index] != 0 {
			copies[st.index] = g.b.Offset(at[st.index], 0)
		}
	}
	return copies
}

// rectangle uses up the pointers that it is given.
func (g *generator) rectangle(at position) {
	if fetched := g.fetchedWeights(); fetched != nil {
		g.nextWeights = g.b.Sum(at[fetched.index], g.b.Arg(argNextWeights))
	}
	bands := func(arg, rows int) {
		g.overlapping(rows, func() { g.b.Loop(g.b.Arg(arg), func() { g.band(at, rows) }) })
	}
	bands(argFullRowTiles, g.tileRows)
	if g.tiles.short > 0 || g.rowsVary() && g.tileRows > 1 {
		bands(argShortRowTiles, g.tileRows-1)
	}
}

// band does some rows across the columns, and moves on to the next rows.
func (g *generator) band(start position, rows int) {
	prefetchers := g.nextBand(start, rows)
	tile := func(at position, columns int) {
		for _, p := range prefetchers {
			p.step(g.b)
		}
		g.tile(at, rows, columns)
	}
	if g.columns <= g.tileColumns {
		tile(start, g.columns)
	} else {
		at := g.nowhere()
		for _, st := range g.streams {
			if at[st.index] = start[st.index]; st.lane != 0 {
				at[st.index] = g.b.Offset(start[st.index], 0)
			}
		}
		g.b.Loop(g.b.Arg(argFullColumnTiles), func() {
			tile(at, g.tileColumns)
			for _, st := range g.streams {
				g.b.Advance(at[st.index], st.columnOffset(g.tileColumns))
			}
		})
		if narrow := g.columns % g.tileColumns; narrow > 0 {
			g.b.Loop(g.b.Arg(argNarrowColumnTiles), func() { tile(at, narrow) })
		}
	}
	if g.window != 0 {
		g.b.Advance(g.window, entryBytes)
	}
	for _, st := range g.streams {
		g.b.Advance(start[st.index], rows*st.row)
		if st.table != nil {
			g.b.Advance(g.tables[st.index], 4*rows)
		}
	}
}

// cell is the part of a tile that one vector holds.
type cell struct {
	row, column, lanes int
	sum                value
}

func (g *generator) tile(at position, rows, columns int) {
	g.width = columns
	cells := make([]cell, 0, rows*dense.CeilDiv(columns, g.Lanes))
	for row := range rows {
		for column := 0; column < columns; column += g.Lanes {
			cells = append(cells, cell{row: row, column: column, lanes: min(g.Lanes, columns-column)})
		}
	}
	if g.paired {
		g.reducePairs(at, rows, cells)
	} else if g.Term != nil {
		g.reduce(at, rows, cells)
	}
	if g.joinsBacklog() {
		g.setAside(at, cells)
		return
	}
	e := g.newEvaluator(at)
	e.loadTransposed(rows, columns)
	together := g.finishedTogether()
	for i := 0; i < len(cells) && together > 1 && g.Term != nil; i++ {
		// Unlike a sum, which the inner loop needs in a register, its copy can wait in the frame.
		cells[i].sum.Low = g.b.Unary(vec.OpMove, cells[i].sum.Low)
	}
	for group := range slices.Chunk(cells, dense.CeilDiv(len(cells), dense.CeilDiv(len(cells), together))) {
		g.b.Interleave(len(group), func(i int) { e.finish(group[i]) })
	}
}

// finishedTogether returns how many cells have their stores computed side by side. That pays for long
// chains of operations, and costs registers.
func (s *schedule) finishedTogether() int {
	const longChain, registersEach = 16, 3
	if s.storeCost < longChain {
		return 1
	}
	return min((s.Vectors-2)/registersEach, inFlight)
}
