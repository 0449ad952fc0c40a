// Package fromstablehlo raises StableHLO to TensorFlow's ops, from which it converts to TFLite.
//
// Ops are raised in order, so a rule sees operands that are tf already. Ranks must be known, and sizes may
// be dynamic. Where StableHLO defines what TensorFlow refuses, such as an index out of range or a division
// by zero, the rule makes it explicit.
package fromstablehlo

import (
	"errors"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/stablehlocore"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Raise leaves the ops of other dialects as they are.
var Raise = &ir.Pass{
	Name: "raise-to-tf", Aliases: []string{"tf-legalize-hlo"},
	Doc: "Replaces StableHLO by tf ops.",
	Run: func(env *ir.Env, m ir.Module) error {
		shared := &analysis{
			env:     env,
			iotas:   map[*ir.Value]int{},
			resized: map[*ir.Value]resizing{},
			values:  map[*ir.Value]*ir.Constant{},
		}
		var faults []error
		for fn := range m.Funcs() {
			faults = append(faults, shared.raiseBlock(fn.Body()))
		}
		return errors.Join(faults...)
	},
}

// analysis is what rules have learned of the values that they made.
type analysis struct {
	env     *ir.Env
	iotas   map[*ir.Value]int // The axis along which each counts.
	resized map[*ir.Value]resizing
	values  map[*ir.Value]*ir.Constant // See valueOf.
}

// raising is a rule's view of one op.
type raising struct {
	builder
	*analysis
	op *ir.Op
	// in stands for the op's operands. In a region on scalars that is applied to whole tensors, they differ.
	in []*ir.Value
}

// typ is the type of the first result.
func (r raising) typ() *ir.Type { return r.op.Out(0).Type() }

type rule func(r raising) []*ir.Value

type rules map[*ir.Def]rule

func one(build func(r raising) *ir.Value) rule {
	return func(r raising) []*ir.Value { return []*ir.Value{build(r)} }
}

var allRules = rules{}

// Rules apply regions, and so look one another up.
func init() {
	families := []rules{
		elementwiseRules, integerRules, layoutRules, productRules,
		reduceRules, indexRules, sortRules, matrixRules,
	}
	for _, family := range families {
		maps.Copy(allRules, family)
	}
}

// regionCounterparts pairs the ops whose regions stay regions, and their terminator.
var regionCounterparts = map[*ir.Def]*ir.Def{
	hlo.While: tf.WhileRegion, hlo.If: tf.IfRegion, hlo.Case: tf.CaseRegion, hlo.Return: tf.Yield,
}

func isStableHLO(op *ir.Op) bool { return op.Def.Dialect() == hlo.Constant.Dialect() }

// expands reports whether an op is first expanded into simpler ones, as those of CHLO are.
func expands(op *ir.Op) bool {
	if _, fixed := hlo.Static(op); fixed {
		return true
	}
	if !stablehlocore.Needs(op) || op.Has(ir.Checks) {
		return false
	}
	return allRules[op.Def] == nil || op.Is(hlo.BitcastConvert) || stablehlocore.Encoded(op)
}

// expand replaces an op by plainer ones, and returns the first of the ops that are left to raise.
func expand(op *ir.Op) *ir.Op {
	block, previous := op.Block(), op.Prev()
	for i, value := range stablehlocore.Expand(op) {
		op.Out(i).ReplaceUses(value)
	}
	if op.Erase(); previous == nil {
		return block.First()
	}
	return previous.Next()
}

// raiseBlock goes on past an op that it refuses, to report them all.
func (k *analysis) raiseBlock(block *ir.Block) error {
	var faults []error
	for op, next := block.First(), (*ir.Op)(nil); op != nil; op = next {
		if next = op.Next(); expands(op) {
			faults = append(faults, diag.Try(op.Loc, func() { next = expand(op) }))
			continue
		}
		if counterpart := regionCounterparts[op.Def]; counterpart != nil {
			op.Def, op.Attrs = counterpart, nil
		}
		if !isStableHLO(op) {
			for _, region := range op.Regions() {
				faults = append(faults, k.raiseBlock(region))
			}
			continue
		}
		faults = append(faults, diag.Try(op.Loc, func() { k.replace(op) }))
	}
	return errors.Join(faults...)
}

func (k *analysis) replace(op *ir.Op) {
	if op.Unused() && op.Removable() {
		op.Erase()
		return
	}
	r := raising{newBuilder(ir.Before(op)), k, op, op.Operands()}
	var values []*ir.Value
	switch {
	case op.IsPure() && !slices.ContainsFunc(op.Results(), func(v *ir.Value) bool { return v.Type().Count() != 0 }),
		// A convolution of an empty tensor sums nothing.
		op.Is(hlo.Convolution) && op.Out(0).Type().Static() && op.In(0).Type().Count()*op.In(1).Type().Count() == 0:
		for _, result := range op.Results() {
			values = append(values, r.Tensor(dense.Zeros(result.Type().DType(), result.Shape()...)))
		}
	case op.Has(ir.Elementwise) && len(op.Results()) == 1:
		values = []*ir.Value{r.beforeBroadcasting()}
	default:
		values = r.raise()
	}
	for i, value := range values {
		refined := ir.Refine(value.Type(), op.Out(i).Type())
		diag.Assert(refined != nil,
			"raising %s gave %s for %s", op.Def.ShortName(), value.Type().Describe(), op.Out(i).Type().Describe())
		if value.Producer() != nil && !slices.Contains(op.Operands(), value) {
			value.SetType(refined)
		}
		op.Out(i).ReplaceUses(value)
	}
	op.Erase()
}

func (r raising) raise() []*ir.Value {
	if r.op.Has(ir.Forwards) {
		return r.in
	}
	r.need(allRules[r.op.Def] != nil, "TensorFlow has no such op")
	for _, v := range slices.Concat(r.op.Operands(), r.op.Results()) {
		r.need(v.Rank() >= 0, "a rank is not known")
		r.need(v.Type().DType() != 0 && v.Type().Quant() == nil, "TensorFlow has no arithmetic on "+v.Elem().Describe())
	}
	return allRules[r.op.Def](r)
}

// need refuses the op, with a reason, unless a condition holds.
func (r raising) need(holds bool, reason string) {
	if !holds {
		diag.Throw(diag.Errorf("cannot convert %s: %s", r.op.Name(), reason).
			Fix("move this step out of the model, or run the model with lathe itself"))
	}
}

// beforeBroadcasting does an elementwise op on what its operands were broadcast from, since tf ops
// broadcast by themselves.
func (r raising) beforeBroadcasting() *ir.Value {
	var shape *ir.Value
	whole := false
	r.in = slices.Clone(r.in)
	for i, x := range r.in {
		if widening := x.From(tf.BroadcastTo); widening != nil && x.Rank() == r.typ().Rank() {
			r.in[i], shape = widening.In(0), widening.In(1)
		} else if x.Rank() == r.typ().Rank() {
			whole = true
		}
	}
	y := r.raise()[0]
	sameShape := y.Rank() == r.typ().Rank() && slices.Equal(y.Shape(), r.typ().Shape())
	if whole && sameShape || y.Type().Static() && y.Type() == r.typ() {
		return y
	}
	if shape == nil {
		shape = r.ShapeVector(r.Dims(r.op.In(-1))...)
	}
	return r.MakeTyped(tf.BroadcastTo, r.typ(), nil, y, shape)
}

// apply does to whole tensors, element by element, what a region does to scalars. It also returns what
// stands for each value of the region. A result that ignores the arguments is a scalar.
func (r raising) apply(region *ir.Block, args ...*ir.Value) ([]*ir.Value, ir.Mapping) {
	mapping := ir.Mapping{}
	mapping.Bind(region.Args(), args)
	for op := region.First(); op != nil; {
		if expands(op) {
			op = expand(op)
		} else {
			op = op.Next()
		}
	}
	for op := region.First(); op != region.Last(); op = op.Next() {
		inner := raising{r.builder, r.analysis, op, mapping.All(op.Operands())}
		switch {
		case op.Is(hlo.Reshape, hlo.BroadcastInDim) && op.Out(0).Rank() == 0:
			mapping.Bind(op.Results(), inner.in)
		case op.Out(0).Constant() != nil && op.Out(0).Rank() == 0:
			mapping[op.Out(0)] = r.Const(op.Out(0).Constant())
		case !op.Has(ir.Elementwise) && (!op.Is(hlo.BitcastConvert) || op.Out(0).Rank() != 0):
			r.need(false, "its region holds "+op.Name()+", which does not work element by element")
		case isStableHLO(op):
			mapping.Bind(op.Results(), inner.raise())
		default:
			mapping[op.Out(0)] = r.MakeTyped(op.Def, ir.Unranked(op.Out(0).Elem()), op.Attrs, inner.in...)
		}
	}
	return mapping.All(region.Returned()), mapping
}

// combiner makes two lists of tensors one, element by element.
type combiner func(left, right []*ir.Value) []*ir.Value

func (r raising) combinerOf(region *ir.Block) combiner {
	return func(left, right []*ir.Value) []*ir.Value {
		results, _ := r.apply(region, slices.Concat(left, right)...)
		for i, result := range results {
			if result.Rank() < left[0].Rank() {
				results[i] = r.BroadcastTo(result, r.Dims(left[0])...)
			}
		}
		return results
	}
}

// maxEvaluated bounds the elements of a value that valueOf computes.
const maxEvaluated = 1 << 22

// valueOf returns the contents of a value that is computed from constants alone, or nil. Unlike folding,
// it leaves no large constant in the program.
func (k *analysis) valueOf(v *ir.Value) *ir.Constant {
	for pending := []*ir.Value{v}; len(pending) > 0; {
		next := pending[len(pending)-1]
		op := next.Producer()
		_, done := k.values[next]
		count := next.Type().Count()
		computable := op != nil && op.Has(ir.Pure) && !op.Has(ir.ConstantLike) && len(op.Regions()) == 0
		small := count >= 0 && count <= maxEvaluated
		if done || !computable || !small || k.env.Evaluator == nil {
			if pending = pending[:len(pending)-1]; !done {
				k.values[next] = next.Constant()
			}
			continue
		}
		operands := make([]*ir.Constant, len(op.Operands()))
		for i, operand := range op.Operands() {
			if operands[i], done = k.values[operand]; !done {
				pending = append(pending, operand)
			}
		}
		if pending[len(pending)-1] != next {
			continue
		}
		if k.values[next] = nil; !slices.Contains(operands, nil) {
			if results, ok := k.env.Evaluator.Evaluate(op, operands); ok {
				k.values[next] = results[next.Index()]
			}
		}
	}
	return k.values[v]
}
