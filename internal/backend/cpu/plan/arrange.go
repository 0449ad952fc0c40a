package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// arrange reshapes fused nests into ones that vector code runs well, and finishes them.
func arrange(steps []Step) []Step {
	var arranged []Step
	for _, step := range steps {
		n, ok := step.(*Nest)
		if !ok {
			arranged = append(arranged, step)
			continue
		}
		for _, part := range splitLongSum(n) {
			for _, nest := range withColumnsAdjacent(part) {
				nest.simplify(nest.Store.View)
				nest.complete()
				arranged = append(arranged, nest)
			}
		}
	}
	return arranged
}

// The most terms in one running sum. Beyond them rounding errors grow, and so does the time for which
// a kernel cannot be interrupted or shared among threads.
const (
	maxTerms        = 1 << 12
	maxProductTerms = 1 << 16
)

// splitLongSum turns a long reduction into partial ones and a reduction of those.
func splitLongSum(n *Nest) []*Nest {
	limit := maxTerms
	if _, _, ok := n.Product(); ok {
		limit = maxProductTerms
	}
	terms := dense.Count(n.Inner())
	if n.Term == nil || terms <= limit || n.Term.Type != tensor.Float32 {
		return []*Nest{n}
	}
	outer, size := n.Dims[:n.Outer], n.Dims[n.Outer]
	chunk := max(1, limit/2/(terms/size))
	partials := temporary(n.Term.Type, slices.Concat([]int{dense.CeilDiv(size, chunk)}, outer))

	var nests []*Nest
	for _, part := range []run{{0, size / chunk, chunk}, {size / chunk, min(1, size%chunk), size % chunk}} {
		if part.count == 0 {
			continue
		}
		partial := n.clone()
		for i, operand := range partial.Operands {
			partial.Operands[i].Offset += part.first * chunk * operand.Strides[n.Outer]
		}
		dims := slices.Concat([]int{part.count}, outer, []int{part.step}, n.Inner()[1:])
		partial.restride(dims, n.Outer+1, func(strides []int) []int {
			return slices.Concat([]int{chunk * strides[n.Outer]}, strides)
		})
		to := partials.along(0, part.first, part.count, 1)
		partial.Store = Store{
			View:  to.withStrides(to.Strides, zeros(len(n.Inner()))),
			Value: &Expr{Kind: Reduced, Type: n.Term.Type},
		}
		partial.rebuild(partial.load)
		partial.simplify(partial.Store.View)
		nests = append(nests, splitLongSum(partial)...)
	}

	total := n.clone()
	total.restride(slices.Concat(outer, partials.shape[:1]), n.Outer, func(strides []int) []int {
		return slices.Concat(strides[:n.Outer], zeros(1))
	})
	total.Term = total.load(partials.withStrides(partials.Strides[1:], partials.Strides[:1]))
	total.rebuild(total.load)
	return append(nests, splitLongSum(total)...)
}

// minReuse is how often a matrix must be read for a transposed copy of it to pay.
const minReuse = 4

// withColumnsAdjacent puts a product's operands in the order (one value for all columns, one for each),
// and copies the second if its columns lie apart. Constants are left for the device to pack.
func withColumnsAdjacent(n *Nest) []*Nest {
	a, b, ok := n.Product()
	column := n.Outer - 1
	if !ok || column < 0 {
		return []*Nest{n}
	}
	firstIsWeights := n.Operands[a].Buffer.Storage == Constant && n.Operands[a].Strides[column] != 0
	if firstIsWeights || n.Operands[b].Strides[column] == 0 {
		n.Term, b = apply(stablehlo.Mul, n.Term.Args[1], n.Term.Args[0]), a
	}
	matrix := n.Operands[b]
	var order []int
	for _, d := range append(slices.Delete(dense.Iota(len(n.Dims)), column, column+1), column) {
		if matrix.Strides[d] != 0 {
			order = append(order, d)
		}
	}
	from := array{n.Dims, matrix}.transposed(order)
	if stride := matrix.Strides[column]; stride == 0 || stride == 1 || matrix.Buffer.Storage == Constant ||
		dense.Count(n.Dims) < minReuse*from.count() || from.count() > matrix.Buffer.Count {
		return []*Nest{n}
	}
	to := temporary(matrix.Buffer.Type, from.shape)
	copier := &Nest{located: n.located, Dims: from.shape, Outer: len(from.shape)}
	copier.Store = Store{to.View, copier.load(from.View)}
	n.Operands[b] = to.broadcast(n.Dims, order).View
	return []*Nest{copier, n}
}
