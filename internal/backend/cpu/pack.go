package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// packing describes which elements of a constant go into packed weights.
type packing struct {
	offset                int
	batches, batchStrides []int
	terms, termStrides    []int
	columns, columnStride int
	panel                 int
	// If a lane holds a group of terms, the last of terms counts groups, which hold lastTerms in all.
	group, lastTerms int
	laneForm
}

// fill packs a constant into zeroed memory.
func (p packing) fill(dst []byte, contents *tensor.Tensor) {
	if p.folded != 0 {
		unfolded, run := make([]byte, 2*len(dst)), p.folded*p.size
		p.folded = 0
		p.fill(unfolded, contents)
		plan.FoldNibbles(dst, unfolded, run)
		return
	}
	switch src := contents.Bytes(); {
	case p.size == 4 && p.group > 1:
		p.packGroups(dense.View[uint32](dst), contents)
	case p.size == 4:
		p.pack(dense.View[uint32](dst), dense.View[uint32](src))
	case p.size == p.group:
		packElements(p, dst, src)
	case p.size == 4*p.group:
		packElements(p, dense.View[uint32](dst), dense.View[uint32](src))
	default:
		packElements(p, dense.View[uint16](dst), dense.View[uint16](src))
	}
}

// packElements lays out elements as they are, where a column's in one step are not just four bytes.
func packElements[T uint8 | uint16 | uint32](p packing, dst, src []T) {
	runs, groups, step := p.runs()
	length := groups
	if p.group > 1 {
		length, step = p.lastTerms, step/p.group
	}
	// A few lines of the panel at a time stay in the nearest cache.
	const together = 128
	line := p.panel * p.group
	eachPanel(p, dst, p.group, func(dst []T, origin, width int) {
		for i, start := range runs {
			for first := 0; first < length; first += together {
				lines := dst[(i*groups+first/p.group)*line:]
				for column := range width {
					from, count := origin+start+column*p.columnStride+first*step, min(together, length-first)
					for member := range p.group {
						members := dense.CeilDiv(count-member, p.group)
						spread(lines[column*p.group+member:], line, src, from+member*step, p.group*step, members)
					}
				}
			}
		}
	})
}

func spread[T any](dst []T, dstStep int, src []T, from, srcStep, count int) {
	for to := 0; count > 0; to, from, count = to+dstStep, from+srcStep, count-1 {
		dst[to] = src[from]
	}
}

// piecewise returns how to pack a constant of count elements from pieces that start at multiples of a unit. Plain
// matrices need little of the source at a time, and other weights need all of it.
func (p packing) piecewise(count, panelBytes int) (unit int, fill func(dst []byte, first int, piece *tensor.Tensor)) {
	runs, terms, termStride := p.runs()
	isWhole := p.offset == 0 && len(p.batches) == 0
	byColumns := p.columns*p.columnStride == count
	hasPlainRows := len(runs) == 1 && p.columnStride == 1 && termStride == p.columns
	byTerms := p.size == 4 && p.group == 1 && hasPlainRows && terms*p.columns == count
	switch {
	case isWhole && byColumns:
		unit = p.panel * p.columnStride
		return unit, func(dst []byte, first int, piece *tensor.Tensor) {
			part := p
			part.columns = piece.Len() / p.columnStride
			part.fill(dst[first/unit*panelBytes:][:dense.CeilDiv(part.columns, p.panel)*panelBytes], piece)
		}
	case isWhole && byTerms:
		return p.columns, func(dst []byte, first int, piece *tensor.Tensor) {
			p.packTerms(dense.View[uint32](dst)[first/p.columns*p.panel:], dense.View[uint32](piece.Bytes()))
		}
	}
	return count, func(dst []byte, _ int, all *tensor.Tensor) { p.fill(dst, all) }
}

