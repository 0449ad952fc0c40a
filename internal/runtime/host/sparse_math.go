package host

import (
	"math/cmplx"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func init() {
	register(addSparse, tf.SparseAdd)
	register(sparseExtreme(hlo.Max), tf.SparseSparseMaximum)
	register(sparseExtreme(hlo.Min), tf.SparseSparseMinimum)
	register(withDense(tf.AddV2), tf.SparseDenseCwiseAdd)
	register(withDense(tf.Mul), tf.SparseDenseCwiseMul)
	register(withDense(tf.Div), tf.SparseDenseCwiseDiv)
	register(summing.sparse, tf.SparseReduceSum)
	register(maximizing.sparse, tf.SparseReduceMax)
	register(sparseSoftmax, tf.SparseSoftmax)
	register(addToDense, tf.SparseTensorDenseAdd)
	register(sparseMatMul, tf.SparseTensorDenseMatMul)
}

// merged combines the op's two sparse tensors wherever either has a value. It also says where both have.
func (c *Call) merged(combine *ir.Def) (result sparse, inBoth []bool) {
	x, y := c.sparse(0), c.sparse(3)
	all := sparse{indices: slices.Concat(x.indices, y.indices), shape: ir.SameShape(x.shape, y.shape)}
	var sources [2][]int
	for _, item := range all.order(len(all.shape)) {
		last := len(result.indices) - 1
		if last < 0 || !slices.Equal(result.indices[last], all.indices[item]) {
			result.indices, inBoth = append(result.indices, all.indices[item]), append(inBoth, false)
			sources[0], sources[1], last = append(sources[0], -1), append(sources[1], -1), last+1
		}
		if item < len(x.indices) {
			sources[0][last] = item
		} else {
			sources[1][last], inBoth[last] = item-len(x.indices), sources[0][last] >= 0
		}
	}
	result.shape, result.values = all.shape, c.compute(func(b hlo.Builder) *ir.Value {
		return b.Binary(combine, b.ConstantOf(c.takeRows(x.values, sources[0])), b.ConstantOf(c.takeRows(y.values, sources[1])))
	})
	return result, inBoth
}

func addSparse(c *Call) {
	sum, inBoth := c.merged(hlo.Add)
	values, threshold := dense.Complexes(sum.values), c.number(6)
	kept := slices.DeleteFunc(dense.Iota(len(values)), func(i int) bool { return inBoth[i] && cmplx.Abs(values[i]) < threshold })
	c.Return(sum.pick(kept).tensors()...)
}

func sparseExtreme(combine *ir.Def) Kernel {
	return func(c *Call) {
		result, _ := c.merged(combine)
		c.Return(result.tensors()[:2]...)
	}
}

func withDense(def *ir.Def) Kernel {
	return func(c *Call) {
		s, other := c.sparse(0), c.In(3)
		ir.SameShape(ir.Broadcast(s.shape, other.Shape()), s.shape)
		axes := slices.DeleteFunc(dense.Iota(len(s.shape))[len(s.shape)-other.Rank():], func(axis int) bool {
			return other.Dim(axis-len(s.shape)+other.Rank()) == 1
		})
		picked := c.takeRows(dense.Reshape(other, other.Len()), s.positions(axes))
		c.Return(c.compute(func(b hlo.Builder) *ir.Value { return b.Make(def, nil, b.ConstantOf(s.values), b.ConstantOf(picked)) }))
	}
}

func (f folding) sparse(c *Call) {
	s := c.sparse(0)
	axes := tf.Axes(c.ints(3), len(s.shape))
	ids, shape := s.positions(hlo.OtherAxes(len(s.shape), axes)), tf.ReducedShape(s.shape, axes, c.Op.Bool("keep_dims"))
	c.Return(c.compute(func(b hlo.Builder) *ir.Value {
		return b.Reshape(f.apply(c, b, b.ConstantOf(s.values), ids, dense.Count(shape)), shape...)
	}))
}

func sparseSoftmax(c *Call) {
	s, rows := c.sparse(0), map[int]int{}
	ids := s.positions(dense.Iota(ir.Axis(-1, len(s.shape))))
	for i, position := range ids {
		if _, seen := rows[position]; !seen {
			rows[position] = len(rows)
		}
		ids[i] = rows[position]
	}
	c.Return(c.compute(func(b hlo.Builder) *ir.Value {
		x := b.ConstantOf(s.values)
		acrossRow := func(f folding, x *ir.Value) *ir.Value {
			return b.Take(f.apply(c, b, x, ids, max(len(rows), 1)), b.Ints(ir.I64, ids...), 0)
		}
		powers := b.Exp(b.Sub(x, acrossRow(maximizing, x)))
		return b.Div(powers, acrossRow(summing, powers))
	}))
}

func addToDense(c *Call) {
	s, other := c.sparse(0), c.In(3)
	ids := s.positions(dense.Iota(len(ir.SameShape(s.shape, other.Shape()))))
	c.Return(c.compute(func(b hlo.Builder) *ir.Value {
		return b.Add(b.ConstantOf(other), b.Reshape(summing.apply(c, b, b.ConstantOf(s.values), ids, other.Len()), s.shape...))
	}))
}

func sparseMatMul(c *Call) {
	s, other, row, depth := c.sparse(0), c.ranked(3, 2), 0, 1
	ir.SameSize(len(s.shape), 2)
	if c.Op.Bool("adjoint_a") {
		row, depth = 1, 0
	}
	if c.Op.Bool("adjoint_b") {
		other = dense.Transpose(other, []int{1, 0})
	}
	ir.SameSize(s.shape[depth], other.Dim(0))
	c.Return(c.compute(func(b hlo.Builder) *ir.Value {
		factor := func(t *tensor.Tensor, adjoint string) *ir.Value {
			if c.Op.Bool(adjoint) && ir.TypeOf(t).IsComplex() {
				return b.Make(tf.Conj, nil, b.ConstantOf(t))
			}
			return b.ConstantOf(t)
		}
		products := b.Mul(factor(dense.Reshape(s.values, s.values.Len(), 1), "adjoint_a"), factor(c.takeRows(other, s.positions([]int{depth})), "adjoint_b"))
		return summing.apply(c, b, products, s.positions([]int{row}), s.shape[row])
	}))
}
