package portable

import (
	"fmt"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

const (
	chunk           = 256     // Elements in a register.
	elementsPerTask = 1 << 15 // Terms or results.
	narrow          = 8       // Fewer results than this in a row are not worth a register.
)

// nest runs a plan.Nest. A unit of its work is a chunk of results along the last outer loop or, if
// it works across a reduction, one result.
type nest struct {
	*plan.Nest
	views  []plan.View
	refs   []runner.Ref
	across bool // Whether registers hold terms of one result, rather than one term of many.

	start, term, finish []instruction
	fold                func(f frame, count int)
	product             func(f frame, length int) // If set, does the last inner loop at once.
	registers           int

	width, unitsPerRow, units, unitsPerTask int
}

// frame is what instructions work on.
type frame struct {
	call      *runner.Call
	registers []uint64
	offsets   []int // Of each view's first element.
	count     int
}

type instruction func(frame)

func (f frame) run(instructions []instruction) {
	for _, instruction := range instructions {
		instruction(f)
	}
}

// Compile returns the step that runs a nest of any types.
func Compile(planned *plan.Nest, l *runner.Linker) runner.Step {
	n := &nest{Nest: planned, views: planned.Views(), width: chunk}
	for _, view := range n.views {
		n.refs = append(n.refs, l.Ref(view.Buffer))
	}
	columns := n.Dims[n.Outer-1]
	if n.across = n.Term != nil && columns < narrow && n.Dims[len(n.Dims)-1] > columns; n.across {
		n.width = 1
	}
	n.compile()
	n.partition()
	l.NeedScratch(n.registers*chunk + 2*len(n.views))
	return n
}

func (n *nest) partition() {
	columns := n.Dims[n.Outer-1]
	n.unitsPerRow = dense.CeilDiv(columns, n.width)
	n.units = n.unitsPerRow * dense.Count(n.Dims[:n.Outer-1])
	n.unitsPerTask = dense.CeilDiv(elementsPerTask, min(columns, n.width)*dense.Count(n.Inner()))
}

// Resize implements runner.Resizable.
func (n *nest) Resize(counts []int) runner.Step {
	resized, loops := *n, *n.Nest
	loops.Dims = counts
	resized.Nest = &loops
	resized.partition()
	return &resized
}

func (n *nest) String() string { return fmt.Sprintf("portable %v%v", n.Dims[:n.Outer], n.Inner()) }

func (n *nest) Run(c *runner.Call) error {
	return c.Parallel(dense.CeilDiv(n.units, n.unitsPerTask), n)
}

func (n *nest) RunTask(c *runner.Call, thread *runner.Thread, task int) {
	scratch := thread.Scratch
	offsets := dense.View[int](dense.Bytes(scratch[n.registers*chunk:]))
	column := n.Outer - 1
	for unit := task * n.unitsPerTask; unit < min((task+1)*n.unitsPerTask, n.units); unit++ {
		first := unit % n.unitsPerRow * n.width
		f := frame{c, scratch, offsets[:len(n.views)], min(n.width, n.Dims[column]-first)}
		for i, view := range n.views {
			row := dense.Locate(unit/n.unitsPerRow, n.Dims[:column], view.Strides)
			f.offsets[i] = view.Offset + row + first*view.Strides[column]
		}
		if n.Term != nil {
			n.reduce(frame{c, scratch, offsets[len(n.views):], f.count}, f.offsets)
		}
		f.run(n.finish)
	}
}

func (n *nest) reduce(f frame, origins []int) {
	last := len(n.Dims) - 1
	length, step := n.Dims[last], 1
	if n.across {
		f.count, step = min(length, chunk), chunk
	}
	f.run(n.start)
	for position := range dense.Count(n.Dims[n.Outer:last]) {
		for i, view := range n.Operands {
			f.offsets[i] = origins[i] + dense.Locate(position, n.Dims[n.Outer:last], view.Strides[n.Outer:])
		}
		if n.product != nil {
			n.product(f, length)
			continue
		}
		for first := 0; first < length; first += step {
			if n.across {
				f.count = min(length-first, chunk)
			}
			f.run(n.term)
			for i, view := range n.Operands {
				f.offsets[i] += step * view.Strides[last]
			}
		}
	}
	if n.across {
		n.fold(f, min(length, chunk))
	}
}
