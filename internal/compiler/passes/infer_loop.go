package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// loop finds the most exact types that a loop's values keep across iterations. It guesses the initial
// values' types and widens them until the body gives them back. Folding under a wrong guess would be
// wrong, so each guess is tried on a copy of the loop.
func (s *inference) loop(op *ir.Op) error {
	captureInvariants(op)
	stated := ir.Types(op.Regions()[1].Args())
	guess := narrowed(stated, ir.Types(op.Operands()))
	for !slices.Equal(guess, stated) {
		trial := ir.Before(op).Insert(op.Clone(ir.Mapping{}))
		s.guessing++
		err := diag.Refusal(s.iterate(trial, guess))
		s.guessing--
		wider := stated // A fault may lie in an iteration that never runs with these types.
		if err == nil {
			wider = widened(stated, guess, ir.Types(trial.Regions()[1].Returned()))
		}
		if err == nil && slices.Equal(wider, guess) {
			replaceUses(op.Results(), trial.Results())
			op.Erase()
			return s.settle(trial)
		}
		trial.Erase()
		guess = wider
	}
	if err := s.iterate(op, stated); err != nil {
		return err
	}
	return s.settle(op)
}

// iterate infers a loop's regions, given the types of the carried values.
func (s *inference) iterate(op *ir.Op, carried []*ir.Type) error {
	for _, region := range op.Regions() {
		for i, arg := range region.Args() {
			arg.SetType(carried[i])
		}
		if err := s.block(region); err != nil {
			return err
		}
	}
	return nil
}

// settle finishes a loop whose carried types hold.
func (s *inference) settle(op *ir.Op) error {
	for i, arg := range op.Regions()[1].Args() {
		if refined := ir.Refine(op.Out(i).Type(), arg.Type()); refined != nil {
			op.Out(i).SetType(refined)
		}
	}
	// Choosing a branch can show a value to be invariant, which may then be a constant.
	if captureInvariants(op) {
		return s.loop(op)
	}
	return nil
}

// narrowed returns each stated type refined by the other, if they agree.
func narrowed(stated, others []*ir.Type) []*ir.Type {
	types := slices.Clone(stated)
	for i, other := range others {
		if refined := ir.Refine(stated[i], other); refined != nil {
			types[i] = refined
		}
	}
	return types
}

func widened(stated, guess, given []*ir.Type) []*ir.Type {
	joined := slices.Clone(stated)
	for i := range joined {
		if wider := ir.Join(guess[i], given[i]); wider != nil {
			joined[i] = wider
		}
	}
	return narrowed(stated, joined)
}
