package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Move copies boxes whose places are only known at run time. From and To have strides for the loops
// over Positions and then for those over Box.
type Move struct {
	located
	Positions, Box []int
	From, To       View
	Starts         []Start
	ShiftsTo       bool // Whether the starts place the box in To, rather than in From.
	// Scatters has the boxes written in order, and those whose start is out of range dropped.
	Scatters bool
	Combine  *ir.Def // If set, one of ScatterCombiners, which takes what is there and the update.
}

// ScatterCombiners lists the ops with which a Move can combine.
var ScatterCombiners = []*ir.Def{stablehlo.Add, stablehlo.Mul, stablehlo.Max, stablehlo.Min}

// Start places a box along one axis.
type Start struct {
	Index  View // Integers, with strides for the positions.
	Limit  int  // The index is clamped to lie from 0 to this.
	Stride int
}

func (m *Move) buffers() (reads, writes []*Buffer) {
	reads = []*Buffer{m.From.Buffer}
	for _, start := range m.Starts {
		reads = append(reads, start.Index.Buffer)
	}
	return reads, []*Buffer{m.To.Buffer}
}

func (m *Move) checkBounds() {
	fixed, shifted, dims := m.To, m.From, slices.Concat(m.Positions, m.Box)
	if m.ShiftsTo {
		fixed, shifted = shifted, fixed
	}
	fixed.checkBounds(dims)
	for _, start := range m.Starts {
		start.Index.checkBounds(m.Positions)
		dims, shifted = append(dims, start.Limit+1), shifted.withStrides(shifted.Strides, []int{start.Stride})
	}
	shifted.checkBounds(dims)
}

// Span is a run of a buffer's elements that holds a tensor in row-major order.
type Span struct {
	Buffer *Buffer
	Offset int
	Type   *ir.Type
}

// whole is what steps that take whole tensors have in common.
type whole struct {
	located
	Operands, Results []Span
}

func (w *whole) buffers() (reads, writes []*Buffer) {
	return spanBuffers(w.Operands), spanBuffers(w.Results)
}

func spanBuffers(spans []Span) []*Buffer {
	buffers := make([]*Buffer, len(spans))
	for i, span := range spans {
		buffers[i] = span.Buffer
	}
	return buffers
}

func (w *whole) checkBounds() {
	for _, span := range slices.Concat(w.Operands, w.Results) {
		if count := span.Type.Count(); count > 0 {
			View{span.Buffer, span.Offset, []int{1}}.checkBounds([]int{count})
		}
	}
}

// Check fails the call unless every element of its one operand is true.
type Check struct {
	whole
	Message string
}

// Evaluate hands an op to the reference interpreter. Its operands are followed by what it captures.
type Evaluate struct {
	whole
	Op *ir.Op
}

// Region is the plan of an op's region.
type Region struct {
	*Plan
	Captures []int // Which of the step's operands follow the region's arguments.
}

// Control runs the regions of a while, an if or a case. Its operands are followed by what they capture.
type Control struct {
	whole
	Def     *ir.Def
	Regions []Region
	// A loop's body reads one of Results and Alternates and writes the other. Where the two are the same, it
	// writes only a part, so the operand must be copied there first. Condition takes the outcome of its
	// first region.
	Alternates []Span
	Condition  []Span
}

func (c *Control) buffers() (reads, writes []*Buffer) {
	return spanBuffers(c.Operands), spanBuffers(slices.Concat(c.Results, c.Alternates, c.Condition))
}
