package sparse

import (
	"math/cmplx"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var sparseMathKernels = host.Table{
	host.Bind(addSparse, tf.SparseAdd),
	host.Bind(sparseExtreme(hlo.Max), tf.SparseSparseMaximum),
	host.Bind(sparseExtreme(hlo.Min), tf.SparseSparseMinimum),
	host.Bind(withDense(tf.AddV2), tf.SparseDenseCwiseAdd),
	host.Bind(withDense(tf.Mul), tf.SparseDenseCwiseMul),
	host.Bind(withDense(tf.Div), tf.SparseDenseCwiseDiv),
	host.Bind(summing.sparse, tf.SparseReduceSum),
	host.Bind(maximizing.sparse, tf.SparseReduceMax),
	host.Bind(sparseSoftmax, tf.SparseSoftmax),
	host.Bind(addToDense, tf.SparseTensorDenseAdd),
	host.Bind(sparseMatMul, tf.SparseTensorDenseMatMul),
}

// merged combines the op's two sparse tensors wherever either has a value. It also reports where both have.
func merged(c *host.Call, combine *ir.Def) (result Tensor, inBoth []bool) {
	x, y := sparseOperand(c, 0), sparseOperand(c, 3)
	all := Tensor{Indices: slices.Concat(x.Indices, y.Indices), Shape: ir.SameShape(x.Shape, y.Shape)}
	var sources [2][]int
	for _, item := range all.order(len(all.Shape)) {
		last := len(result.Indices) - 1
		if last < 0 || !slices.Equal(result.Indices[last], all.Indices[item]) {
			result.Indices, inBoth = append(result.Indices, all.Indices[item]), append(inBoth, false)
			sources[0], sources[1], last = append(sources[0], -1), append(sources[1], -1), last+1
		}
		if item < len(x.Indices) {
			sources[0][last] = item
		} else {
			sources[1][last], inBoth[last] = item-len(x.Indices), sources[0][last] >= 0
		}
	}
	result.Shape, result.Values = all.Shape, c.Compute(func(b hlo.Builder) *ir.Value {
		left := b.ConstantOf(c.TakeRows(x.Values, sources[0]))
		right := b.ConstantOf(c.TakeRows(y.Values, sources[1]))
		return b.Binary(combine, left, right)
	})
	return result, inBoth
}

func addSparse(c *host.Call) {
	sum, inBoth := merged(c, hlo.Add)
	values, threshold := dense.Complexes(sum.Values), c.Number(6)
	cancels := func(i int) bool { return inBoth[i] && cmplx.Abs(values[i]) < threshold }
	kept := slices.DeleteFunc(dense.Iota(len(values)), cancels)
	c.Return(sum.pick(kept).Tensors()...)
}

func sparseExtreme(combine *ir.Def) host.Kernel {
	return func(c *host.Call) {
		result, _ := merged(c, combine)
		c.Return(result.Tensors()[:2]...)
	}
}

func withDense(def *ir.Def) host.Kernel {
	return func(c *host.Call) {
		s, other := sparseOperand(c, 0), c.In(3)
		ir.SameShape(ir.Broadcast(s.Shape, other.Shape()), s.Shape)
		axes := slices.DeleteFunc(dense.Iota(len(s.Shape))[len(s.Shape)-other.Rank():], func(axis int) bool {
			return other.Dim(axis-len(s.Shape)+other.Rank()) == 1
		})
		picked := c.TakeRows(dense.Reshape(other, other.Len()), s.positions(axes))
		c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
			return b.Make(def, nil, b.ConstantOf(s.Values), b.ConstantOf(picked))
		}))
	}
}

func (f folding) sparse(c *host.Call) {
	s := sparseOperand(c, 0)
	axes := tf.Axes(c.Ints(3), len(s.Shape))
	ids, shape := s.positions(hlo.OtherAxes(len(s.Shape), axes)), tf.ReducedShape(s.Shape, axes, c.Op.Bool("keep_dims"))
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
		return b.Reshape(f.apply(c, b, b.ConstantOf(s.Values), ids, dense.Count(shape)), shape...)
	}))
}

func sparseSoftmax(c *host.Call) {
	s, rows := sparseOperand(c, 0), map[int]int{}
	ids := s.positions(dense.Iota(ir.Axis(-1, len(s.Shape))))
	for i, position := range ids {
		if _, seen := rows[position]; !seen {
			rows[position] = len(rows)
		}
		ids[i] = rows[position]
	}
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
		x := b.ConstantOf(s.Values)
		acrossRow := func(f folding, x *ir.Value) *ir.Value {
			return b.Take(f.apply(c, b, x, ids, max(len(rows), 1)), b.Ints(ir.I64, ids...), 0)
		}
		powers := b.Exp(b.Sub(x, acrossRow(maximizing, x)))
		return b.Div(powers, acrossRow(summing, powers))
	}))
}

func addToDense(c *host.Call) {
	s, other := sparseOperand(c, 0), c.In(3)
	ids := s.positions(dense.Iota(len(ir.SameShape(s.Shape, other.Shape()))))
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
		sums := summing.apply(c, b, b.ConstantOf(s.Values), ids, other.Len())
		return b.Add(b.ConstantOf(other), b.Reshape(sums, s.Shape...))
	}))
}

func sparseMatMul(c *host.Call) {
	s, other, row, depth := sparseOperand(c, 0), c.Ranked(3, 2), 0, 1
	ir.SameSize(len(s.Shape), 2)
	if c.Op.Bool("adjoint_a") {
		row, depth = 1, 0
	}
	if c.Op.Bool("adjoint_b") {
		other = dense.Transpose(other, []int{1, 0})
	}
	ir.SameSize(s.Shape[depth], other.Dim(0))
	c.Return(c.Compute(func(b hlo.Builder) *ir.Value {
		factor := func(t *tensor.Tensor, adjoint string) *ir.Value {
			if c.Op.Bool(adjoint) && ir.TypeOf(t).IsComplex() {
				return b.Make(tf.Conj, nil, b.ConstantOf(t))
			}
			return b.ConstantOf(t)
		}
		column := factor(dense.Reshape(s.Values, s.Values.Len(), 1), "adjoint_a")
		picked := factor(c.TakeRows(other, s.positions([]int{depth})), "adjoint_b")
		products := b.Mul(column, picked)
		return summing.apply(c, b, products, s.positions([]int{row}), s.Shape[row])
	}))
}
