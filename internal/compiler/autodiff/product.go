package autodiff

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var productRules = rules{hlo.DotGeneral: dotGradient, hlo.Convolution: byOperand(inputGradient, kernelGradient)}

func dotGradient(s step) *ir.Value {
	d, other := hlo.DotOf(s.op), s.Convert(s.in(1-s.index), s.dy.Elem())
	if s.index == 1 {
		d = hlo.Dot{
			LhsBatching: d.RhsBatching, RhsBatching: d.LhsBatching,
			LhsContracting: d.RhsContracting, RhsContracting: d.LhsContracting,
		}
	}
	// From here on the operand is the left one. The result has the batch, and then each side's free axes.
	own := d.LhsFree(s.x.Rank())
	others := d.RhsFree(other.Rank())
	axes := dense.Iota(s.y.Rank())
	batch := len(d.LhsBatching)
	var contracted []int // The operand's axes, in the order in which the other has them.
	for _, axis := range slices.Sorted(slices.Values(d.RhsContracting)) {
		contracted = append(contracted, d.LhsContracting[slices.Index(d.RhsContracting, axis)])
	}
	var gradient *ir.Value
	var order []int
	if s.index == 0 {
		order = slices.Concat(d.LhsBatching, own, contracted)
		gradient = s.DotGeneral(s.dy, other, hlo.Dot{
			LhsBatching:    axes[:batch],
			RhsBatching:    d.RhsBatching,
			LhsContracting: axes[batch+len(own):],
			RhsContracting: others,
		})
	} else { // In this order a matrix of weights needs no transpose.
		gradient = s.DotGeneral(other, s.dy, hlo.Dot{
			LhsBatching:    d.RhsBatching,
			RhsBatching:    axes[:batch],
			LhsContracting: others,
			RhsContracting: axes[batch:][:len(others)],
		})
		order = slices.Concat(d.LhsBatching, contracted, own)
	}
	return s.Convert(s.Transpose(gradient, dense.Inverse(order)...), s.x.Elem())
}

// plainConvolution leaves a convolution of NHWC by HWIO, of one element type, with no reversal and no groups
// in the batch. It returns nil if op is one.
func plainConvolution(b hlo.Builder, op *ir.Op) []*ir.Value {
	conv, elem := hlo.ConvOf(op), op.Out(0).Elem()
	spatial := dense.Iota(len(conv.Sizes))
	x := b.Transpose(b.Convert(op.In(0), elem), conv.InputOrder()...)
	kernel := b.Transpose(b.Convert(op.In(1), elem), conv.KernelOrder()...)
	reversed := slices.DeleteFunc(slices.Clone(spatial), func(axis int) bool { return !conv.Reversed[axis] })
	kernel = b.Reverse(kernel, reversed...)
	if groups := conv.BatchGroups; groups > 1 {
		shape, last := x.Shape(), x.Rank()-1
		x = b.Transpose(b.Reshape(x, groups, x.Type().Count()/groups/shape[last], shape[last]), 1, 0, 2)
		shape[0], shape[last] = shape[0]/groups, shape[last]*groups
		x = b.Reshape(x, shape...)
	}
	sameOperands := x == op.In(0) && kernel == op.In(1)
	if sameOperands && slices.IsSorted(conv.OutputOrder()) && !slices.Contains(conv.Reversed, true) {
		return nil
	}
	plain := hlo.Conv{
		ConvLayout:    hlo.ChannelsLast(len(spatial)),
		Window:        conv.Window,
		FeatureGroups: conv.FeatureGroups * conv.BatchGroups,
	}
	return []*ir.Value{b.Transpose(b.Convolution(x, kernel, plain), dense.Inverse(conv.OutputOrder())...)}
}

func inputGradient(s step) *ir.Value {
	conv, kernel := hlo.ConvOf(s.op), s.in(1)
	groups, last := conv.FeatureGroups, kernel.Rank()-1
	// Within each group, the kernel's inputs and outputs change places.
	outputs := kernel.Dim(last) / groups
	kernel = s.Transpose(s.Reshape(kernel, dense.Count(conv.Sizes), kernel.Dim(last-1), groups, outputs), 0, 3, 2, 1)
	kernelShape := append(slices.Clone(conv.Sizes), outputs, s.x.Dim(last))
	kernel = s.Reverse(s.Reshape(kernel, kernelShape...), conv.KernelSpatial...)
	low, high := backwards(conv.Window, s.x.Shape()[1:], s.y.Shape()[1:])
	return s.Convolution(s.dy, kernel, hlo.Conv{
		ConvLayout: conv.ConvLayout, FeatureGroups: groups,
		Window: hlo.Window{
			Strides: conv.BaseDilations, BaseDilations: conv.Strides,
			Dilations: conv.Dilations, Low: low, High: high,
		},
	})
}

// kernelGradient slides the gradient over the input, summing over the batch as if it were the channels.
func kernelGradient(s step) *ir.Value {
	conv, x := hlo.ConvOf(s.op), s.in(0)
	rank := len(conv.Sizes)
	high := mapped(conv.Low, func(axis, low int) int {
		reach := spanned(s.y.Dim(1+axis), conv.Strides[axis]) + spanned(conv.Sizes[axis], conv.Dilations[axis]) - 1
		return reach - spanned(x.Dim(1+axis), conv.BaseDilations[axis]) - low
	})
	return s.Convolution(x, s.dy, hlo.Conv{
		ConvLayout: hlo.ConvLayout{
			InputBatch: rank + 1, InputSpatial: conv.InputSpatial,
			KernelOutput: rank + 1, KernelSpatial: conv.InputSpatial,
			OutputBatch: rank, OutputFeature: rank + 1, OutputSpatial: conv.KernelSpatial,
		},
		Window: hlo.Window{
			Strides: conv.Dilations, Dilations: conv.Strides,
			BaseDilations: conv.BaseDilations, Low: conv.Low, High: high,
		},
		BatchGroups: conv.FeatureGroups,
	})
}
