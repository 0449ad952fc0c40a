package cpu

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// step cuts a schedule's rectangles into blocks of tiles, each one call of its kernel, and those into tasks.
type step struct {
	*schedule
	kernel  *kernel
	decoder *kernel // Set if the weights are decoded ahead.
	fetched *stream
	retry   runner.Step // Runs the nest again if the kernel raised its flag.

	threads, cache int
	frameWords     int

	partition
	constants []pointer // Their addresses never change. Tables of rows are among them.
	moving    []pointer // The others, but for one to the scratch.
	placed    []uint64  // The arguments of each call, or nil.
}

// pointer is an argument to which the address of some memory is added.
type pointer struct {
	arg int
	ref runner.Ref
}

func newStep(s *schedule, k, decoder *kernel, l *runner.Linker) *step {
	st := &step{schedule: s, kernel: k, decoder: decoder, threads: l.Threads(), cache: l.Cache()}
	st.fetched, st.frameWords = s.fetchedWeights(), k.frameWords+backlogBytes/8
	l.NeedScratch(st.frameWords)
	if decoder != nil {
		st.frameWords = max(st.frameWords, decoder.frameWords)
		l.NeedScratch(st.frameWords + (cacheLine+s.tilesDecoded()*s.decodedTile())/8)
	}
	st.cut(s.Dims)
	st.findPointers(func(s *stream) runner.Ref { return *s.table })
	if s.borders != nil {
		whole := *st
		whole.setWindows(slices.Repeat([]window{s.borders.whole}, len(s.borders.windows)), s.borders.perPixel)
		st.retry = &whole
		st.setWindows(s.borders.windows, s.borders.perPixel)
	} else if s.margins.lines != nil {
		st.setWindows(s.margins.lines, 1)
	}
	st.placeAhead()
	return st
}

func (s *step) setWindows(windows []window, perPixel int) {
	s.constants = append(slices.Clip(s.constants), pointer{argWindow, s.windowTable(windows, perPixel)})
}

// Resize implements runner.Resizable.
func (s *step) Resize(counts []int) runner.Step {
	resized := *s
	resized.placed = nil
	if s.retry != nil {
		resized.retry = s.retry.(runner.Resizable).Resize(counts)
	}
	if s.group > 1 || len(counts) < len(s.Dims) {
		counts = slices.Concat(counts[:s.Outer], s.Inner())
	}
	resized.cut(counts)
	if s.rowsHaveGaps() {
		sizes, length := dense.Pick(counts, s.rowLoops), resized.rowTiles.firstRow(resized.rowTiles.count())
		resized.findPointers(func(st *stream) runner.Ref { return runner.Table(rowTable(sizes, st.rowStrides, length)) })
	}
	return &resized
}

func (s *step) String() string {
	name := [...]string{plain: "loop", matrix: "matrix", sliding: "window", across: "reduce"}[s.style]
	name += map[int]string{2: " of int16", 4: " of bytes"}[s.group]
	if c := s.compact; c != nil && c.nibbles {
		name += " from nibbles"
	} else if c != nil {
		name += " from " + c.dtype.String()
	}
	if s.borders != nil {
		name += " within borders"
	}
	if s.Term == nil {
		return fmt.Sprintf("%s %v", name, s.counts)
	}
	return fmt.Sprintf("%s %v%v", name, s.counts[:s.Outer], s.counts[s.Outer:])
}

func (s *step) Run(c *runner.Call) error {
	c.Generated = true
	if s.decoder != nil {
		c.ForgetScratch()
	}
	if err := c.Parallel(s.tasks, s); err != nil || !c.Flag.Load() || !c.Flag.Swap(false) || s.retry == nil {
		return err
	}
	c.Generated = false
	return s.retry.Run(c)
}

