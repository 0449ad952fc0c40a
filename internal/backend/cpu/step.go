package cpu

import (
	"fmt"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/backend/engine"
	"github.com/tensorlathe/lathe/internal/dense"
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
	retry   engine.Step // Runs the nest again if the kernel raised its flag.

	batchSizes              []int
	rowTiles, columnTiles   int
	rowBlocks, columnBlocks int
	calls, tasks            int
}

func newStep(s *schedule, k *kernel, l *engine.Linker) *step {
	l.NeedScratch(k.frameWords)
	st := &step{
		schedule: s, kernel: k, fetched: s.fetchedWeights(), batchSizes: dense.Pick(s.Dims, s.batches),
		rowTiles: s.fullTiles + s.shortTiles, columnTiles: dense.CeilDiv(s.columns, s.tileColumns), columnBlocks: 1,
	}
	terms, batch := dense.Count(s.Inner()), dense.Count(st.batchSizes)
	cellWork := 2 + costOf(s.Values()...)
	if s.Term != nil {
		cellWork += terms * max(1, costOf(s.Term)-2) / s.termsPerCell()
	}
	tileWork := cellWork * s.tileRows * dense.CeilDiv(min(s.columns, s.tileColumns), s.Lanes)
	work := tileWork * st.rowTiles * st.columnTiles * batch

	st.tasks = dense.CeilDiv(work, maxCallWork)
	if l.Threads() > 1 {
		st.tasks = max(st.tasks, min(work/minTaskWork, tasksPerThread*l.Threads()))
	}
	if s.style == matrix && st.rowTiles > 1 {
		// The block of the matrix that the rows pass by must stay in the cache.
		block := nearCache / 2
		if s.byColumns && 4*terms*s.rows <= nearCache {
			block = nearestCache
		}
		st.columnBlocks = min(st.columnTiles, dense.CeilDiv(4*terms*s.columns, block))
	}
	blocks := dense.CeilDiv(st.tasks, batch)
	if s.byColumns {
		st.columnBlocks = min(st.columnTiles, max(st.columnBlocks, min(blocks, l.Threads())))
	}
	st.rowBlocks = min(st.rowTiles, dense.CeilDiv(blocks, st.columnBlocks))
	st.columnBlocks = min(st.columnTiles, max(st.columnBlocks, dense.CeilDiv(blocks, st.rowBlocks)))
	st.calls = batch * st.rowBlocks * st.columnBlocks
	st.tasks = min(st.calls, st.tasks)
	return st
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

func (s *step) Run(c *engine.Call) error {
	if err := c.Parallel(s.tasks, s); err != nil || s.retry == nil || !c.Flag.Swap(false) {
		return err
	}
	return s.retry.Run(c)
}

func (s *step) RunTask(c *engine.Call, thread *engine.Thread, task int) {
	frame := thread.Scratch
	frame[vec.FlagOffset/8] = 0
	for call := task * s.calls / s.tasks; call < (task+1)*s.calls/s.tasks; call++ {
		batch, block := call/(s.rowBlocks*s.columnBlocks), call%(s.rowBlocks*s.columnBlocks)
		rowBlock, columnBlock := block/s.columnBlocks, block%s.columnBlocks
		if s.byColumns {
			rowBlock, columnBlock = block%s.rowBlocks, block/s.rowBlocks
		}
		s.setArgs(c, frame[vec.ArgsOffset/8:], batch, part(s.rowTiles, s.rowBlocks, rowBlock), part(s.columnTiles, s.columnBlocks, columnBlock))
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

func (s *step) setArgs(c *engine.Call, args []uint64, batch int, rows, columns tiles) {
	args[argFullRowTiles], args[argShortRowTiles] = rows.countBelow(s.fullTiles)
	args[argFullColumnTiles], args[argNarrowColumnTiles] = columns.countBelow(s.columns / s.tileColumns)
	row, column, arg := s.firstRow(rows.first), columns.first*s.tileColumns, argStreams
	for _, st := range s.streams {
		offset := st.origin + dense.Locate(batch, s.batchSizes, st.batches) + row*st.row + st.columnOffset(column)
		args[arg] = addressOf(c.Bytes(st.ref)) + uint64(offset)
		if st == s.fetched {
			block := st.columnOffset((columns.end - columns.first) * s.tileColumns)
			args[argNextWeights] = args[arg] + uint64(block+block*rows.first/s.rowTiles)
		}
		if arg++; st.table != nil {
			args[arg] = addressOf(c.Bytes(*st.table)) + uint64(4*row)
			arg++
		}
	}
}

// addressOf is safe because the call and the step keep all their memory alive.
func addressOf(memory []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}
