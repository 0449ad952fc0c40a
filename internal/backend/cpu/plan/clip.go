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

// part returns a nest that does count turns of one loop, from first on.
func (n *Nest) part(d, first, count int) *Nest {
	part := n.clone()
	part.Dims = slices.Clone(n.Dims)
	part.Dims[d] = count
	for i := range part.Operands {
		part.Operands[i].Offset += first * part.Operands[i].Strides[d]
	}
	for i := range part.Stores {
		part.Stores[i].Offset += first * part.Stores[i].Strides[d]
	}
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

// storesAlike reports whether all the stores go forwards through one buffer, at the same pace.
func (n *Nest) storesAlike() bool {
	first := n.Stores[0]
	return slices.Min(first.Strides) >= 0 && !slices.ContainsFunc(n.Stores, func(s Store) bool {
		return s.Buffer != first.Buffer || !slices.Equal(s.Strides, first.Strides)
	})
}

// clipped returns a part of a nest, whose stores are alike, that makes all those of them which lie in an
// interval. It returns nil if there are none.
func (n *Nest) clipped(wanted interval) *Nest {
	for d := range n.cuttable() {
		stride := n.Stores[0].Strides[d]
		if n.Dims[d] == 1 || stride == 0 {
			continue
		}
		turn := n.stored(slices.Concat(slices.Repeat([]int{1}, d+1), n.Dims[d+1:]))
		if turn.low > wanted.high {
			return nil
		}
		first, end := dense.CeilDiv(max(0, wanted.low-turn.high), stride), min(n.Dims[d], (wanted.high-turn.low)/stride+1)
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

// stored returns what alike stores reach in loops of some sizes.
func (n *Nest) stored(dims []int) interval {
	low, high := n.Stores[0].Extent(dims)
	reached := interval{low, high}
	for _, store := range n.Stores[1:] {
		shift := store.Offset - n.Stores[0].Offset
		reached = reached.union(interval{low + shift, high + shift})
	}
	return reached
}
