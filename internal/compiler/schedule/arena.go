package schedule

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// alignment is what TFLite Micro asks of a tensor.
const alignment = 16

// Arena gives each activation of a block an offset, so that no two that are alive together overlap, and
// returns the bytes that they span. It tries several orders of placing them, and keeps the tightest.
func Arena(block *ir.Block) (offsets map[*ir.Value]int64, size int64) {
	g, order := graphOf(block)
	spans := slices.DeleteFunc(g.spans(order), func(s span) bool { return g.bytes[s.tensor] == 0 })
	for _, urgency := range []func(span) int64{
		func(s span) int64 { return g.bytes[s.tensor] },
		func(s span) int64 { return g.bytes[s.tensor] * int64(s.last-s.first+1) },
		func(s span) int64 { return -int64(s.first) },
	} {
		slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(urgency(b), urgency(a)) })
		if placed, spanned := g.place(spans); offsets == nil || spanned < size {
			offsets, size = placed, spanned
		}
	}
	return offsets, size
}

// place puts each tensor in the lowest gap that holds it.
func (g *graph) place(spans []span) (offsets map[*ir.Value]int64, size int64) {
	type placed struct {
		span
		start, end int64
	}
	var taken []placed // By rising start.
	offsets = map[*ir.Value]int64{}
	for _, s := range spans {
		start, length := int64(0), (g.bytes[s.tensor]+alignment-1)/alignment*alignment
		for _, other := range taken {
			if other.start >= start+length {
				break
			}
			if other.first <= s.last && s.first <= other.last {
				start = max(start, other.end)
			}
		}
		at, _ := slices.BinarySearchFunc(taken, start, func(p placed, start int64) int {
			return cmp.Compare(p.start, start)
		})
		taken = slices.Insert(taken, at, placed{s, start, start + length})
		offsets[g.tensors[s.tensor]], size = start, max(size, start+length)
	}
	return offsets, size
}
