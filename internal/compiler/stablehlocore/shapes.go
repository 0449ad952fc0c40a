package stablehlocore

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var shapeRules = rules{
	hlo.DynamicReshape:         unresolved,
	hlo.DynamicIota:            unresolved,
	hlo.DynamicBroadcastInDim:  unresolved,
	hlo.RealDynamicSlice:       unresolved,
	hlo.DynamicPad:             unresolved,
	hlo.DynamicGather:          unresolved,
	hlo.DynamicConv:            unresolved,
	hlo.DynamicReduceWindow:    unresolved,
	hlo.DynamicRngBitGenerator: unresolved,

	hlo.GetDimensionSize: one(func(e expansion) *ir.Value {
		return e.Scalar(ir.I32, float64(e.in(0).Dim(e.op.Int("dimension"))))
	}),
	hlo.SetDimensionSize: one(func(e expansion) *ir.Value {
		x, high := e.in(0), make([]int, e.in(0).Rank())
		axis := ir.Axis(e.op.Int("dimension"), x.Rank())
		high[axis] = e.op.Out(0).Dim(axis) - x.Dim(axis)
		return e.Pad(x, e.Scalar(x.Elem(), 0), nil, high, nil)
	}),
	hlo.ShapeAssertion:      func(expansion) []*ir.Value { return nil }, // Its shape rule has passed.
	hlo.OptimizationBarrier: func(e expansion) []*ir.Value { return e.op.Operands() },
}

// unresolved is the rule of a dynamic op whose static counterpart cannot take its place.
func unresolved(e expansion) []*ir.Value {
	name := e.op.Def.ShortName()
	diag.Throw(diag.Errorf("the shape that %s gives depends on values that are not known in advance", name).
		Fix("pin the shapes of the inputs with --shape NAME=SIZES"))
	return nil
}
