package cpu

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// stream is a pointer that a kernel moves through memory. Views that differ only in their offsets
// share one. All distances are in bytes.
type stream struct {
	index    int // Among the schedule's.
	arg      int // The kernel's argument that holds it. The next holds its table, if it has one.
	ref      runner.Ref
	origin   int
	size     int // Of an element.
	format   vec.Format
	counting bool // The pointer's value is the element, and there is no memory.

	batches, inner []int
	row            int
	next           int         // See plan.Buffer.Next.
	neighbour      int         // Between most rows and the next, even if there is a table.
	span           int         // Of all that the nest reaches.
	table          *runner.Ref // If set, it has each row's offset as an int32, since they are not evenly spaced.
	rowStrides     []int       // Of the row loops, if there is a table.
	lane           int
	// If panel is not 0, columns are packed in zero-padded panels of that many, panelStride apart.
	panel, panelStride int
	// If folded is not 0, each two runs of that many columns share their bytes.
	folded    int
	inScratch bool // It has no ref, and starts at the first column of each call.
}

// access is a view as a stream and a distance from it.
type access struct {
	*stream
	offset int
}

// columnOffset returns the distance to a column from the first, or from the start of any panel.
func (s *stream) columnOffset(column int) int {
	if s.panel == 0 {
		return column * s.lane
	}
	within := column % s.panel
	if s.folded != 0 {
		within = within / (2 * s.folded) * s.folded
	}
	return column/s.panel*s.panelStride + within*s.lane
}

// packedBytes returns the size of one term, or one group of them, of some columns.
func (s *stream) packedBytes(columns int) int {
	if s.folded != 0 {
		return columns * s.lane / 2
	}
	return columns * s.lane
}

func (s *schedule) makeStreams(l *runner.Linker) {
	weights, packable := s.weights()
	packable = packable && s.readsPanels(s.Operands[weights])
	views := s.Views()
	s.streams, s.views = make([]*stream, 0, len(views)), make([]access, 0, len(views))
	for i, view := range views {
		shared := slices.IndexFunc(views[:i], func(v plan.View) bool {
			return v.Buffer == view.Buffer && slices.Equal(v.Strides, view.Strides)
		})
		var fresh *stream
		switch {
		case packable && i == weights:
			fresh = s.packed(view, s.weightLanes(), l)
		case slices.Contains(s.compact.parameters(), i):
			fresh = s.packed(view, laneForm{size: view.Buffer.Type.Size(), format: formatOf(view.Buffer.Type)}, l)
		case shared >= 0 && s.views[shared].panel == 0:
			first := s.views[shared].stream
			s.views = append(s.views, access{first, view.Offset*first.size - first.origin})
			continue
		default:
			fresh = s.inPlace(view, l)
		}
		fresh.index = len(s.streams)
		s.streams, s.views = append(s.streams, fresh), append(s.views, access{fresh, 0})
	}
	if s.compact == nil {
		return
	}
	s.compact.packed = s.views[weights]
	if s.compact.ahead {
		decoded := s.decodedStream()
		decoded.index = len(s.streams)
		s.streams, s.views[weights] = append(s.streams, decoded), access{decoded, 0}
	}
}

// numberArgs gives each stream its arguments.
func (s *schedule) numberArgs() {
	s.argCount = argStreams
	for _, st := range s.streams {
		st.arg = s.argCount
		if s.argCount++; st.table != nil {
			s.argCount++
		}
	}
}

// laneForm is what a packed matrix holds for one lane, or for a pair.
type laneForm struct {
	size   int
	format vec.Format
	folded int // See stream.
}

func (s *schedule) weightLanes() laneForm {
	if s.compact == nil {
		return laneForm{size: 4 * s.lanesPerColumn()}
	}
	form := laneForm{size: s.group * s.compact.dtype.Size(), format: formatOf(s.compact.dtype)}
	if s.group == 2 {
		form.format = vec.BytePairs
	}
	if s.compact.nibbles {
		form.folded = s.Lanes
	}
	return form
}

// readsPanels reports whether a tile reads the same columns of some weights for all its rows.
func (s *schedule) readsPanels(view plan.View) bool {
	if s.style != matrix && s.style != sliding || view.Strides[s.column] == 0 {
		return false
	}
	return !slices.ContainsFunc(s.rowLoops, func(d int) bool { return view.Strides[d] != 0 })
}

