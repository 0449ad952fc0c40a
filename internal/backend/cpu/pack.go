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
	for batch := range dense.Count(p.batches) {
		origin := p.offset + dense.Locate(batch, p.batches, p.batchStrides)
		// A few terms at a time, so that both sides are read and written in whole cache lines.
		const block = 64
		for first := 0; first < terms; first += block {
			for panel := range panels {
				p.packBlock(dst[((batch*panels+panel)*terms+first)*p.panel:], src, origin+panel*p.panel*p.columnStride,
					starts[first:min(first+block, terms)], min(p.panel, p.columns-panel*p.panel))
			}
		}
	}
}

func (p packing) packBlock(dst, src []uint32, origin int, starts []int, width int) {
	if p.columnStride == 1 {
		for term, start := range starts {
			copy(dst[term*p.panel:][:width], src[origin+start:])
		}
		return
	}
	step, column := p.columnStride, 0
	for ; column+4 <= width; column, origin = column+4, origin+4*step {
		for term, start := range starts {
			at := origin + start
			*(*[4]uint32)(dst[term*p.panel+column:]) = [4]uint32{src[at], src[at+step], src[at+2*step], src[at+3*step]}
		}
	}
	for ; column < width; column, origin = column+1, origin+step {
		for term, start := range starts {
			dst[term*p.panel+column] = src[origin+start]
		}
	}
}

// packGroups packs integers as bytes or as int16, with zeros to fill the last group of each run.
func (p packing) packGroups(block []byte, weights *tensor.Tensor) {
	switch {
	case p.group == 4:
		packGroups(p, dense.View[int8](block), dense.Numbers[int8](weights))
	case weights.DType() == tensor.Int8:
		packGroups(p, dense.View[int16](block), dense.Values[int8](weights))
	default:
		packGroups(p, dense.View[int16](block), dense.Numbers[int16](weights))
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
				left := p.lastTerms
				for ; left >= p.group; left, to, from = left-p.group, to+groupSize, from+p.group*step {
					dst[to], dst[to+1] = To(src[from]), To(src[from+step])
					if p.group == 4 {
						dst[to+2], dst[to+3] = To(src[from+2*step]), To(src[from+3*step])
					}
				}
				for i := range left {
					dst[to+i] = To(src[from+i*step])
				}
			}
		}
	}
}
