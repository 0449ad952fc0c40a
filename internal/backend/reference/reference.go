// Package reference runs StableHLO op by op. It is the judge of the other devices, what they borrow for
// ops that they lack, and how constants are folded, so it prefers being plainly right to being fast.
//
// Every op widens its elements to int64, uint64, float64 or complex128, computes there, and rounds or
// wraps once at the end. Scatters and short sums of products round to single precision at every step.
package reference

import (
	"context"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// New returns the reference device.
func New() backend.Device { return device{} }

type device struct{}

func (device) Close() error { return nil }

func (device) Compile(ctx context.Context, fn ir.Func) (backend.Program, error) {
	for op := range fn.Body().Walk() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := diag.Try(op.Loc, func() { prepare(op) }); err != nil {
			return nil, err
		}
	}
	return program{fn}, nil
}

// prepare checks that an op can run, and reads a constant once and for all.
func prepare(op *ir.Op) {
	if op.Has(ir.Terminator) {
		return
	}
	kernelOf(op)
	if op.Is(hlo.Constant) {
		if constant := op.Out(0).Constant(); constant.Splat() == nil {
			op.SetAttr("value", ir.ConstantOf(constant.Must()))
		}
	}
}

type program struct{ fn ir.Func }

func (p program) Run(ctx context.Context, inputs, outputs []*tensor.Tensor) error {
	results, err := Run(ctx, p.fn.Body(), inputs)
	for i, result := range results {
		dense.Copy(outputs[i], 0, result, 0, result.Len())
	}
	return err
}

// Run runs a block that reads no value from outside, and returns what its terminator does. Results may
// share memory with the arguments, with constants and with each other.
func Run(ctx context.Context, block *ir.Block, args []*tensor.Tensor) (results []*tensor.Tensor, err error) {
	defer diag.Catch(&err)
	return newMachine(ctx).run(block, args...), nil
}

// Evaluate runs one op, regions included. The values of op.Captures() follow those of its operands.
// Results may share memory with the operands and with each other.
func Evaluate(ctx context.Context, op *ir.Op, operands []*tensor.Tensor) (results []*tensor.Tensor, err error) {
	defer diag.Catch(&err)
	m := newMachine(ctx)
	m.bind(op.Reads(), operands)
	return m.evaluate(op, operands[:len(op.Operands())]), nil
}