// packTerms copies whole rows of floats. dst starts at the first one's place in the first panel.
func (p packing) packTerms(dst, rows []uint32) {
	for column := 0; column < p.columns; column += p.panel {
		panel, width := dst[column*dense.Count(p.terms):], min(p.panel, p.columns-column)
		for term := range len(rows) / p.columns {
			copy(panel[term*p.panel:][:width], rows[term*p.columns+column:])
		}
	}
}

// pack lays out floats.
func (p packing) pack(dst, src []uint32) {
	runs, length, step := p.runs()
	eachPanel(p, dst, 1, func(dst []uint32, origin, width int) {
		for i, start := range runs {
			to, from := dst[i*length*p.panel:], origin+start
			if step == 1 && p.columnStride > 0 {
				dense.TransposeWords(to, p.panel, src[from:], p.columnStride, width, length)
				continue
			}
			for term := range length {
				dense.Gather(to[term*p.panel:][:width], src, from+term*step, []int{width}, []int{p.columnStride})
			}
		}
	})
}

// runs returns where the runs of evenly spaced terms start, how many terms each has, and their spacing.
func (p packing) runs() (starts []int, length, step int) {
	outer, length, step := len(p.terms), 1, 1
	for ; outer > 0 && (outer == len(p.terms) || p.group == 1 && p.termStrides[outer-1] == length*step); outer-- {
		if outer == len(p.terms) {
			step = p.termStrides[outer-1]
		}
		length *= p.terms[outer-1]
	}
	for run := range dense.Count(p.terms[:outer]) {
		starts = append(starts, dense.Locate(run, p.terms[:outer], p.termStrides))
	}
	return starts, length, step
}

// eachPanel hands fill the memory of each panel, with its first element in the source and its columns.
func eachPanel[T any](p packing, dst []T, perLane int, fill func(dst []T, origin, width int)) {
	size := dense.Count(p.terms) * p.panel * perLane
	for batch := range dense.Count(p.batches) {
		origin := p.offset + dense.Locate(batch, p.batches, p.batchStrides)
		for first := 0; first < p.columns; first, dst = first+p.panel, dst[size:] {
			fill(dst[:size], origin+first*p.columnStride, min(p.panel, p.columns-first))
		}
	}
}

// packGroups packs integers as bytes or as int16, with zeros to fill the last group of each run.
func (p packing) packGroups(dst []uint32, weights *tensor.Tensor) {
	switch {
	case p.group == 4: // Only weights of int8 are grouped in fours.
		packGroups[int8](p, dst, dense.Values[int8](weights))
	case weights.DType() == tensor.Int8:
		packGroups[int16](p, dst, dense.Values[int8](weights))
	default:
		packGroups[int16](p, dst, dense.Numbers[int16](weights))
	}
}

// packGroups makes a row of groups for each column of a panel, and transposes those.
func packGroups[To, From int8 | int16](p packing, dst []uint32, src []From) {
	runs, groups, step := p.runs()
	step /= p.group
	words := make([]uint32, p.panel*groups)
	rows := dense.View[To](dense.Bytes(words))
	eachPanel(p, dst, 1, func(dst []uint32, origin, width int) {
		for i, start := range runs {
			for column := range width {
				widen(rows[column*groups*p.group:][:p.lastTerms], src, origin+start+column*p.columnStride, step)
			}
			dense.TransposeWords(dst[i*groups*p.panel:], p.panel, words, groups, width, groups)
		}
	})
}

func widen[To, From int8 | int16](dst []To, src []From, from, step int) {
	if same, ok := any(dst).([]From); ok && step == 1 {
		copy(same, src[from:][:len(dst)])
		return
	}
	for ; step == 1 && len(dst) >= 4; dst, from = dst[4:], from+4 {
		four := (*[4]From)(src[from:])
		dst[0], dst[1], dst[2], dst[3] = To(four[0]), To(four[1]), To(four[2]), To(four[3])
	}
	for i := range dst {
		dst[i] = To(src[from+i*step])
	}
}
