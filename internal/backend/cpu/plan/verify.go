package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// maxCount keeps the arithmetic on a plan's sizes far from overflow.
const maxCount int64 = 1 << 46

// Verify finishes a plan that was read. It throws unless the plan touches only its own memory, and inputs and
// outputs of these types.
func (p *Plan) Verify(inputs, outputs []*ir.Type) {
	p.verify(dense.Map(inputs, sizeOf), dense.Map(outputs, sizeOf))
}

func sizeOf(typ *ir.Type) int { return typ.Count() * typ.DType().Size() }

func spanSizes(spans ...[]Span) []int {
	return dense.Map(slices.Concat(spans...), func(span Span) int { return sizeOf(span.Type) })
}

func require(ok bool) {
	if !ok {
		diag.Throw(diag.Faultf("a plan is not sound"))
	}
}

func (p *Plan) verify(inputs, outputs []int) {
	for _, step := range p.Steps {
		reads, writes := step.buffers()
		for _, b := range slices.Concat(reads, writes) {
			b.verify(inputs, outputs)
		}
		for _, b := range writes {
			require(b.Storage == Arena || b.Storage == Output)
		}
		switch step := step.(type) {
		case *Nest:
			step.verify()
		case *Move:
			require(step.From.Buffer.Type == step.To.Buffer.Type)
			require(step.Combine == nil || slices.Contains(ScatterCombiners, step.Combine))
		case *Strips:
			step.verify()
		case *Attention:
			step.verify()
		case *Control:
			step.verify()
		}
		step.checkBounds()
	}
	p.ArenaSize = placeBuffers(p.Steps)
}

func (b *Buffer) verify(inputs, outputs []int) {
	require(b.Count >= 0 && int64(b.Count) <= maxCount && b.Type.Size() > 0 && b.Storage <= Counting)
	if e := b.Encoded; e != nil {
		require(b.Storage == Constant && e.Stored != nil && len(e.Sizes) == len(e.Strides))
		for _, part := range []*Buffer{e.Stored, e.Zeros, e.Scales} {
			require(part == nil || part.Storage == Constant && (part.Type == tensor.Float32 || isSmallType(part.Type)))
		}
	}
	switch b.Storage {
	case Input:
		require(b.Place >= 0 && b.Place < len(inputs) && b.Size() <= inputs[b.Place])
	case Output:
		require(b.Place >= 0 && b.Place < len(outputs) && b.Size() <= outputs[b.Place])
	}
}

func (n *Nest) verify() {
	require(n.Outer >= 1 && n.Outer <= len(n.Dims) && (n.Term != nil) == (n.Outer < len(n.Dims)))
	for _, view := range n.Views() {
		require(len(view.Strides) == len(n.Dims))
	}
	for _, e := range n.Exprs() {
		require(e.Kind != Load || e.Operand >= 0 && e.Operand < len(n.Operands))
	}
}

func (s *Strips) verify() {
	for _, outside := range s.Outside {
		require(inMemoryOfCall(outside))
	}
	sizes := dense.Map(s.Outside, (*Buffer).Size)
	for _, shape := range s.Shapes {
		shape.inputs = make([]*Buffer, len(s.Outside))
		for _, step := range shape.Steps {
			n, isNest := step.(*Nest)
			require(isNest)
			n.verify()
			for _, view := range n.Views() {
				s.verifyWindow(shape, view.Buffer, sizes)
			}
			written := n.Store.Buffer
			require(written.Storage == Arena || written.Storage == Input && written.Place < s.Written)
			n.checkBounds()
		}
		shape.ArenaSize = placeBuffers(shape.Steps)
	}
}

// verifyWindow notes the buffer if it is an input of the shape, which checkBounds then holds against each strip.
func (s *Strips) verifyWindow(shape *Plan, b *Buffer, sizes []int) {
	b.verify(sizes, nil)
	if b.Storage == Input {
		require(b.Type == s.Outside[b.Place].Type && (shape.inputs[b.Place] == nil || shape.inputs[b.Place] == b))
		shape.inputs[b.Place] = b
	}
}

func (s *Control) verify() {
	for _, span := range slices.Concat(s.Operands, s.Results, s.Alternates, s.Condition) {
		require(span.Type.DType() == span.Buffer.Type)
	}
	var carried []Span
	if s.Def == stablehlo.While {
		carried = s.Operands[:len(s.Results)]
		require(slices.Equal(spanSizes(carried), spanSizes(s.Results)))
		require(slices.Equal(spanSizes(carried), spanSizes(s.Alternates)))
	}
	for i, region := range s.Regions {
		results := s.Results
		if s.Def == stablehlo.While && i == 0 {
			results = s.Condition
		}
		region.verify(spanSizes(carried, dense.Pick(s.Operands, region.Captures)), spanSizes(results))
	}
}