func (s *schedule) inPlace(view plan.View, l *runner.Linker) *stream {
	buffer := view.Buffer
	st := &stream{ref: l.Ref(buffer), size: buffer.Type.Size(), counting: buffer.Storage == plan.Counting}
	if st.counting {
		st.size = 1
	}
	st.format, st.next = formatOf(buffer.Type), buffer.Next*st.size
	strides := make([]int, len(view.Strides))
	for d, stride := range view.Strides {
		strides[d] = stride * st.size
	}
	st.origin, st.batches, st.inner = view.Offset*st.size, dense.Pick(strides, s.batches), strides[s.Outer:]
	if s.style == across {
		st.lane = strides[len(strides)-1]
	} else {
		st.lane = strides[s.column]
	}
	sizes, rowStrides := dense.Pick(s.Dims, s.rowLoops), dense.Pick(strides, s.rowLoops)
	if low, high := view.Extent(s.Dims); len(rowStrides) > 0 && !st.counting {
		st.neighbour, st.span = rowStrides[len(rowStrides)-1], (high-low)*st.size
	}
	if s.borders != nil && slices.ContainsFunc(rowStrides, func(stride int) bool { return stride != 0 }) {
		offsets := dense.View[int32](rowTable(sizes, rowStrides, s.rows))
		st.table = new(runner.Table(dense.Bytes(dense.Pick(offsets, s.borders.order))))
		return st
	}
	for i, stride := range rowStrides {
		uneven := i > 0 && rowStrides[i-1] != stride*sizes[i]
		if uneven || stride != 0 && s.rowsHaveGaps() {
			table := l.SharedTable(fmt.Sprint("rows", sizes, rowStrides), func() []byte {
				return rowTable(sizes, rowStrides, s.rows)
			})
			st.row, st.table, st.rowStrides = 0, &table, rowStrides
			break
		}
		st.row = stride
	}
	return st
}

// rowTable lists the offsets of the rows that some loops visit, and repeats the last to fill a length.
func rowTable(sizes, strides []int, length int) []byte {
	table := make([]int32, 0, length)
	for row := range dense.Count(sizes[:len(sizes)-1]) {
		offset := dense.Locate(row, sizes[:len(sizes)-1], strides)
		for range sizes[len(sizes)-1] {
			table = append(table, int32(offset))
			offset += strides[len(strides)-1]
		}
	}
	for len(table) < length {
		table = append(table, table[len(table)-1])
	}
	return dense.Bytes(table)
}

// packed lays weights out in the order in which the kernel reads them: by batch, by panel, by
// term, by column.
func (s *schedule) packed(view plan.View, form laneForm, l *runner.Linker) *stream {
	st := &stream{size: form.size, lane: form.size, format: form.format, folded: form.folded, panel: s.tileColumns}
	st.batches, st.inner = make([]int, len(s.batches)), make([]int, len(s.Inner()))
	if s.style == matrix {
		st.panel = s.panelVectors() * s.Lanes / s.lanesPerColumn()
	}
	// lay gives strides to those of some loops along which the weights differ.
	step := st.packedBytes(st.panel)
	lay := func(loops, strides []int) (sizes, source []int) {
		for i, d := range slices.Backward(loops) {
			if view.Strides[d] != 0 {
				sizes, source = slices.Insert(sizes, 0, s.Dims[d]), slices.Insert(source, 0, view.Strides[d])
				strides[i], step = step, step*s.Dims[d]
			}
		}
		return sizes, source
	}
	p := packing{
		offset: view.Offset, columns: s.columns, columnStride: view.Strides[s.column],
		panel: st.panel, group: s.group * s.lanesPerColumn(), lastTerms: s.terms, laneForm: form,
	}
	if s.groupsLines { // A packing has its groups last.
		p.terms, p.termStrides = lay([]int{s.Outer + 1, s.Outer}, st.inner)
		slices.Reverse(st.inner)
	} else {
		p.terms, p.termStrides = lay(dense.Iota(len(s.Dims))[s.Outer:], st.inner)
	}
	st.panelStride, step = step, step*dense.CeilDiv(s.columns, st.panel)
	p.batches, p.batchStrides = lay(s.batches, st.batches)

	layout := runner.Layout{Name: fmt.Sprint("packed", p), Size: step}
	layout.Unit, layout.Fill = p.piecewise(view.Buffer.Count, st.panelStride)
	st.ref = l.Weights(view.Buffer.Constant, layout)
	return st
}
