package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

var combiners = []*ir.Def{
	stablehlo.Add, stablehlo.Mul, stablehlo.Max, stablehlo.Min, stablehlo.And, stablehlo.Or, stablehlo.Xor,
}

// combinerOf returns the op with which a reduction of one input combines its elements.
func combinerOf(op *ir.Op) (*ir.Def, bool) {
	combine, ok := stablehlo.Combiner(op.Regions()[0])
	if !ok || !slices.Contains(combiners, combine) || len(op.Results()) != 1 {
		return nil, false
	}
	return combine, computableOp(op) && op.In(0).Elem() == op.Out(0).Elem()
}

func (t *translator) reduce(op *ir.Op) (array, bool) {
	combine, ok := combinerOf(op)
	if !ok {
		return array{}, false
	}
	x := t.in(op.In(0))
	// Walk the reduced axes in the order in which they lie.
	axes := op.Ints("dimensions")
	axes = dense.Pick(axes, x.transposed(axes).outermostFirst(len(axes)))
	return t.combined(op, combine, x.transposed(slices.Concat(stablehlo.OtherAxes(len(x.shape), axes), axes))), true
}

func (t *translator) reduceWindow(op *ir.Op) (array, bool) {
	combine, ok := combinerOf(op)
	if !ok {
		return array{}, false
	}
	w := stablehlo.WindowOf(op)
	interior := zeros(len(w.Sizes))
	for axis := range interior {
		interior[axis] = w.BaseDilations[axis] - 1
	}
	x := t.padded(t.in(op.In(0)), t.in(op.In(1)), w.Low, w.High, interior)
	windows := array{slices.Concat(op.Out(0).Shape(), w.Sizes), x.withStrides(x.Strides, x.Strides)}
	for axis := range w.Sizes {
		windows.Strides[axis] *= w.Strides[axis]
		windows.Strides[len(w.Sizes)+axis] *= w.Dilations[axis]
	}
	return t.combined(op, combine, windows), true
}

// combined reduces the axes that x has beyond those of the op's result, from the op's initial value.
func (t *translator) combined(op *ir.Op, combine *ir.Def, x array) array {
	result := t.temporary(op.Out(0).Type())
	n := &Nest{located: t.located, Dims: x.shape, Outer: len(result.shape), Combine: combine}
	n.Term = n.load(x.View)
	value := reduction(n)
	initial := n.load(t.in(op.In(1)).broadcast(x.shape, nil).View)
	if initial.Kind != Literal || !initial.Value.Equal(Identity(combine, initial.Type)) {
		value = apply(combine, initial, value)
	}
	t.store(n, result, value)
	return result
}

// reduction returns the expression for the outcome of a nest's inner loops. If those iterate at most
// once, it removes them.
func reduction(n *Nest) *Expr {
	outcome := &Expr{Kind: Reduced, Type: n.Term.Type}
	switch dense.Count(n.Inner()) {
	case 0:
		outcome = &Expr{Kind: Literal, Type: n.Term.Type, Value: Identity(n.Combine, n.Term.Type)}
		n.Term, n.Dims = nil, slices.Concat(n.Dims[:n.Outer], slices.Repeat([]int{1}, len(n.Inner())))
	case 1:
		outcome, n.Term = n.Term, nil
	}
	return outcome
}

// contract stores sums of the products of two views, over the loops that follow those of the result.
func (t *translator) contract(result array, inner []int, a, b View) {
	dims := slices.Concat(result.shape, inner)
	n := &Nest{located: t.located, Dims: dims, Outer: len(result.shape), Combine: stablehlo.Add}
	wide := result.Buffer.Type
	if isHalf(wide) {
		wide = tensor.Float32
	}
	n.Term = apply(stablehlo.Mul, converted(n.load(a), wide), converted(n.load(b), wide))
	t.store(n, result, converted(reduction(n), result.Buffer.Type))
}

func (t *translator) dot(op *ir.Op) (array, bool) {
	if !computableOp(op) {
		return array{}, false
	}
	a, b, d := t.in(op.In(0)), t.factor(op.In(1)), stablehlo.DotOf(op)
	aFree, bFree := d.LhsFree(len(a.shape)), d.RhsFree(len(b.shape))
	result := t.temporary(op.Out(0).Type())
	rows, columns := dense.Count(dense.Pick(a.shape, aFree)), dense.Count(dense.Pick(b.shape, bFree))
	a, b = t.widened(a, columns), t.widened(b, rows)
	lhs := a.withStrides(a.stridesOf(d.LhsBatching, aFree), zeros(len(bFree)), a.stridesOf(d.LhsContracting))
	rhs := b.withStrides(b.stridesOf(d.RhsBatching), zeros(len(aFree)), b.stridesOf(bFree, d.RhsContracting))
	t.contract(result, dense.Pick(a.shape, d.LhsContracting), lhs, rhs)
	return result, true
}
