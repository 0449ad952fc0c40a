package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
)

// DotGeneral is the one op of matrix products.
var DotGeneral = define(ir.Def{
	Name: "dot_general",
	Doc: "Sums products over the contracting axes. " +
		"The result has the batch axes, then the others of lhs, then those of rhs.",
	Ports: "lhs, rhs -> result",
	Infer: ranked(inferDot),
	Flops: func(op *ir.Op) int64 {
		return ir.ProductFlops(op.Out(0).Shape(), dense.Pick(op.In(0).Shape(), DotOf(op).LhsContracting)...)
	},
})

// Dot is the dimension numbers of a dot_general.
type Dot struct{ LhsBatching, RhsBatching, LhsContracting, RhsContracting []int }

func (d *Dot) fields() fields {
	return fields{
		"lhs_batching_dimensions": &d.LhsBatching, "rhs_batching_dimensions": &d.RhsBatching,
		"lhs_contracting_dimensions": &d.LhsContracting, "rhs_contracting_dimensions": &d.RhsContracting,
	}
}

// DotOf returns the dimension numbers of a dot_general.
func DotOf(op *ir.Op) (d Dot) {
	d.fields().read(op, "dot_dimension_numbers")
	return d
}

// LhsFree returns the axes of lhs that are neither batched nor contracted.
func (d Dot) LhsFree(rank int) []int { return OtherAxes(rank, d.LhsBatching, d.LhsContracting) }

// RhsFree returns the axes of rhs that are neither batched nor contracted.
func (d Dot) RhsFree(rank int) []int { return OtherAxes(rank, d.RhsBatching, d.RhsContracting) }

func inferDot(c *ir.Inference) {
	lhs, rhs, d := c.Op.In(0).Shape(), c.Op.In(1).Shape(), DotOf(c.Op)
	rows, columns := dense.Pick(lhs, d.LhsFree(len(lhs))), dense.Pick(rhs, d.RhsFree(len(rhs)))
	ir.SameShape(dense.Pick(lhs, d.LhsContracting), dense.Pick(rhs, d.RhsContracting))
	batch := ir.SameShape(dense.Pick(lhs, d.LhsBatching), dense.Pick(rhs, d.RhsBatching))
	setResult(c, 0, c.Op.In(0).Elem(), slices.Concat(batch, rows, columns))
}

// DotGeneral adds a product whose elements are those of lhs.
func (b Builder) DotGeneral(lhs, rhs *ir.Value, d Dot) *ir.Value {
	return b.Make(DotGeneral, ir.Attrs{"dot_dimension_numbers": d.fields().record("dot")}, lhs, rhs)
}

// MatMul multiplies the matrices in the last two axes of tensors whose other axes are the same.
func (b Builder) MatMul(lhs, rhs *ir.Value) *ir.Value {
	batch := dense.Iota(lhs.Rank() - 2)
	return b.DotGeneral(lhs, rhs, Dot{batch, batch, []int{len(batch) + 1}, []int{len(batch)}})
}
