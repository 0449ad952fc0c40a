package eager

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/autodiff"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/ir"
	executor "github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

// Gradient returns a function, traced as by [Trace], that gives the gradients of the sum of f's first result
// with respect to the arguments at these positions, and after them all of f's results. With no positions it
// takes all the arguments. Gradient(Gradient(f)) gives second derivatives.
//
// The gradients are TensorFlow's, at ties and for StopGradient and fake quantization too. An op that has
// none is refused by name, if a gradient reaches it.
func Gradient(f Func, wrt ...int) Func { return gradient(f, slices.Clone(wrt), nil) }

// gradient fails with unreached, unless that is nil, if the result depends smoothly on none of the arguments.
func gradient(f Func, wrt []int, unreached error) Func {
	return Trace(func(args ...*Tensor) ([]*Tensor, error) {
		t, positions := diag.Must(deviceOf(nil, args)).trace, wrt
		if len(positions) == 0 {
			positions = dense.Iota(len(args))
		}
		operands := t.nodes(args)
		for _, i := range positions {
			diag.Require(i >= 0 && i < len(args), "a gradient is asked for argument %d, but there are %d", i, len(args))
			if typ := operands[i].Type(); !typ.IsFloat() && !typ.IsComplex() {
				diag.Throw(diag.Errorf("argument %d is %s, which has no gradient", i, typ.Describe()).
					Fix("give Gradient the positions of the floats"))
			}
		}
		body := t.region(f, ir.Types(operands), ir.Return)
		operands, count := append(operands, isolate(body)...), len(body.Returned())
		results := t.inline(body, operands, func(fn ir.Func) error {
			if reached, err := autodiff.Differentiate(fn, positions); reached || err != nil {
				return err
			}
			return unreached
		})
		return slices.Concat(results[count:], results[:count]), nil
	})
}

// inline takes over a block that reads nothing from outside, infers its shapes for some operands, lets change
// work on it, and records it.
func (t *trace) inline(body *ir.Block, operands []*ir.Value, change func(ir.Func) error) []*Tensor {
	for i, arg := range body.Args() {
		arg.SetType(operands[i].Type())
	}
	module, fn := executor.Alone(body)
	err := fold.NewEnv(t.base.ctx).Run(module, slices.Concat(pipeline.ForGradients, []*ir.Pass{
		{Name: "change", Run: func(*ir.Env, ir.Module) error { return change(fn) }},
		autodiff.ReleaseBarriers,
	})...)
	if err != nil {
		diag.Throw(err)
	}
	return t.handles(t.builder("").Inline(body, operands, ir.Mapping{}))
}
