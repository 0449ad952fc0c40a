package pipeline

import (
	"context"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/lower/tfhlo"
	"github.com/tensorlathe/lathe/tensor"
)

type evaluator struct{ ctx context.Context }

func (e evaluator) Evaluate(op *ir.Op, operands []*ir.Constant) ([]*ir.Constant, bool) {
	if !op.Def.Registered() || !tfhlo.Supports(op) {
		return nil, false
	}
	inputs := make([]*tensor.Tensor, len(operands))
	for i, operand := range operands {
		var err error
		if inputs[i], err = operand.Tensor(); err != nil {
			return nil, false
		}
	}
	outputs, err := tfhlo.Evaluate(e.ctx, op, inputs)
	results := make([]*ir.Constant, len(outputs))
	for i, output := range outputs {
		results[i] = ir.ConstantOf(output)
	}
	return results, err == nil
}
