package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// groupTerms has a product of narrow integers with constants take a lane's worth of terms at a time, and
// reports whether it can. The data of a short last group meets weights of zero.
func (s *schedule) groupTerms(byteData tensor.DType) bool {
	a, b, ok := s.Product()
	if !ok || s.Term.Type != tensor.Int32 {
		return false
	}
	data, weights, column, last := s.Operands[a], s.Operands[b], s.Outer-1, len(s.Dims)-1
	dataFits := data.Strides[column] == 0 && data.Strides[last] == 1
	weightsFit := weights.Strides[column] != 0 && weights.Strides[last] != 0
	switch kind := weights.Buffer.Type; {
	case !dataFits || !weightsFit:
		return false
	case data.Buffer.Type == byteData && kind == tensor.Int8:
		s.group = 4
	case data.Buffer.Type == tensor.Int16 && (kind == tensor.Int8 || kind == tensor.Uint8 || kind == tensor.Int16):
		s.group = 2
	default:
		return false
	}
	groups := dense.CeilDiv(s.Dims[last], s.group)
	_, high := data.Extent(s.Dims)
	_, packable := s.weights()
	readsPastEnd := high+groups*s.group-s.Dims[last] >= data.Buffer.Count
	if !packable || readsPastEnd || s.epilogueReads(a) {
		s.group = 1
		return false
	}
	grouped := *s.Nest
	grouped.Dims, grouped.Operands = append(slices.Clone(s.Dims[:last]), groups), slices.Clone(s.Operands)
	for _, factor := range []*plan.View{&grouped.Operands[a], &grouped.Operands[b]} {
		factor.Strides = append(slices.Clone(factor.Strides[:last]), s.group*factor.Strides[last])
	}
	s.Nest, s.terms, s.column, s.columns = &grouped, s.Dims[last], column, s.Dims[column]
	return true
}

// accumulateGroup takes a group of terms into a cell's sum.
func (e *evaluator) accumulateGroup(c cell) {
	a, b, _ := e.Product()
	data := e.address(a)
	data.Size = 4
	if x, y := e.loadAt(data), e.load(b, tensor.Int32).Low; e.group == 2 {
		e.b.AccumulatePairs(c.sum.Low, x, y)
	} else {
		e.b.AccumulateBytes(c.sum.Low, x, y)
	}
}
