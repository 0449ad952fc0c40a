// Package autodiff adds gradients to a function, in reverse mode.
//
// The rules are on StableHLO's ops. A tf op that a gradient reaches is lowered on the way, unless it has a
// rule of its own: one whose gradient is not that of its arithmetic, or loses accuracy there. Ops that no
// gradient reaches stay as they are. What is added can be differentiated again.
//
// Within the package a complex gradient is the transpose of the derivative, with no conjugate.
package autodiff

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Differentiate gives a function one more result for each argument that wrt lists: the gradient of the sum
// of its first result. The function has no calls, its shapes are inferred, and HoldBarriers has run. It
// reports whether a gradient reached any of those arguments.
func Differentiate(fn ir.Func, wrt []int) (reached bool, err error) {
	defer diag.Catch(&err)
	body := fn.Body()
	diag.Require(len(body.Returned()) > 0 && body.Returned()[0].Type().IsFloat(),
		"a function's first result must be a real float to have a gradient")
	s := newSweep(ir.Before(body.Last()), map[*ir.Value]bool{})
	for _, i := range wrt {
		s.varies[body.Args()[i]] = true
	}
	for op := range body.Ops() {
		s.spread(op)
	}
	start, loss := body.Last().Prev(), body.Returned()[0]
	requireStatic(loss)
	s.add(loss, s.Like(loss, 1))
	s.run(start)
	results := body.Returned()
	for _, i := range wrt {
		reached = reached || s.gradients[body.Args()[i]] != nil
		results = append(results, conjugate(s.Builder, s.total(body.Args()[i])))
	}
	body.Last().SetOperands(results)
	return reached, nil
}

// sweep walks one block backwards. Its builder adds the ops of the gradients.
type sweep struct {
	hlo.Builder
	varies    map[*ir.Value]bool // The values that depend smoothly on the chosen arguments.
	gradients map[*ir.Value]*ir.Value
}

func newSweep(b *ir.Builder, varies map[*ir.Value]bool) *sweep {
	return &sweep{hlo.Builder{Builder: b}, varies, map[*ir.Value]*ir.Value{}}
}

// differentiable reports whether a value can carry a gradient. Lists count, so that their ops are refused.
func differentiable(v *ir.Value) bool {
	kind := v.Elem().Kind()
	return slices.Contains([]ir.Kind{ir.FloatKind, ir.ComplexKind, ir.VariantKind, ir.OpaqueKind, ir.QuantKind}, kind)
}

func (s *sweep) varying(values []*ir.Value) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !s.varies[v] })
}

// spread marks what varies because something that op reads does.
func (s *sweep) spread(op *ir.Op) {
	if op.Has(ir.ShapeOnly) || op.Is(stop) || len(s.varying(op.Reads())) == 0 {
		return
	}
	for _, region := range op.Regions() {
		for _, arg := range region.Args() {
			s.varies[arg] = differentiable(arg)
		}
		for inner := range region.Ops() {
			s.spread(inner)
		}
	}
	for _, result := range op.Results() {
		s.varies[result] = differentiable(result)
	}
}

func requireStatic(v *ir.Value) {
	if !v.Type().Static() {
		fault := diag.Errorf("a gradient cannot pass through %s, whose shape depends on data", v.Type().Describe())
		diag.Throw(fault.Fix("mask elements instead of dropping them"))
	}
}

// add adds a term, unless it is nil, to a value's gradient.
func (s *sweep) add(v, term *ir.Value) {
	if term == nil || !s.varies[v] {
		return
	}
	diag.Assert(ir.Refine(term.Type(), v.Type()) != nil,
		"the gradient of %s is %s", v.Type().Describe(), term.Type().Describe())
	if earlier := s.gradients[v]; earlier != nil {
		term = s.Add(earlier, term)
	}
	s.gradients[v] = term
}

// total returns a value's gradient, which is zero if nothing was added to it.
func (s *sweep) total(v *ir.Value) *ir.Value {
	switch {
	case s.gradients[v] != nil:
		return s.gradients[v]
	case v.Type() == training.TapeType:
		return s.MakeTyped(training.TapeEmpty, training.TapeType, nil)
	}
	requireStatic(v)
	return s.Like(v, 0)
}

