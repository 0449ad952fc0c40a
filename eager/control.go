package eager

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Cond calls then if a bool scalar holds, and otherwise the other. In a trace it records both, which must give
// results of the same dtypes, and the choice is made on each call.
func Cond(condition *Tensor, then, otherwise Func, args ...*Tensor) (results []*Tensor, err error) {
	defer diag.InvalidInput.Catch(&err)
	diag.Require(then != nil && otherwise != nil, "a branch is nil")
	switch d := diag.Must(deviceOf(nil, append([]*Tensor{condition}, args...))); {
	case d.members != nil:
		operands := append([]*Tensor{condition}, args...)
		return d.onMembers(operands, func(_ *Device, components []*Tensor) ([]*Tensor, error) {
			return Cond(components[0], then, otherwise, components[1:]...)
		})
	case checked(condition).node == nil && holds(condition):
		return then(args...)
	case condition.node == nil:
		return otherwise(args...)
	}
	t := condition.device.trace
	branch := func(f Func) *ir.Block {
		return t.region(func(...*Tensor) ([]*Tensor, error) { return f(t.handles(t.nodes(args))...) }, nil, tf.Yield)
	}
	state := ir.State{Def: tf.IfRegion, Operands: t.nodes([]*Tensor{condition})}
	state.Regions = []*ir.Block{branch(then), branch(otherwise)}
	first, second := len(state.Regions[0].Returned()), len(state.Regions[1].Returned())
	diag.Require(first == second, "the branches give %d and %d results", first, second)
	return t.handles(t.builder("Cond").Create(state).Results()), nil
}

func checked(condition *Tensor) *Tensor {
	if err := condition.Err(); err != nil {
		diag.Throw(err)
	}
	diag.Require(condition.typ() == ir.Tensor(ir.I1),
		"a condition must be a bool scalar, but is %s", condition.typ().Describe())
	return condition
}

func holds(condition *Tensor) bool { return dense.Values[bool](diag.Must(condition.Value()))[0] }

// While gives body what it last returned, starting from initial, for as long as condition gives true of that.
// In a trace it records one iteration, and the loop runs on each call. There the values must keep their dtypes
// and shapes between iterations.
func While(condition func(args ...*Tensor) *Tensor, body Func, initial ...*Tensor) (results []*Tensor, err error) {
	defer diag.InvalidInput.Catch(&err)
	diag.Require(condition != nil && body != nil, "the condition or the body is nil")
	for carried := slices.Clone(initial); ; {
		d := diag.Must(deviceOf(nil, carried))
		if d.members != nil {
			return d.onMembers(carried, func(_ *Device, components []*Tensor) ([]*Tensor, error) {
				return While(condition, body, components...)
			})
		}
		if d.trace != nil {
			return d.trace.loop(condition, body, carried), nil
		}
		switch again := checked(condition(carried...)); {
		case again.node != nil:
			return again.device.trace.loop(condition, body, carried), nil
		case !holds(again):
			return carried, nil
		}
		carried = diag.Must(body(carried...))
		diag.Require(len(carried) == len(initial),
			"the loop carries %d values, but its body gives %d", len(initial), len(carried))
	}
}

func (t *trace) loop(condition func(args ...*Tensor) *Tensor, body Func, initial []*Tensor) []*Tensor {
	operands := t.nodes(initial)
	types := ir.Types(operands)
	decide := func(args ...*Tensor) ([]*Tensor, error) { return []*Tensor{checked(condition(args...))}, nil }
	test := t.region(decide, types, tf.Yield)
	iteration := t.region(body, types, tf.Yield)
	diag.Require(len(iteration.Returned()) == len(types),
		"the loop carries %d values, but its body gives %d", len(types), len(iteration.Returned()))
	b := ir.Before(iteration.Last())
	for i, next := range iteration.Returned() {
		refined := ir.Refine(next.Type(), types[i])
		diag.Require(refined != nil,
			"the loop's value %d starts as %s, but becomes %s", i, types[i].Describe(), next.Type().Describe())
		if refined != next.Type() && refined.DType() != 0 {
			shape := ir.Shape{Ranked: refined.Ranked(), Sizes: refined.Shape()}
			iteration.Last().SetIn(i, b.Make(tf.EnsureShape, ir.Attrs{"shape": shape}, next))
		}
	}
	state := ir.State{Def: tf.WhileRegion, Operands: operands, Results: types, Regions: []*ir.Block{test, iteration}}
	return t.handles(t.builder("While").Create(state).Results())
}
