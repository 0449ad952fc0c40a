package cpu

import "github.com/tensorlathe/lathe/internal/base/dense"

// Amounts of work, in operations on vectors, of which a core does a few thousand in a microsecond.
const (
	maxCallWork = 400_000 // Go cannot interrupt a kernel.
	minTaskWork = 4_000   // Less is not worth handing to another thread.
	// tasksPerThread lets a thread that is ahead take work from one that is behind.
	tasksPerThread = 8
)

// nearestCache is the most bytes that can be expected to stay in the first-level cache.
const nearestCache = 16 << 10

// partition is how the work of some trip counts is cut.
type partition struct {
	counts, batchSizes      []int
	rowTiles                rowTiles
	columnTiles             int
	rowBlocks, columnBlocks int
	bands                   int // Where calls go by columns, they do so within so many runs of the row blocks.
	// The last batch loop has this many iterations, and is cut into runs of them.
	iterations, runs int
	calls, tasks     int
	alternates       bool // See runner.Call.Backwards.
}

// cut partitions the work of loops with these trip counts.
func (s *step) cut(counts []int) {
	rows, columns, terms := 1, 1, dense.Count(counts[s.Outer:])
	for _, loop := range s.rowLoops {
		rows *= counts[loop]
	}
	if s.column >= 0 {
		columns = counts[s.column]
	}
	s.partition = partition{
		counts: counts, batchSizes: dense.Pick(counts, s.batches),
		rowTiles: tilesFor(rows, s.tileRows), columnTiles: dense.CeilDiv(columns, s.tileColumns),
		columnBlocks: 1, bands: 1, iterations: 1,
	}
	if len(s.batches) > 0 {
		s.iterations = s.batchSizes[len(s.batches)-1]
	}
	s.countTasks(columns, terms)
	if s.style == matrix {
		s.fitColumnsToCache(rows, columns, terms)
	}
	if s.decodesAhead() {
		s.columnBlocks = max(s.columnBlocks, dense.CeilDiv(s.columnTiles, s.tilesDecoded()))
	}
	s.cutBlocks()
}

func (s *step) countTasks(columns, terms int) {
	cellWork := 2 + s.storeCost
	if s.Term != nil {
		cellWork += terms * s.lanesPerColumn() * max(1, s.termCost-2) / s.termsPerCell()
	}
	tileWork := cellWork * s.tileRows * dense.CeilDiv(min(columns, s.tileColumns), s.Lanes)
	work := tileWork * s.rowTiles.count() * s.columnTiles * dense.Count(s.batchSizes)
	s.tasks = dense.CeilDiv(work, maxCallWork)
	if s.threads > 1 {
		s.tasks = max(s.tasks, min(work/minTaskWork, tasksPerThread*s.threads))
	}
	if s.tasks > s.threads {
		s.tasks = dense.CeilDiv(s.tasks, s.threads) * s.threads
	}
}

// fitColumnsToCache keeps the block of the matrix that the rows pass by in the cache.
func (s *step) fitColumnsToCache(rows, columns, terms int) {
	bytes := 4 * terms * columns
	if s.compact != nil && !s.compact.ahead {
		bytes = terms * s.compact.packed.packedBytes(columns)
	}
	if s.rowTiles.count() > 1 {
		block := s.nearCache / 2
		if s.byColumns && 4*terms*rows <= s.nearCache {
			block = nearestCache
		}
		s.columnBlocks = min(s.columnTiles, dense.CeilDiv(bytes, block))
	}
	readOnce := s.rowTiles.count()*dense.Count(s.batchSizes) == 1
	partlyCached := bytes > s.cache/2 && bytes < 4*s.cache*s.threads
	if readOnce && partlyCached {
		s.alternates, s.tasks = true, s.threads
		s.columnBlocks = min(s.columnTiles, dense.CeilDiv(bytes, s.cache/8))
	}
}

// cutBlocks makes enough calls for the tasks.
func (s *step) cutBlocks() {
	batch := dense.Count(s.batchSizes)
	blocks := dense.CeilDiv(s.tasks, batch)
	if s.inBlocks() {
		blocks = max(blocks, s.blockWindows())
	}
	if s.byColumns && s.sharesByRows() {
		s.bands = s.threads
	} else if s.byColumns {
		s.columnBlocks = min(s.columnTiles, max(s.columnBlocks, min(blocks, s.threads)))
	}
	s.rowBlocks = s.bands * min(s.rowTiles.count()/s.bands, dense.CeilDiv(blocks, s.bands*s.columnBlocks))
	s.columnBlocks = min(s.columnTiles, max(s.columnBlocks, dense.CeilDiv(blocks, s.rowBlocks)))

	callsPerRun := batch / s.iterations * s.rowBlocks * s.columnBlocks
	s.runs = min(s.iterations, max(min(s.tasks, s.threads), dense.CeilDiv(s.tasks, callsPerRun)))
	if s.style == matrix && s.rowBlocks*s.columnBlocks > 1 {
		s.runs = s.iterations
	}
	s.calls = callsPerRun * s.runs
	s.tasks = min(s.calls, s.tasks)
}

// sharesByRows reports whether each thread should read all of a small matrix, and so keep to the rows that it has
// in its cache from the steps before.
func (s *step) sharesByRows() bool {
	const leastTiles = 3 // For each thread.
	isSmall := 4*dense.Count(s.Inner())*s.columns <= s.cache/4
	return isSmall && s.tasks >= s.threads && !s.decodesAhead() && s.rowTiles.count() >= leastTiles*s.threads
}

// blockWindows returns how many blocks the lines of windows are cut into.
func (s *step) blockWindows() int {
	window := s.views[s.inTerm[0]]
	lines := dense.Count(s.Inner()[:len(s.Inner())-1])
	across := s.tileRows*window.row/window.inner[len(window.inner)-1] + s.Inner()[len(s.Inner())-1]
	tileBytes := s.tileColumns * window.size * ((lines+1)*across + 2*s.tileRows + dense.Count(s.Inner()))
	tiles := max(1, 3*nearestCache/2/tileBytes)
	s.columnBlocks = dense.CeilDiv(s.columnTiles, tiles)
	return s.columnBlocks * dense.CeilDiv(s.rowTiles.count(), max(1, tiles/s.columnTiles))
}

// termsPerCell returns how many of a result's terms one operation takes.
func (s *schedule) termsPerCell() int {
	if s.style == across {
		return s.Lanes
	}
	return 1
}