func (s *sweep) totals(values []*ir.Value) []*ir.Value {
	totals := make([]*ir.Value, len(values))
	for i, v := range values {
		totals[i] = s.total(v)
	}
	return totals
}

// run goes from an op to the start of its block.
func (s *sweep) run(op *ir.Op) {
	for op != nil {
		previous := op.Prev()
		if slices.ContainsFunc(op.Results(), func(v *ir.Value) bool { return s.gradients[v] != nil }) {
			s.Loc = op.Loc
			if err := diag.Try(op.Loc, func() { previous = s.visit(op) }); err != nil {
				diag.Throw(err)
			}
		}
		op = previous
	}
}

// visit passes the gradients of an op's results to what it reads, and returns the op to visit next.
func (s *sweep) visit(op *ir.Op) *ir.Op {
	previous := op.Prev()
	if whole := wholeRules[op.Def]; whole != nil {
		whole(s, op)
		return previous
	}
	for _, v := range op.Results() {
		if s.gradients[v] != nil && v.Type().Count() == 0 && len(op.Results()) == 1 {
			return previous
		}
	}
	if restate := decompositions[op.Def]; restate != nil {
		if values := restate(hlo.Builder{Builder: ir.Before(op)}, op); values != nil {
			return s.replace(op, previous, values)
		}
	}
	rule := allRules[op.Def]
	if rule == nil && !tostablehlo.Expands(op) {
		refuse(op, "")
	}
	for _, v := range s.varying(op.Operands()) {
		requireStatic(v)
	}
	if rule == nil {
		return s.replace(op, previous, tostablehlo.Expand(op))
	}
	if len(s.varying(op.Captures())) > 0 {
		refuse(op, " when its region reads a value that varies")
	}
	for i, x := range op.Operands() {
		if s.varies[x] && x.Type().Count() != 0 {
			term := rule(step{s.Builder, op, s, i, x, op.Out(0), s.total(op.Out(0))})
			if term != nil && op.Has(ir.Elementwise) {
				term = sumTo(s.Builder, term, x.Shape())
			}
			s.add(x, term)
		}
	}
	return previous
}

func refuse(op *ir.Op, when string) {
	diag.Throw(diag.Unsupported.Errorf("%s has no gradient%s", op.Def.ShortName(), when).
		Fix("put a StopGradient after it, or train only the variables that come after it"))
}

// replace puts values, made by the ops between previous and op, in op's place. It returns the last of those ops.
func (s *sweep) replace(op, previous *ir.Op, values []*ir.Value) *ir.Op {
	added := op.Block().First()
	if previous != nil {
		added = previous.Next()
	}
	for ; added != op; added = added.Next() {
		s.spread(added)
	}
	for i, result := range op.Results() {
		if values[i] != nil {
			s.add(values[i], s.gradients[result])
			result.ReplaceUses(values[i])
		}
	}
	defer op.Erase()
	return op.Prev()
}

// step is a rule's view of one operand of an op.
type step struct {
	hlo.Builder
	op    *ir.Op
	sweep *sweep
	index int       // Of the operand.
	x     *ir.Value // The operand.
	y, dy *ir.Value // The first result, and its gradient.
}

func (s step) in(operand int) *ir.Value { return s.op.In(operand) }

// rule returns an operand's gradient, or nil for zero. That of an elementwise op may have the result's shape.
type rule func(s step) *ir.Value

type rules map[*ir.Def]rule

var allRules = func() rules {
	all := rules{}
	families := []rules{
		elementwiseRules, functionRules, layoutRules, indexRules, reduceRules, productRules, matrixRules,
	}
	for _, family := range families {
		maps.Copy(all, family)
	}
	return all
}()

// decompositions decompose some forms of an op into ops that have a rule. They return nil for the rest.
var decompositions = map[*ir.Def]func(hlo.Builder, *ir.Op) []*ir.Value{hlo.Convolution: plainConvolution}
