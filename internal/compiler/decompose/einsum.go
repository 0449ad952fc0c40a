package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var einsumRules = rules{tf.Einsum: one(einsum)}

// term is a factor of an einsum, with a label for each axis.
type term struct {
	value  *ir.Value
	labels []int
}

func (t term) axes(labels []int) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = slices.Index(t.labels, label)
	}
	return axes
}

// among and without filter labels, keeping their order.
func among(labels, set []int) []int {
	return slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return !slices.Contains(set, label) })
}

func without(labels, set []int) []int {
	return slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return slices.Contains(set, label) })
}

func einsum(e expansion) *ir.Value {
	equation := tf.EquationOf(e.op)
	output := equation.Output
	need(len(slices.Compact(slices.Sorted(slices.Values(output)))) == len(output))
	t := e.diagonal(term{e.in(0), equation.Inputs[0]})
	if len(equation.Inputs) == 2 {
		u := e.diagonal(term{e.in(1), equation.Inputs[1]})
		left := e.summed(t, slices.Concat(output, u.labels))
		right := e.summed(u, slices.Concat(output, t.labels))
		t = e.multiply(left, right, output)
	}
	t = e.summed(t, output)
	return e.Transpose(t.value, t.axes(output)...)
}

// diagonal keeps one axis for each label of a term.
func (e expansion) diagonal(t term) term {
	for axis := len(t.labels) - 1; axis > 0; axis-- {
		if first := slices.Index(t.labels, t.labels[axis]); first < axis {
			kept := e.Select(e.Equal(e.index(t.value, first), e.index(t.value, axis)), t.value, 0)
			t = term{e.Reduce(tf.Sum, kept, false, axis), slices.Delete(slices.Clone(t.labels), axis, axis+1)}
		}
	}
	return t
}

// summed reduces the axes whose labels are not needed.
func (e expansion) summed(t term, needed []int) term {
	if dropped := without(t.labels, needed); len(dropped) > 0 {
		return term{e.Reduce(tf.Sum, t.value, false, t.axes(dropped)...), among(t.labels, needed)}
	}
	return t
}

func (e expansion) sizesOf(t term, labels []int) []tfbuild.Size {
	return dense.Pick(e.Dims(t.value), t.axes(labels))
}

// matrices arranges a term as its batch axes, then one axis for each of two groups of labels. It reports
// whether it has left those two swapped, as it does when that saves a transpose.
func (e expansion) matrices(t term, batch, rows, columns []int) (x *ir.Value, swapped bool) {
	inOrder := func(first, second []int) bool { return slices.Equal(t.labels, slices.Concat(batch, first, second)) }
	if swapped = !inOrder(rows, columns) && inOrder(columns, rows) && !t.value.Type().IsComplex(); swapped {
		rows, columns = columns, rows
	}
	x = e.Transpose(t.value, t.axes(slices.Concat(batch, rows, columns))...)
	if len(rows) != 1 || len(columns) != 1 {
		height := e.Product(e.sizesOf(t, rows)...)
		width := e.Product(e.sizesOf(t, columns)...)
		x = e.Reshape(x, append(e.sizesOf(t, batch), height, width)...)
	}
	return x, swapped
}

func (e expansion) multiply(t, u term, output []int) term {
	shared := among(t.labels, u.labels)
	batch := among(shared, output)
	depth := without(shared, output)
	rows := without(t.labels, shared)
	columns := without(u.labels, shared)
	x, swappedX := e.matrices(t, batch, rows, depth)
	y, swappedY := e.matrices(u, batch, depth, columns)
	var product *ir.Value
	if len(batch) == 0 {
		product = e.Make(tf.MatMul, ir.Attrs{"transpose_a": swappedX, "transpose_b": swappedY}, x, y)
	} else {
		product = e.Make(tf.BatchMatMulV2, ir.Attrs{"adj_x": swappedX, "adj_y": swappedY}, x, y)
	}
	if len(rows) != 1 || len(columns) != 1 {
		sizes := slices.Concat(e.Dims(product)[:len(batch)], e.sizesOf(t, rows), e.sizesOf(u, columns))
		product = e.Reshape(product, sizes...)
	}
	return term{product, slices.Concat(batch, rows, columns)}
}
