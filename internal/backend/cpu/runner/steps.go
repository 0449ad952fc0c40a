package runner

import (
	"bytes"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// span is a whole tensor within a buffer.
type span struct {
	Ref
	start, end int // In bytes.
	typ        *ir.Type
}

func (l *Linker) spans(planned []plan.Span) []span {
	spans := make([]span, len(planned))
	for i, s := range planned {
		size := s.Buffer.Type.Size()
		spans[i] = span{l.Ref(s.Buffer), s.Offset * size, (s.Offset + s.Type.Count()) * size, s.Type}
	}
	return spans
}

func (s span) in(c *Call) []byte { return c.Bytes(s.Ref)[s.start:s.end] }

type check struct {
	condition span
	message   string
}

func (s *check) String() string { return "check" }

func (s *check) Run(c *Call) error {
	if bytes.IndexByte(s.condition.in(c), 0) >= 0 {
		return diag.Errorf("%s", s.message)
	}
	return nil
}

type evaluate struct {
	op                *ir.Op
	operands, results []span
}

func (l *Linker) evaluate(planned *plan.Evaluate) Step {
	return &evaluate{planned.Op, l.spans(planned.Operands), l.spans(planned.Results)}
}

func (s *evaluate) String() string { return "reference " + s.op.Def.ShortName() }

func (s *evaluate) Run(c *Call) error {
	operands := make([]*tensor.Tensor, len(s.operands))
	for i, operand := range s.operands {
		operands[i] = diag.Must(tensor.FromBytes(operand.typ.DType(), operand.in(c), operand.typ.Shape()...))
	}
	results, err := reference.Evaluate(c.ctx, s.op, operands)
	for i, result := range results {
		copy(s.results[i].in(c), result.Bytes())
	}
	return err
}

type region struct {
	*program
	captures []span
}

func (r region) run(outer *Call, args, results []span) error {
	c := r.begin(outer.ctx, outer.profile)
	for _, inputs := range [...][]span{args, r.captures} {
		for _, input := range inputs {
			c.inputs = append(c.inputs, input.in(outer))
		}
	}
	for _, result := range results {
		c.outputs = append(c.outputs, result.in(outer))
	}
	return r.finish(c, r.steps)
}

type control struct {
	def                                      *ir.Def
	regions                                  []region
	operands, results, alternates, condition []span
	inPlace                                  []int // The carried values whose alternate is their result.
}

func (l *Linker) control(planned *plan.Control) Step {
	s := &control{
		def: planned.Def, operands: l.spans(planned.Operands), results: l.spans(planned.Results),
		alternates: l.spans(planned.Alternates), condition: l.spans(planned.Condition),
	}
	for i, alternate := range planned.Alternates {
		if alternate == planned.Results[i] {
			s.inPlace = append(s.inPlace, i)
		}
	}
	for _, r := range planned.Regions {
		s.regions = append(s.regions, region{l.link(r.Plan), dense.Pick(s.operands, r.Captures)})
	}
	return s
}

func (s *control) String() string { return s.def.ShortName() }

func (s *control) Run(c *Call) error {
	branch := len(s.regions) - 1
	switch s.def {
	case stablehlo.While:
		return s.loop(c)
	case stablehlo.If:
		branch -= int(s.operands[0].in(c)[0])
	default:
		if index := int(dense.View[int32](s.operands[0].in(c))[0]); index >= 0 {
			branch = min(branch, index)
		}
	}
	return s.regions[branch].run(c, nil, s.results)
}

func (s *control) loop(c *Call) error {
	carried, sides := s.operands[:len(s.results)], [...][]span{s.results, s.alternates}
	for _, i := range s.inPlace {
		copy(s.results[i].in(c), carried[i].in(c))
	}
	patience := limit.PatienceOf(c.ctx)
	for iteration := 0; ; iteration++ {
		if err := patience.Iterate(); err != nil {
			return err
		}
		if err := s.regions[0].run(c, carried, s.condition); err != nil {
			return err
		}
		if s.condition[0].in(c)[0] == 0 {
			for i := 0; iteration%2 == 0 && i < len(carried); i++ {
				copy(s.results[i].in(c), carried[i].in(c))
			}
			return nil
		}
		if err := s.regions[1].run(c, carried, sides[iteration%2]); err != nil {
			return err
		}
		carried = sides[iteration%2]
	}
}
