package cpu

import (
	"fmt"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Amounts of work, in operations on vectors, of which a core does a few thousand in a microsecond.
const (
	maxCallWork = 400_000 // Go cannot interrupt a kernel.
	minTaskWork = 10_000  // Less is not worth handing to another thread.
	// tasksPerThread lets a thread that is ahead take work from one that is behind.
	tasksPerThread = 8
)

// nearestCache is the most bytes that can be expected to stay in the first-level cache.
const nearestCache = 16 << 10

// step cuts a schedule's rectangles into blocks of tiles, each one call of its kernel, and those into tasks.
type step struct {
	*schedule
	kernel  *kernel
	fetched *stream
	retry   runner.Step // Runs the nest again if the kernel raised its flag.

	batchSizes              []int
	rowTiles, columnTiles   int
	rowBlocks, columnBlocks int
	// The last batch loop has this many turns, and is cut into runs of them.
	turns, runs  int
	calls, tasks int
	argCount     int
	placed       []uint64 // The arguments of each call, or nil.
	alternates   bool     // See engine.Call.Backwards.
}

func newStep(s *schedule, k *kernel, l *runner.Linker) *step {
	l.NeedScratch(k.frameWords)
	st := &step{
		schedule: s, kernel: k, fetched: s.fetchedWeights(), batchSizes: dense.Pick(s.Dims, s.batches),
		rowTiles: s.fullTiles + s.shortTiles, columnTiles: dense.CeilDiv(s.columns, s.tileColumns), columnBlocks: 1, turns: 1,
	}
	terms, batch := dense.Count(s.Inner()), dense.Count(st.batchSizes)
	cellWork := 2 + plan.Cost(s.Values()...)
	if s.Term != nil {
		cellWork += terms * max(1, plan.Cost(s.Term)-2) / s.termsPerCell()
	}
	tileWork := cellWork * s.tileRows * dense.CeilDiv(min(s.columns, s.tileColumns), s.Lanes)
	work := tileWork * st.rowTiles * st.columnTiles * batch

	st.tasks = dense.CeilDiv(work, maxCallWork)
	if l.Threads() > 1 {
		st.tasks = max(st.tasks, min(work/minTaskWork, tasksPerThread*l.Threads()))
	}
	if s.style == matrix && st.rowTiles > 1 {
		// The block of the matrix that the rows pass by must stay in the cache.
		block := s.nearCache / 2
		if s.byColumns && 4*terms*s.rows <= s.nearCache {
			block = nearestCache
		}
		st.columnBlocks = min(st.columnTiles, dense.CeilDiv(4*terms*s.columns, block))
	}
	if bytes := 4 * terms * s.columns; s.style == matrix && st.rowTiles*batch == 1 && bytes > l.Cache()/2 && bytes < 4*l.Cache()*l.Threads() {
		st.alternates, st.tasks, st.columnBlocks = true, l.Threads(), min(st.columnTiles, dense.CeilDiv(bytes, l.Cache()/8))
	}
	if len(s.batches) > 0 {
		st.turns = st.batchSizes[len(s.batches)-1]
	}
	blocks := dense.CeilDiv(st.tasks, batch)
	if s.inBlocks() {
		blocks = max(blocks, st.blockWindows())
	}
	if s.byColumns {
		st.columnBlocks = min(st.columnTiles, max(st.columnBlocks, min(blocks, l.Threads())))
	}
	st.rowBlocks = min(st.rowTiles, dense.CeilDiv(blocks, st.columnBlocks))
	st.columnBlocks = min(st.columnTiles, max(st.columnBlocks, dense.CeilDiv(blocks, st.rowBlocks)))
	st.runs = min(st.turns, max(min(st.tasks, l.Threads()), dense.CeilDiv(st.tasks, batch/st.turns*st.rowBlocks*st.columnBlocks)))
	if s.style == matrix && st.rowBlocks*st.columnBlocks > 1 {
		st.runs = st.turns
	}
	st.calls = batch / st.turns * st.runs * st.rowBlocks * st.columnBlocks
	st.tasks = min(st.calls, st.tasks)
	st.placeAhead()
	return st
}

// blockWindows returns how many blocks the lines of windows are cut into.
func (s *step) blockWindows() int {
	window := s.views[operandsOf(s.Term)[0]]
	lines := dense.Count(s.Inner()[:len(s.Inner())-1])
	across := s.tileRows*window.row/window.inner[len(window.inner)-1] + s.Inner()[len(s.Inner())-1]
	tileBytes := s.tileColumns * window.size * ((lines+1)*across + 2*s.tileRows + dense.Count(s.Inner()))
	tiles := max(1, 3*nearestCache/2/tileBytes)
	s.columnBlocks = dense.CeilDiv(s.columnTiles, tiles)
	return s.columnBlocks * dense.CeilDiv(s.rowTiles, max(1, tiles/s.columnTiles))
}

// termsPerCell returns how many of a result's terms one operation takes.
func (s *schedule) termsPerCell() int {
	if s.style == across {
		return s.Lanes
	}
	return 1
}

func (s *step) String() string {
	name := [...]string{plain: "loop", matrix: "matrix", sliding: "window", across: "reduce"}[s.style]
	name += map[int]string{2: " of int16", 4: " of bytes"}[s.group]
	if s.Term == nil {
		return fmt.Sprintf("%s %v", name, s.Dims)
	}
	return fmt.Sprintf("%s %v%v", name, s.Dims[:s.Outer], s.Inner())
}

func (s *step) Run(c *runner.Call) error {
	if err := c.Parallel(s.tasks, s); err != nil || s.retry == nil || !c.Flag.Swap(false) {
		return err
	}
	return s.retry.Run(c)
}

func (s *step) RunTask(c *runner.Call, thread *runner.Thread, task int) {
	frame, first, end := thread.Scratch, 0, s.calls
	if s.tasks > 1 {
		first, end = task*s.calls/s.tasks, (task+1)*s.calls/s.tasks
	}
	args := frame[vec.ArgsOffset/8:][:s.argCount]
	frame[vec.FlagOffset/8] = 0
	for turn := first; turn < end; turn++ {
		call := turn
		if s.alternates && c.Backwards {
			call = end - 1 - (turn - first)
		}
		if s.placed != nil {
			copy(args, s.placed[call*s.argCount:])
		} else {
			s.place(args, call)
		}
		s.addAddresses(c, args)
		s.kernel.Call(frame)
	}
	if frame[vec.FlagOffset/8] != 0 {
		c.Flag.Store(true)
	}
}

// tiles is a run of tiles along the rows or the columns.
type tiles struct{ first, end int }

func part(count, parts, index int) tiles {
	return tiles{index * count / parts, (index + 1) * count / parts}
}

// countBelow returns how many of the tiles come before an index, and how many do not.
func (t tiles) countBelow(index int) (below, others uint64) {
	index = min(max(index, t.first), t.end)
	return uint64(index - t.first), uint64(t.end - index)
}

// maxPlaced is the most calls whose arguments are worked out ahead, which saves a dozen divisions for each.
const maxPlaced = 256

func (s *step) placeAhead() {
	s.argCount = argStreams + len(s.streams)
	for _, st := range s.streams {
		if st.table != nil {
			s.argCount++
		}
	}
	for call := 0; call < s.calls && s.calls <= maxPlaced; call++ {
		s.placed = append(s.placed, make([]uint64, s.argCount)...)
		s.place(s.placed[call*s.argCount:], call)
	}
}

// place sets the arguments of a call, with offsets for its pointers.
func (s *step) place(args []uint64, call int) {
	batch, block := call/(s.rowBlocks*s.columnBlocks), call%(s.rowBlocks*s.columnBlocks)
	rowBlock, columnBlock := block/s.columnBlocks, block%s.columnBlocks
	if s.byColumns {
		rowBlock, columnBlock = block%s.rowBlocks, block/s.rowBlocks
	}
	run, rows, columns := part(s.turns, s.runs, batch%s.runs), part(s.rowTiles, s.rowBlocks, rowBlock), part(s.columnTiles, s.columnBlocks, columnBlock)
	args[argRectangles] = uint64(run.end - run.first)
	args[argFullRowTiles], args[argShortRowTiles] = rows.countBelow(s.fullTiles)
	args[argFullColumnTiles], args[argNarrowColumnTiles] = columns.countBelow(s.columns / s.tileColumns)
	row, column, arg := s.firstRow(rows.first), columns.first*s.tileColumns, argStreams
	for _, st := range s.streams {
		args[arg] = uint64(st.origin + dense.Locate(batch/s.runs*s.turns+run.first, s.batchSizes, st.batches) + row*st.row + st.columnOffset(column))
		if st == s.fetched {
			block := st.columnOffset((columns.end - columns.first) * s.tileColumns)
			args[argNextWeights] = uint64(block + block*rows.first/s.rowTiles)
		}
		if arg++; st.table != nil {
			args[arg] = uint64(4 * row)
			arg++
		}
	}
}

func (s *step) addAddresses(c *runner.Call, args []uint64) {
	arg := argStreams
	for _, st := range s.streams {
		args[arg] += addressOf(c.Bytes(st.ref))
		if arg++; st.table != nil {
			args[arg] += addressOf(c.Bytes(*st.table))
			arg++
		}
	}
}

// addressOf is safe because the call and the step keep all their memory alive.
func addressOf(memory []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}