func (s *step) RunTask(c *runner.Call, thread *runner.Thread, task int) {
	frame, first, end := thread.Scratch, 0, s.calls
	if s.tasks > 1 {
		first, end = task*s.calls/s.tasks, (task+1)*s.calls/s.tasks
	}
	args := frame[vec.ArgsOffset/8:][:s.argCount]
	frame[vec.FlagOffset/8] = 0
	for i := first; i < end; i++ {
		call := i
		if s.alternates && c.Backwards {
			call = end - 1 - (i - first)
		}
		if s.placed != nil {
			for arg, value := range s.placed[call*s.argCount:][:len(args)] { // They are too few for copy to pay.
				args[arg] = value
			}
		} else {
			s.place(args, call)
		}
		args[argBacklog] = addressOf(dense.Bytes(frame[s.kernel.frameWords:]))
		for _, p := range s.moving {
			args[p.arg] += addressOf(c.Bytes(p.ref))
		}
		if s.decoder != nil {
			s.decodeAhead(thread, args)
		}
		s.kernel.Call(frame)
	}
	if frame[vec.FlagOffset/8] != 0 {
		c.Flag.Store(true)
	}
}

// decodeAhead decodes a call's columns, unless the thread's last call had the same.
func (s *step) decodeAhead(thread *runner.Thread, args []uint64) {
	scratch := addressOf(dense.Bytes(thread.Scratch[s.frameWords:]))
	args[s.views[s.compact.operand].arg] = (scratch + cacheLine - 1) &^ (cacheLine - 1)
	if source := args[s.compact.packed.arg]; thread.Holds != source {
		s.decoder.Call(thread.Scratch)
		thread.Holds = source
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

func (s *step) findPointers(tableOf func(*stream) runner.Ref) {
	s.constants, s.moving = make([]pointer, 0, len(s.streams)), make([]pointer, 0, len(s.streams))
	for _, st := range s.streams {
		if p := (pointer{st.arg, st.ref}); st.ref.Fixed() != nil {
			s.constants = append(s.constants, p)
		} else if !st.inScratch {
			s.moving = append(s.moving, p)
		}
		if st.table != nil {
			s.constants = append(s.constants, pointer{st.arg + 1, tableOf(st)})
		}
	}
}

func (s *step) placeAhead() {
	if s.calls > maxPlaced {
		return
	}
	s.placed = make([]uint64, s.calls*s.argCount)
	for call := range s.calls {
		s.place(s.placed[call*s.argCount:], call)
	}
}

// place sets the arguments of a call, with offsets for the pointers that move.
func (s *step) place(args []uint64, call int) {
	batch, block := call/(s.rowBlocks*s.columnBlocks), call%(s.rowBlocks*s.columnBlocks)
	rowBlock, columnBlock := block/s.columnBlocks, block%s.columnBlocks
	if s.byColumns {
		each := s.rowBlocks / s.bands
		band, within := block/(each*s.columnBlocks), block%(each*s.columnBlocks)
		rowBlock, columnBlock = band*each+within%each, within/each
	}
	run := part(s.iterations, s.runs, batch%s.runs)
	rows := part(s.rowTiles.count(), s.rowBlocks, rowBlock)
	columns := part(s.columnTiles, s.columnBlocks, columnBlock)
	if s.Term != nil {
		args[argGranules] = uint64(s.counts[s.Outer] / plan.Granule)
	}
	args[argWindow] = uint64(entryBytes * (rows.first + run.first)) // Borders have one rectangle, and margins one tile.
	args[argRectangles] = uint64(run.end - run.first)
	args[argFullRowTiles], args[argShortRowTiles] = rows.countBelow(s.rowTiles.full)
	args[argFullColumnTiles], args[argNarrowColumnTiles] = columns.countBelow(s.columns / s.tileColumns)
	row, column := s.rowTiles.firstRow(rows.first), columns.first*s.tileColumns
	rectangle := batch/s.runs*s.iterations + run.first
	for _, st := range s.streams {
		corner := st.origin + dense.Locate(rectangle, s.batchSizes, st.batches)
		args[st.arg] = uint64(corner + row*st.row + st.columnOffset(column))
		if st == s.fetched {
			block := st.columnOffset((columns.end - columns.first) * s.tileColumns)
			args[argNextWeights] = uint64(block + block*rows.first/s.rowTiles.count())
		}
		if st.table != nil {
			args[st.arg+1] = uint64(4 * row)
		}
	}
	for _, p := range s.constants {
		args[p.arg] += addressOf(p.ref.Fixed())
	}
}

// addressOf is safe because the call and the step keep all their memory alive.
func addressOf(memory []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}
