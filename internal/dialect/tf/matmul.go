package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Matrix products.
var (
	MatMul = pure(ir.Def{
		Name:  "MatMul",
		Doc:   "The product of two matrices, either of which may be transposed.",
		Ports: "a: T, b: T -> product: T",
		Attrs: ir.Attrs{"transpose_a": false, "transpose_b": false, "grad_a": false, "grad_b": false},
		Flops: matMulFlops,
		Infer: func(c *ir.Inference) { inferMatMul(c, c.ShapeOfRank(0, 2), c.ShapeOfRank(1, 2)) },
	})
	BatchMatMul = batchMatMul("BatchMatMul", "x: T, y: T -> output: T",
		"Products of matrices, either of which may be adjoint.")
	BatchMatMulV2 = batchMatMul("BatchMatMulV2", "x: T, y: T -> output: T", "BatchMatMul whose batch axes broadcast.")
	BatchMatMulV3 = batchMatMul("BatchMatMulV3", "x: Ta, y: Tb -> output: Tout",
		"BatchMatMulV2 of operands that are first cast to the result's type.")

	TridiagonalMatMul = pure(ir.Def{
		Name:  "TridiagonalMatMul",
		Doc:   "The product of matrices that are given as three diagonals, each a matrix of one row, and dense ones.",
		Ports: "superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T",
		Infer: func(c *ir.Inference) {
			if shape, ranked := c.Shape(3); ranked {
				batch, rows, _ := matrices(shape, false)
				for diagonal := range 3 {
					ir.SameShape(c.ShapeOfRank(diagonal, len(shape)), append(batch, 1, rows))
				}
				c.Set(0, shape...)
			}
		},
	})
)

func batchMatMul(name, ports, doc string) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: ports,
		Attrs: ir.Attrs{"adj_x": false, "adj_y": false, "grad_x": false, "grad_y": false},
		Flops: matMulFlops,
		Infer: withShape(func(c *ir.Inference, x []int) {
			if y, ranked := c.Shape(1); ranked {
				inferMatMul(c, x, y)
			}
		}),
	})
}

// Transposed reports whether a MatMul or a BatchMatMul swaps the last two axes of each operand. The
// latter also conjugates what it swaps.
func Transposed(op *ir.Op) (x, y bool) {
	if op.Attr("adj_x") != nil {
		return op.Bool("adj_x"), op.Bool("adj_y")
	}
	return op.Bool("transpose_a"), op.Bool("transpose_b")
}

// matrices splits a shape into its batch and the sizes of a matrix as it enters a product.
func matrices(shape []int, transposed bool) (batch []int, rows, columns int) {
	diag.Require(len(shape) >= 2, "matrices need rank 2 or more, but rank %d is given", len(shape))
	batch, rows, columns = slices.Clip(shape[:len(shape)-2]), shape[len(shape)-2], shape[len(shape)-1]
	if transposed {
		return batch, columns, rows
	}
	return batch, rows, columns
}

func inferMatMul(c *ir.Inference, x, y []int) {
	transposeX, transposeY := Transposed(c.Op)
	xBatch, rows, xDepth := matrices(x, transposeX)
	yBatch, yDepth, columns := matrices(y, transposeY)
	if xDepth >= 0 && yDepth >= 0 && xDepth != yDepth {
		diag.Throwf("cannot multiply %s by %s: %d columns meet %d rows",
			c.Op.In(0).Type().Describe(), c.Op.In(1).Type().Describe(), xDepth, yDepth)
	}
	c.Set(0, append(ir.Broadcast(xBatch, yBatch), rows, columns)...)
}

func matMulFlops(op *ir.Op) int64 {
	transposed, _ := Transposed(op)
	_, _, depth := matrices(op.In(0).Shape(), transposed)
	return ir.ProductFlops(op.Out(0).Shape(), depth)
}
