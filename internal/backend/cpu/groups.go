package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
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
	_, packable := s.constantFactor()
	areBytes := data.Buffer.Type == byteData && weights.Buffer.Type == tensor.Int8
	var group int
	switch kind := weights.Buffer.Type; {
	case !packable || s.epilogueReads(a):
		return false
	case areBytes && s.IsDepthwise(data, weights):
		s.groupsLines = true
		s.groupLoop(s.Outer, 4)
		return true
	case !dataFits || !weightsFit:
		return false
	case areBytes:
		group = 4
	case data.Buffer.Type == tensor.Int16 && (kind == tensor.Int8 || kind == tensor.Uint8 || kind == tensor.Int16):
		group = 2
	default:
		return false
	}
	_, high := data.Extent(s.Dims)
	if unused := dense.CeilDiv(s.Dims[last], group)*group - s.Dims[last]; high+unused >= data.Buffer.Count {
		return false
	}
	s.groupLoop(last, group)
	return true
}

// groupLoop has a loop count groups of its terms.
func (s *schedule) groupLoop(loop, group int) {
	s.group, s.terms, s.column, s.columns = group, s.Dims[loop], s.Outer-1, s.Dims[s.Outer-1]
	s.takeTogether(loop, group)
}

// takeTogether has each iteration of one of a product's inner loops stand for several.
func (s *schedule) takeTogether(loop, group int) {
	a, b, _ := s.Product()
	grouped := *s.Nest
	grouped.Dims, grouped.Operands = slices.Clone(s.Dims), slices.Clone(s.Operands)
	grouped.Dims[loop] = dense.CeilDiv(s.Dims[loop], group)
	for _, factor := range []*plan.View{&grouped.Operands[a], &grouped.Operands[b]} {
		factor.Strides = slices.Clone(factor.Strides)
		factor.Strides[loop] *= group
	}
	s.Nest = &grouped
}

// accumulateGroup takes a group of terms into a cell's sum.
func (e *evaluator) accumulateGroup(c cell) {
	a, b, _ := e.Product()
	if x, y := e.loadGroup(a), e.load(b, tensor.Int32).Low; e.group == 2 {
		e.b.AccumulatePairs(c.sum.Low, x, y)
	} else {
		e.b.AccumulateBytes(c.sum.Low, x, y)
	}
}

func (e *evaluator) loadGroup(operand int) vec.V {
	data := e.address(operand)
	if !e.groupsLines {
		data.Size = 4
		return e.loadAt(data)
	}
	// All of a tile's columns are loaded at once.
	data.offset, data.Lanes = data.offset-e.cell.column, 0
	lines := min(e.group, e.terms-e.group*e.tap[0])
	data.as = int32(lines)
	v := e.find(data)
	if v.Low == 0 {
		groups := e.b.LoadGroups(data.base, data.offset, e.width, lines, e.views[operand].inner[0]/e.group)
		v = value{Low: groups[0], High: groups[1]}
		e.loaded = append(e.loaded, loaded{data, v})
	}
	if e.cell.column > 0 {
		return v.High
	}
	return v.Low
}
