package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/ir"
)

// wholeRules give all of an op's gradients at once. The gradient of a region is another region, which
// finds on a tape the values that it needs from the first. Nothing is computed twice, so a loop may draw
// random numbers, and may iterate any number of times.
var wholeRules map[*ir.Def]func(*sweep, *ir.Op)

func init() {
	wholeRules = map[*ir.Def]func(*sweep, *ir.Op){
		tf.WhileRegion: (*sweep).loop, tf.IfRegion: (*sweep).branch, tf.CaseRegion: (*sweep).branch,
		hlo.While: inExecutor(tf.WhileRegion), hlo.If: inExecutor(tf.IfRegion), hlo.Case: inExecutor(tf.CaseRegion),
		custom: (*sweep).custom,
		training.TapePush: func(s *sweep, op *ir.Op) {
			pushed := differentiableAmong(op.Operands())
			for i, gradient := range pop(s.Builder.Builder, s.total(op.Out(0)), pushed[1:]) {
				s.add(pushed[i], gradient)
			}
		},
		training.TapePop: func(s *sweep, op *ir.Op) {
			gradients := s.totals(differentiableAmong(op.Results()))
			s.add(op.In(0), s.MakeTyped(training.TapePush, training.TapeType, nil, gradients...))
		},
	}
}

// inExecutor makes an op its tf counterpart, which can hold a tape.
func inExecutor(counterpart *ir.Def) func(*sweep, *ir.Op) {
	return func(s *sweep, op *ir.Op) {
		op.Def = counterpart
		for _, region := range op.Regions() {
			region.Last().Def = tf.Yield
		}
		wholeRules[counterpart](s, op)
	}
}

func differentiableAmong(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !differentiable(v) })
}

// pop returns the rest of a tape, and then values with the types of like.
func pop(b *ir.Builder, from *ir.Value, like []*ir.Value) []*ir.Value {
	types := append([]*ir.Type{training.TapeType}, ir.Types(like)...)
	return b.Create(ir.State{Def: training.TapePop, Operands: []*ir.Value{from}, Results: types}).Results()
}

func yield(b *ir.Builder, values ...*ir.Value) { b.Create(ir.State{Def: tf.Yield, Operands: values}) }

// reverse returns a sweep that has built, in backward, the gradients of a region's values from those of its
// results, which are nil where they are zero.
func (s *sweep) reverse(forward, backward *ir.Block, seeds []*ir.Value) *sweep {
	inner := newSweep(s.Within(backward), s.varies)
	for i, seed := range seeds {
		inner.add(forward.Returned()[i], seed)
	}
	inner.run(forward.Last().Prev())
	inner.Loc = s.Loc
	return inner
}

// record has a region push what its finished gradient reads of it on a tape, and yield that. The gradient
// pops those values from a tape of its own, whose rest is returned.
func record(forward *ir.Block, onto *ir.Value, backward *ir.Block, from *ir.Value) (rest *ir.Value) {
	b := ir.Before(backward.First())
	var saved, read, copies []*ir.Value
	for _, v := range backward.Captures() {
		if v.Block() == forward && v.Constant() != nil {
			read, copies = append(read, v), append(copies, b.Insert(v.Producer().Clone(ir.Mapping{})).Out(0))
		} else if v.Block() == forward {
			saved = append(saved, v)
		}
	}
	popped := pop(b, from, saved)
	copies = append(copies, popped[1:]...)
	for i, v := range append(read, saved...) {
		for _, use := range slices.Clone(v.Uses()) {
			if backward.Encloses(use.Op.Block()) {
				use.Op.SetIn(use.Index, copies[i])
			}
		}
	}
	end := forward.Last()
	entry := append([]*ir.Value{onto}, saved...)
	pushed := ir.Before(end).MakeTyped(training.TapePush, training.TapeType, nil, entry...)
	end.SetOperands(append(end.Operands(), pushed))
	return popped[0]
}

func (s *sweep) branch(op *ir.Op) {
	outer, seeds := s.varying(op.Captures()), make([]*ir.Value, len(op.Results()))
	for i, result := range op.Results() {
		seeds[i] = s.gradients[result]
	}
	empty := ir.Before(op).MakeTyped(training.TapeEmpty, training.TapeType, nil)
	recorded := op.AddResult(training.TapeType)
	var regions []*ir.Block
	for _, forward := range op.Regions() {
		backward := ir.NewBlock()
		inner := s.reverse(forward, backward, seeds)
		yield(inner.Builder.Builder, inner.totals(outer)...)
		record(forward, empty, backward, recorded)
		regions = append(regions, backward)
	}
	backward := s.Create(ir.State{Def: op.Def, Operands: op.Operands(), Results: ir.Types(outer), Regions: regions})
	for i, gradient := range backward.Results() {
		s.add(outer[i], gradient)
	}
}

// needed returns the positions of the carried values whose gradients may not be zero.
func (s *sweep) needed(loop *ir.Op) (positions []int) {
	body, reached := loop.Regions()[1], map[*ir.Value]bool{}
	for count := -1; count < len(positions); {
		count, positions = len(positions), nil
		for i, arg := range body.Args() {
			if s.varies[arg] && (reached[arg] || s.gradients[loop.Out(i)] != nil) {
				positions, reached[body.Returned()[i]] = append(positions, i), true
			}
		}
		for op := body.Last(); op != nil; op = op.Prev() {
			if slices.ContainsFunc(op.Results(), func(v *ir.Value) bool { return reached[v] && s.varies[v] }) {
				for _, v := range op.Reads() {
					reached[v] = true
				}
			}
		}
	}
	return positions
}

// loop iterates backwards until its tape is empty. It carries the gradients of the carried values, and the
// sums so far for the values that the body reads from outside.
func (s *sweep) loop(op *ir.Op) {
	body, positions := op.Regions()[1], s.needed(op)
	outer, carried := s.varying(body.Captures()), dense.Pick(body.Args(), positions)
	initial := s.totals(slices.Concat(dense.Pick(op.Results(), positions), outer))
	types := append(ir.Types(slices.Concat(carried, outer)), training.TapeType)
	test, backward := ir.NewBlock(types...), ir.NewBlock(types...)
	hasEntry := s.Within(test).MakeTyped(training.TapeHolds, ir.Tensor(ir.I1), nil, test.Args()[len(initial)])
	yield(s.Within(test), hasEntry)

	seeds := make([]*ir.Value, len(body.Args()))
	for i, position := range positions {
		seeds[position] = backward.Args()[i]
	}
	inner := s.reverse(body, backward, seeds)
	for i, v := range outer {
		inner.add(v, backward.Args()[len(carried)+i])
	}
	yield(inner.Builder.Builder, inner.totals(slices.Concat(carried, outer))...)

	op.SetOperands(append(op.Operands(), ir.Before(op).MakeTyped(training.TapeEmpty, training.TapeType, nil)))
	op.Regions()[0].AddArg(training.TapeType)
	rest := record(body, body.AddArg(training.TapeType), backward, backward.Args()[len(initial)])
	backward.Last().SetOperands(append(backward.Returned(), rest))

	operands := append(initial, op.AddResult(training.TapeType))
	regions := []*ir.Block{test, backward}
	results := s.Create(ir.State{Def: tf.WhileRegion, Operands: operands, Results: types, Regions: regions}).Results()
	for i, v := range outer {
		s.gradients[v] = results[len(carried)+i]
	}
	for i, position := range positions {
		s.add(op.In(position), results[i])
	}
}
