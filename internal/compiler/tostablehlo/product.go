package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var productRules = rules{
	tf.MatMul: pairwise(matMul), tf.BatchMatMul: pairwise(matMul),
	tf.BatchMatMulV2: pairwise(matMul), tf.BatchMatMulV3: pairwise(matMul),
	tf.Einsum: one(einsum),
}

// term is a factor of a product, with a label for each axis, as in a tf.Equation.
type term struct {
	value  *ir.Value
	labels []int
}

func matMul(l lowering, x, y *ir.Value) *ir.Value {
	const row, depth, column = 0, 1, 2
	factor := func(x *ir.Value, transposed bool, first, second int) term {
		if transposed {
			first, second = second, first
		}
		if transposed && !l.op.Is(tf.MatMul) {
			x = l.conjugate(x)
		}
		return term{l.Convert(x, l.elem()), append(batchLabels(x.Rank()-2), first, second)}
	}
	transposeX, transposeY := tf.Transposed(l.op)
	labels := append(batchLabels(l.typ().Rank()-2), row, column)
	return l.contract(labels, factor(x, transposeX, row, depth), factor(y, transposeY, depth, column))
}

func batchLabels(count int) []int {
	labels := dense.Iota(count)
	for i := range labels {
		labels[i] -= count
	}
	return labels
}

func einsum(l lowering) *ir.Value {
	e := tf.EquationOf(l.op)
	terms := make([]term, len(e.Inputs))
	for i, labels := range e.Inputs {
		terms[i] = l.diagonal(term{l.in(i), labels})
	}
	return l.contract(e.Output, terms...)
}

// contract sums the product of one or two terms over the labels that output lacks.
func (l lowering) contract(output []int, terms ...term) *ir.Value {
	for i, t := range terms {
		terms[i] = l.squeezed(t) // That settles broadcasting: what only one term has is not a batch axis.
	}
	t := terms[0]
	if len(terms) == 2 {
		left := l.summed(t, slices.Concat(output, terms[1].labels))
		right := l.summed(terms[1], slices.Concat(output, t.labels))
		t = l.dot(left, right, output)
	}
	t = l.summed(t, output)
	var order, axes []int
	for axis, label := range output {
		if i := slices.Index(t.labels, label); i >= 0 && !slices.Contains(order, i) {
			order, axes = append(order, i), append(axes, axis)
		}
	}
	x, shape := l.Transpose(t.value, order...), l.shape()
	if x.Type().Count() == l.typ().Count() {
		return l.Reshape(x, shape...)
	}
	// A label that the output repeats fills a diagonal.
	x = l.BroadcastInDim(x, shape, axes...)
	for axis, label := range output {
		if first := slices.Index(output, label); first < axis {
			x = l.Select(l.onDiagonal(shape, first, axis), x, l.zero(x))
		}
	}
	return x
}

func (l lowering) onDiagonal(shape []int, first, second int) *ir.Value {
	typ := ir.Tensor(ir.I32, shape...)
	return l.Eq(l.Iota(typ, first), l.Iota(typ, second))
}

// diagonal keeps one axis for each label of a term.
func (l lowering) diagonal(t term) term {
	for axis := len(t.labels) - 1; axis > 0; axis-- {
		if first := slices.Index(t.labels, t.labels[axis]); first < axis {
			kept := l.Select(l.onDiagonal(t.value.Shape(), first, axis), t.value, l.zero(t.value))
			t = term{l.Reduce(hlo.Add, kept, axis), slices.Delete(slices.Clone(t.labels), axis, axis+1)}
		}
	}
	return t
}

// squeezed drops the axes of size 1 that can broadcast.
func (l lowering) squeezed(t term) term {
	kept := slices.DeleteFunc(dense.Iota(len(t.labels)), func(axis int) bool {
		return t.labels[axis] < 0 && t.value.Dim(axis) == 1
	})
	return term{l.Reshape(t.value, dense.Pick(t.value.Shape(), kept)...), dense.Pick(t.labels, kept)}
}

// summed reduces the axes whose labels are not needed.
func (l lowering) summed(t term, needed []int) term {
	axes := slices.DeleteFunc(dense.Iota(len(t.labels)), func(axis int) bool {
		return slices.Contains(needed, t.labels[axis])
	})
	return term{l.Reduce(hlo.Add, t.value, axes...), dense.Pick(t.labels, hlo.OtherAxes(len(t.labels), axes))}
}

func (l lowering) dot(x, y term, output []int) term {
	var d hlo.Dot
	for i, label := range x.labels {
		if j := slices.Index(y.labels, label); j >= 0 && slices.Contains(output, label) {
			d.LhsBatching, d.RhsBatching = append(d.LhsBatching, i), append(d.RhsBatching, j)
		} else if j >= 0 {
			d.LhsContracting, d.RhsContracting = append(d.LhsContracting, i), append(d.RhsContracting, j)
		}
	}
	labels := slices.Concat(
		dense.Pick(x.labels, d.LhsBatching),
		dense.Pick(x.labels, d.LhsFree(len(x.labels))),
		dense.Pick(y.labels, d.RhsFree(len(y.labels))),
	)
	return term{l.DotGeneral(x.value, y.value, d), labels}
}
