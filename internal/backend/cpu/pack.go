package cpu

import (
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// packing says which elements of a constant go into packed weights.
type packing struct {
	offset                int
	batches, batchStrides []int
	terms, termStrides    []int
	columns, columnStride int
	panel                 int
	// If a lane holds a group of terms, the last of terms counts groups, which hold lastTerms in all.
	group, lastTerms int
}

func (p packing) pack(dst, src []uint32) {
	terms, panels := dense.Count(p.terms), dense.CeilDiv(p.columns, p.panel)
	starts := make([]int, terms)
	for term := range starts {
		starts[term] = dense.Locate(term, p.terms, p.termStrides)
	}
	// A few terms at a time, so that both sides are read and written in whole cache lines.
	const block = 16
	for batch := range dense.Count(p.batches) {
		origin := p.offset + dense.Locate(batch, p.batches, p.batchStrides)
		for first := 0; first < terms; first += block {
			for panel := range panels {
				width := min(p.panel, p.columns-panel*p.panel)
				for term := first; term < min(first+block, terms); term++ {
					row := dst[((batch*panels+panel)*terms+term)*p.panel:][:width]
					dense.Gather(row, src, origin+starts[term]+panel*p.panel*p.columnStride, []int{width}, []int{p.columnStride})
				}
			}
		}
	}
}

// packGroups packs integers as bytes or as int16, with zeros to fill the last group of each run.
func (p packing) packGroups(memory []byte, weights *tensor.Tensor) {
	switch {
	case p.group == 4:
		packGroups(p, dense.View[int8](memory), dense.Numbers[int8](weights))
	case weights.DType() == tensor.Int8:
		packGroups(p, dense.View[int16](memory), dense.Values[int8](weights))
	default:
		packGroups(p, dense.View[int16](memory), dense.Numbers[int16](weights))
	}
}

func packGroups[To, From int8 | int16](p packing, dst []To, src []From) {
	last := len(p.terms) - 1
	runs, step, panels := dense.Count(p.terms[:last]), p.termStrides[last]/p.group, dense.CeilDiv(p.columns, p.panel)
	groupSize, runSize := p.panel*p.group, p.terms[last]*p.panel*p.group
	for batch := range dense.Count(p.batches) {
		origin := p.offset + dense.Locate(batch, p.batches, p.batchStrides)
		for column := range p.columns {
			for run := range runs {
				from := origin + column*p.columnStride + dense.Locate(run, p.terms[:last], p.termStrides)
				to := ((batch*panels+column/p.panel)*runs+run)*runSize + column%p.panel*p.group
				for left := p.lastTerms; left > 0; left, to = left-p.group, to+groupSize {
					for i := range min(left, p.group) {
						dst[to+i], from = To(src[from]), from+step
					}
				}
			}
		}
	}
}
