// Package tfliteops turns tf ops into TFLite's builtins, and lifts those back.
//
// One table, [mappings], maps ops to their counterparts, and serves both directions. An op that no mapping takes,
// within the limits of its stock kernel, is lowered to other tf ops: by one of its [alternatives], in a wider
// element type, at a lower rank, or by its general decomposition. Shapes may be partly known throughout.
package tfliteops

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Legalize stays within tf, so that the rewrites can work on what it makes.
var Legalize = &ir.Pass{
	Name: "legalize-for-tflite",
	Doc:  "Lowers the tf ops that TFLite lacks to tf ops that it has.",
	Patterns: append(slices.Clone(passes.FoldConstants.Patterns), ir.Pattern{
		Name: "legalize",
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			chosen, err := selected(op)
			if chosen.discard(); err == nil {
				return false
			}
			other, _ := lowered(op, err)
			return other.adopt(r, op)
		},
	}),
}

// Select refuses, all at once, the ops that it cannot turn into builtins.
var Select = &ir.Pass{
	Name: "select-tflite", Aliases: []string{"tfl-legalize-tf"},
	Doc: "Turns tf ops into TFLite's builtins.",
	Run: func(env *ir.Env, m ir.Module) error {
		gatherInitializers(m)
		suitLoopsToKernel(m)
		clampCacheStarts(m)
		selecting := []ir.Pattern{{Name: "select", Rewrite: selectOp}}
		patterns := slices.Concat(passes.FoldConstants.Patterns, controlFlow, samePadding, selecting)
		if err := env.Rewrite(m.Op, patterns...); err != nil {
			return err
		}
		return refusals(m)
	},
}

func isTF(op *ir.Op) bool { return op.Def.Dialect() == tf.Const.Dialect() }

func selectOp(r *ir.Rewriter, op *ir.Op) bool {
	chosen, err := selected(op)
	if err != nil {
		chosen, _ = lowered(op, err)
	}
	return chosen.adopt(r, op)
}

// recipe adds the ops that do what op does, and returns its results. It throws, with the reason, if it
// does not apply.
type recipe func(b builder, op *ir.Op) []*ir.Value

// draft holds what a recipe built, apart from the program until it is known to fit.
type draft struct {
	block   *ir.Block
	results []*ir.Value
}

func (build recipe) draft(op *ir.Op) (*draft, error) {
	d := &draft{block: ir.NewBlock()}
	var err error
	func() {
		defer diag.Catch(&err)
		d.results = build(newBuilder(ir.AtEnd(d.block, op.Loc)), op)
	}()
	for added := range d.block.Ops() {
		if builtin := tfl.BuiltinOf(added); builtin != nil && err == nil {
			if _, err = builtin.Version(added); err == nil {
				err = tfl.CheckDelegateRank(added)
			}
		}
	}
	if err != nil {
		d.discard()
		return nil, diag.Refusal(err)
	}
	return d, nil
}

func (d *draft) discard() {
	for d != nil && d.block.Last() != nil {
		d.block.Last().Erase()
	}
}

// adopt puts the draft, if there is one, in op's place.
func (d *draft) adopt(r *ir.Rewriter, op *ir.Op) bool {
	if d == nil {
		return false
	}
	for i, result := range d.results {
		// What was known of the result still holds, though the new ops' rules may not show it.
		if result != nil && result.Block() == d.block {
			result.SetType(cmp.Or(ir.Refine(result.Type(), op.Out(i).Type()), result.Type()))
		}
	}
	for added := range d.block.Ops() {
		r.Insert(added)
	}
	return r.Replace(op, d.results...)
}

// drafting returns the pattern that replaces an op by what a recipe builds, if that applies.
func drafting(name string, build recipe, on ...*ir.Def) ir.Pattern {
	return ir.Pattern{Name: name, On: on, Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		d, _ := build.draft(op)
		return d.adopt(r, op)
	}}
}

var errNoBuiltin = errors.New("TFLite has no builtin for it")

// selected returns the builtins that a mapping makes of op, or why none does. It returns neither for an op
// that is not its business.
func selected(op *ir.Op) (*draft, error) {
	if !isTF(op) || op.Is(tf.WhileRegion, tf.IfRegion, tf.CaseRegion, tf.Yield) {
		return nil, nil
	}
	reason := errNoBuiltin
	for _, mapping := range mappingsOfTF[op.Def] {
		d, err := mapping.choice().draft(op)
		if err == nil {
			return d, nil
		}
		reason = err
	}
	return nil, reason
}

// lowered returns other tf ops that do what op does, given why it was not selected. If there are none,
// it returns the most telling reason.
func lowered(op *ir.Op, reason error) (*draft, error) {
	ways := slices.Clone(alternatives[op.Def])
	limit, limited := errors.AsType[*tfl.Limit](reason)
	switch half := halfIn(op); {
	case half != nil: // First, so that an op which becomes several is rounded only once.
		ways = slices.Insert(ways, 0, widened(half))
	case limited && limit.Elem != nil:
		ways = append(ways, widened(limit.Elem))
	case limited:
		ways = append(ways, lowerRank)
	}
	for _, way := range append(ways, decomposed) {
		d, err := way.draft(op)
		if err == nil {
			return d, nil
		}
		if errors.Is(reason, errNoBuiltin) && !errors.Is(err, errNotApplicable) {
			reason = err
		}
	}
	return nil, reason
}

// errNotApplicable is thrown by a recipe that does not apply, and has nothing to tell the user.
var errNotApplicable = errors.New("TFLite has no builtin for this form of it")

func only(applies bool) {
	if !applies {
		diag.Throw(errNotApplicable)
	}
}
