package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// interval is the elements of a buffer from low to high, inclusive.
type interval struct{ low, high int }

func (i interval) union(other interval) interval {
	return interval{min(i.low, other.low), max(i.high, other.high)}
}

func (i interval) count() int { return i.high + 1 - i.low }

// part returns a nest that does count iterations of one loop, from first on.
func (n *Nest) part(d, first, count int) *Nest {
	part := n.clone()
	part.Dims = slices.Clone(n.Dims)
	part.Dims[d] = count
	for i := range part.Operands {
		part.Operands[i].Offset += first * part.Operands[i].Strides[d]
	}
	part.Store.Offset += first * part.Store.Strides[d]
	return part
}

// cuttable returns how many of the first loops may be cut. The weights of a reduction are packed for
// whole runs of its last outer loop.
func (n *Nest) cuttable() int {
	if n.Term != nil {
		return n.Outer - 1
	}
	return n.Outer
}

// canRunInParts reports whether the nest stores forwards, and its parts have trip counts that are known now.
func (n *Nest) canRunInParts() bool {
	return slices.Min(n.Store.Strides) >= 0 && !slices.Contains(n.Variable, n.Outer)
}

// clipped returns a part of a nest that makes all those of its stores which lie in an interval.
// It returns nil if there are none.
func (n *Nest) clipped(wanted interval) *Nest {
	for d := range n.cuttable() {
		stride := n.Store.Strides[d]
		if n.Dims[d] == 1 || stride == 0 {
			continue
		}
		once := n.stored(slices.Concat(slices.Repeat([]int{1}, d+1), n.Dims[d+1:]))
		if once.low > wanted.high {
			return nil
		}
		first := dense.CeilDiv(max(0, wanted.low-once.high), stride)
		end := min(n.Dims[d], (wanted.high-once.low)/stride+1)
		if first >= end {
			return nil
		}
		if n = n.part(d, first, end-first); end-first > 1 {
			break
		}
	}
	if all := n.stored(n.Dims); all.low > wanted.high || all.high < wanted.low {
		return nil
	}
	return n
}

// stored returns what the store reaches in loops of some sizes.
func (n *Nest) stored(dims []int) interval {
	low, high := n.Store.Extent(dims)
	return interval{low, high}
}
