package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Fuse uses what the file format offers for free.
var Fuse = &ir.Pass{
	Name: "fuse-tflite", Aliases: []string{"tfl-optimize"}, Optional: true,
	Doc: "Moves biases, activations and reshapes into the builtins that come before them.",
	Patterns: []ir.Pattern{
		{Name: "fuse-bias", On: []*ir.Def{tfl.Add}, Rewrite: fuseBias},
		{Name: "fuse-activation", On: []*ir.Def{tfl.Relu, tfl.Relu6, tfl.ReluN1To1}, Rewrite: fuseActivation},
		{Name: "merge-reshapes", On: []*ir.Def{tfl.Reshape}, Rewrite: mergeReshapes},
		{Name: "keep-dims", On: []*ir.Def{tfl.Reshape}, Rewrite: keepDims},
	},
}

// layers lists the builtins whose last operand is a bias.
var layers = []*ir.Def{
	tfl.Conv2D, tfl.DepthwiseConv2D, tfl.TransposeConv, tfl.Conv3D, tfl.Conv3DTranspose, tfl.FullyConnected,
}

// activating lists the builtins whose kernels apply their activation. Some others have the option, and ignore it.
var activating = append([]*ir.Def{tfl.Add, tfl.Sub, tfl.Mul, tfl.Div, tfl.AveragePool2D, tfl.MaxPool2D}, layers...)

func fuseBias(r *ir.Rewriter, op *ir.Op) bool {
	layer, bias := tfbuild.Sole(op.In(0), layers...), op.In(1)
	if layer == nil || layer.Str(tfl.Activation) != "NONE" {
		return false
	}
	if hasBias := !tfl.Absent(layer.In(-1)) && !tfbuild.Is(layer.In(-1), 0); hasBias {
		return false
	}
	result := layer.Out(0)
	perChannel := bias.Rank() == 1 && result.Rank() >= 1 && bias.Dim(0) >= 0 && bias.Dim(0) == result.Dim(-1)
	if !isWeights(bias) || !perChannel {
		return false
	}
	operands := slices.Clone(layer.Operands())
	operands[len(operands)-1] = bias
	return absorb(r, layer, op, op.Str(tfl.Activation), operands)
}

// isWeights reports whether a value is the same on every call. Delegates take no other bias.
func isWeights(v *ir.Value) bool {
	for v.From(tfl.Quantize, tfl.Dequantize, tfl.FakeQuant) != nil {
		v = v.Producer().In(0)
	}
	return v.Constant() != nil
}

var activationNames = map[*ir.Def]string{tfl.Relu: "RELU", tfl.Relu6: "RELU6", tfl.ReluN1To1: "RELU_N1_TO_1"}

func fuseActivation(r *ir.Rewriter, op *ir.Op) bool {
	before := tfbuild.Sole(op.In(0), activating...)
	canFuse := before != nil && before.Str(tfl.Activation) == "NONE"
	return canFuse && absorb(r, before, op, activationNames[op.Def], before.Operands())
}

// absorb replaces op by a copy of the op before it that does the work of both.
func absorb(r *ir.Rewriter, before, op *ir.Op, activation string, operands []*ir.Value) bool {
	r.Loc = before.Loc.With(op.Loc)
	attrs := before.Attrs.With(tfl.Activation, activation)
	return r.Replace(op, r.MakeTyped(before.Def, op.Out(0).Type(), attrs, operands...))
}

func mergeReshapes(r *ir.Rewriter, op *ir.Op) bool {
	x := op.In(0)
	_, constantShape := tfbuild.ConstantShape(x.Type())
	if constantShape && x.Type() == op.Out(0).Type() && x.Producer() != nil {
		return r.Replace(op, x) // That of a loop's argument may be a copy that the kernel needs.
	}
	inner := x.From(tfl.Reshape)
	return inner != nil && r.Update(op, func() { op.SetIn(0, inner.In(0)) })
}

// keepDims drops a reshape that only restores the axes which a dense layer or a reduction took away.
func keepDims(r *ir.Rewriter, op *ir.Op) bool {
	before := tfbuild.Sole(op.In(0), tfl.FullyConnected, tfl.Mean, tfl.Sum, tfl.ReduceMax, tfl.ReduceMin)
	want := op.Out(0).Type()
	_, constantShape := tfbuild.ConstantShape(want)
	if before == nil || !constantShape || before.In(0).Rank() < 1 || want.Rank() > tfl.DelegateRank {
		return false
	}
	operands, option := slices.Clone(before.Operands()), "keep_dims"
	shape := operands[0].Shape()
	if before.Is(tfl.FullyConnected) {
		flat := operands[0].From(tfl.Reshape)
		if flat == nil || flat.In(0).Rank() < 2 || flat.In(0).Dim(-1) != before.In(1).Dim(1) {
			return false
		}
		operands[0], option, shape = flat.In(0), "keep_num_dims", flat.In(0).Shape()
		shape[len(shape)-1] = before.In(1).Dim(0)
	} else if axes, ok := operands[1].Ints(); ok {
		for _, axis := range axes {
			shape[ir.Axis(axis, len(shape))] = 1
		}
	} else {
		return false
	}
	r.Loc = before.Loc.With(op.Loc)
	if !slices.Equal(shape, want.Shape()) {
		return false
	}
	return r.Replace(op, r.MakeTyped(before.Def, want, before.Attrs.With(option, true), operands...))
}
