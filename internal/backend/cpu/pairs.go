package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// A matrix of 24 columns would leave a quarter of its lanes idle, and one of 16 needs a load for each multiplication. So a
// narrow matrix gives each column two lanes, which take its terms by turns, and adds them at the end.

// pairTerms has a product do so, if that pays.
func (s *schedule) pairTerms() {
	if !s.Masked || s.style != matrix || !s.HasPairs(s.Lanes) && !s.shouldPackPairs() {
		return
	}
	last := len(s.Dims) - 1
	if s.group == 1 {
		s.terms = s.Dims[last]
	}
	s.takeTogether(last, 2)
	s.paired, s.biased, s.bias = true, nil, nil
}

func (s *schedule) shouldPackPairs() bool {
	const fewestTerms = 16
	b, packable := s.weights()
	if !packable || !s.readsPanels(s.Operands[b]) || s.compact != nil || s.group == 2 {
		return false
	}
	a, _, _ := s.Product()
	last, vectors := len(s.Dims)-1, dense.CeilDiv(2*s.columns, s.Lanes)
	isNarrow := plan.PairsPay(s.columns, s.Lanes) && !s.varies(s.column)
	areAdjacent := s.Operands[a].Strides[last] == s.group && s.Operands[b].Strides[last] != 0
	hasPairs := areAdjacent && s.Dims[last]%2 == 0 && !s.varies(last)
	return isNarrow && hasPairs && dense.Count(s.Inner()) >= fewestTerms*(vectors+1)/2
}

// lanesPerColumn returns how many lanes share a column's terms.
func (s *schedule) lanesPerColumn() int {
	if s.paired {
		return 2
	}
	return 1
}

// reducePairs is reduce for paired terms.
func (g *generator) reducePairs(at position, rows int, cells []cell) {
	var halves []cell
	for _, c := range cells {
		for first := 0; first < c.lanes; first += g.Lanes / 2 {
			halves = append(halves, cell{row: c.row, column: c.column + first, lanes: g.Lanes})
		}
	}
	g.reduce(at, rows, halves)
	add := func(x, y vec.V) vec.V { return g.combine(value{Low: x}, value{Low: y}).Low }
	for i, c := range cells {
		count := dense.CeilDiv(2*c.lanes, g.Lanes)
		cells[i].sum.Low = g.b.SumPairs(halves[0].sum.Low, halves[count-1].sum.Low, add)
		halves = halves[count:]
	}
}

func (e *evaluator) accumulatePair(c cell) {
	a, b, _ := e.Product()
	data, weights := e.address(a), e.address(b)
	data.Size, weights.Access = 8, e.wholeVector()
	if x, y := e.loadAt(data), e.loadAt(weights); e.group == 1 {
		e.b.Accumulate(c.sum.Low, x, y)
	} else {
		e.b.AccumulateBytes(c.sum.Low, x, y)
	}
}
