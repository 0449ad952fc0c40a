package runner

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// sorter runs a plan.Sort. A row is one task.
type sorter struct {
	*plan.Sort
	operands, results []span
	length            int
}

func (l *Linker) sort(planned *plan.Sort) Step {
	shape := planned.Operands[0].Type.Shape()
	s := &sorter{planned, l.spans(planned.Operands), l.spans(planned.Results), shape[len(shape)-1]}
	l.NeedScratch(s.length)
	return s
}

func (s *sorter) String() string { return fmt.Sprintf("sort %d of %d", s.Wanted, s.length) }

func (s *sorter) Run(c *Call) error { return c.Parallel(s.operands[0].typ.Count()/s.length, s) }

func (s *sorter) RunTask(c *Call, thread *Thread, row int) {
	// An entry is a key above its index, so that ties keep their order. Entries past the worst that may yet
	// be wanted are not kept.
	entries, worst := thread.Scratch[:0], uint64(math.MaxUint64)
	isFloat := s.operands[0].typ.DType() == tensor.Float32
	for i, key := range dense.View[uint32](s.operands[0].in(c))[row*s.length:][:s.length] {
		if isFloat {
			key ^= uint32(int32(key)>>31) >> 1
		}
		if key ^= 1 << 31; s.Descending {
			key = ^key
		}
		if entry := uint64(key)<<32 | uint64(i); entry <= worst {
			if entries = append(entries, entry); len(entries) == 2*s.Wanted+8 {
				sortEntries(c, entries)
				entries, worst = entries[:s.Wanted], entries[s.Wanted-1]
			}
		}
	}
	sortEntries(c, entries)
	for i, operand := range s.operands {
		size := operand.typ.DType().Size()
		from, to := operand.in(c)[row*s.length*size:], s.results[i].in(c)[row*s.length*size:]
		for place, entry := range entries[:s.Wanted] {
			copy(to[place*size:][:size], from[int(uint32(entry))*size:])
		}
	}
}

// uninterrupted is the most entries that are sorted between two checks for cancellation.
const uninterrupted = 1 << 16

// sortEntries splits distinct entries at the highest bit in which they differ, until the parts are short.
func sortEntries(c *Call, entries []uint64) {
	if len(entries) <= uninterrupted {
		slices.Sort(entries)
		return
	}
	diag.Must(0, c.Err())
	var differing uint64
	for _, entry := range entries {
		differing |= entry ^ entries[0]
	}
	bit, low := bits.Len64(differing)-1, 0
	for i, entry := range entries {
		entries[i], entries[low] = entries[low], entry
		low += int(^entry >> bit & 1)
	}
	sortEntries(c, entries[:low])
	sortEntries(c, entries[low:])
}
