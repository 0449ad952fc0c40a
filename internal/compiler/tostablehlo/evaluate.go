package tostablehlo

import (
	"context"

	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Evaluate computes the results of an op with no regions, by lowering a copy of it and running that on
// the reference device. It only reads op. Results may share memory with the operands.
func Evaluate(ctx context.Context, op *ir.Op, operands []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return Compute(ctx, op.Loc, operands, func(b hlo.Builder, in []*ir.Value) []*ir.Value {
		state := ir.State{Def: op.Def, Operands: in, Results: ir.Types(op.Results()), Attrs: op.Attrs, Loc: op.Loc}
		return b.Insert(ir.NewOp(state)).Results()
	})
}

// Compute runs the tf and stablehlo ops that build makes of some tensors, on the reference device.
func Compute(
	ctx context.Context, where diag.Location, operands []*tensor.Tensor,
	build func(hlo.Builder, []*ir.Value) []*ir.Value,
) ([]*tensor.Tensor, error) {
	block := ir.NewBlock()
	err := diag.Try(where, func() {
		b := hlo.Builder{Builder: ir.AtEnd(block, where)}
		in := make([]*ir.Value, len(operands))
		for i, operand := range operands {
			in[i] = b.ConstantOf(operand)
		}
		b.Create(ir.State{Def: ir.Return, Operands: build(b, in)})
	})
	if err != nil {
		return nil, err
	}
	if err := LowerBlock(block); err != nil {
		return nil, err
	}
	return reference.Run(ctx, block, nil)
}
