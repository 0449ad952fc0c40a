package reference

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// schedule lists, by flat positions and in order, which source element goes into which target element.
type schedule func(combine func(target, source int))

// accumulate is what reductions and scatters share. It returns copies of targets, into which a region of
// scalars has combined the elements of sources.
func (m *machine) accumulate(body *ir.Block, targets, sources []*tensor.Tensor, steps schedule) []*tensor.Tensor {
	// These ops give the same whether integers wrap after each step or only after the last.
	if def, ok := hlo.Combiner(body); ok && (def.Traits&ir.Commutative != 0 || def == hlo.Sub) {
		dtype := targets[0].DType()
		combine := byKind(dtype, combineAs[int64], combineAs[uint64], combineAs[float64], combineAs[complex128])
		return []*tensor.Tensor{combine(def, body, targets[0], sources[0], steps)}
	}
	results := make([]*tensor.Tensor, len(targets))
	for i, target := range targets {
		results[i] = target.Clone()
	}
	if hlo.Replaces(body) {
		steps(func(target, source int) { dense.Copy(results[0], target, sources[0], source, 1) })
		return results
	}
	steps(func(target, source int) {
		for i, combined := range m.run(body, slices.Concat(elements(results, target), elements(sources, source))...) {
			dense.Copy(results[i], target, combined, 0, 1)
		}
	})
	return results
}

func combineAs[T wide](def *ir.Def, body *ir.Block, target, source *tensor.Tensor, steps schedule) *tensor.Tensor {
	dtype := body.Returned()[0].Type().DType()
	f, totals, values := functionOf[T](def, dtype), widen[T](target), widen[T](source)
	// A scatter stores each update before it makes the next, where a reduction may keep a wider total.
	if exact, round := f, rounding[T](dtype); round != nil && body.Parent().Is(hlo.Scatter, hlo.SelectAndScatter) {
		f = func(x, y T) T { return round(exact(x, y)) }
	}
	steps(func(target, source int) { totals[target] = f(totals[target], values[source]) })
	return narrow(dtype, totals, target.Shape())
}

func elements(tensors []*tensor.Tensor, flat int) []*tensor.Tensor {
	scalars := make([]*tensor.Tensor, len(tensors))
	for i, t := range tensors {
		scalars[i] = element(t, flat)
	}
	return scalars
}

// predicate returns the outcome of a region for the elements of tensors at two flat positions. It takes them in
// pairs: both of the first tensor, then both of the next.
func (m *machine) predicate(body *ir.Block, tensors ...*tensor.Tensor) func(i, j int) bool {
	if op := body.Returned()[0].From(hlo.Compare); op != nil && slices.Equal(op.Operands(), body.Args()[:2]) {
		return relation(op, tensors[0], tensors[0])
	}
	return func(i, j int) bool {
		var pairs []*tensor.Tensor
		for _, t := range tensors {
			pairs = append(pairs, element(t, i), element(t, j))
		}
		return holds(m.run(body, pairs...)[0])
	}
}
