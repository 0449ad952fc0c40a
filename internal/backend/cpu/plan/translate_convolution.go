package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// run is count indices, from first on, step apart.
type run struct{ first, count, step int }

// phase is a set of a convolution's outputs along one axis that all use the same taps. An ordinary
// convolution has one. A transposed one, whose input is spread out with holes, has several, and so
// never multiplies by a hole.
type phase struct {
	outputs, taps run
	// Output i and tap j of the runs read input source + i·perOutput + j·perTap.
	source, perOutput, perTap int
}

func phasesOf(w stablehlo.Window, axis, outputs int) []phase {
	spread, stride, dilation := w.BaseDilations[axis], w.Strides[axis], w.Dilations[axis]
	period, tapStep := spread/dense.GCD(stride, spread), spread/dense.GCD(dilation, spread)
	var phases []phase
	for first := range min(period, outputs) {
		p := phase{
			outputs:   run{first, dense.CeilDiv(outputs-first, period), period},
			perOutput: period * stride / spread, perTap: tapStep * dilation / spread,
		}
		for tap := range min(tapStep, w.Sizes[axis]) {
			if at := first*stride + tap*dilation - w.Low[axis]; at%spread == 0 {
				p.taps, p.source = run{tap, dense.CeilDiv(w.Sizes[axis]-tap, tapStep), tapStep}, at/spread
			}
		}
		phases = append(phases, p)
	}
	return phases
}

func (t *translator) convolution(op *ir.Op) (array, bool) {
	conv := stablehlo.ConvOf(op)
	if !computableOp(op) {
		return array{}, false
	}
	x, kernel := t.in(op.In(0)).transposed(conv.InputOrder()), t.factor(op.In(1)).transposed(conv.KernelOrder())
	result := temporary(op.Out(0).Type().DType(), dense.Pick(op.Out(0).Shape(), conv.OutputOrder()))
	for axis, size := range conv.Sizes {
		if conv.Reversed[axis] {
			kernel = kernel.along(axis, size-1, size, -1)
		}
	}
	t.direct(conv, t.widened(x, minReuse), t.widened(kernel, minReuse), result)
	return result.transposed(dense.Inverse(conv.OutputOrder())), true
}

func zeroOf(dtype tensor.DType) array {
	return wholeOf(&Buffer{Storage: Constant, Type: dtype, Count: 1, Constant: ir.ConstantOf(dense.Zeros(dtype))}, nil)
}

// direct convolves arrays laid out as NHWC and HWIO, phase by phase.
func (t *translator) direct(conv stablehlo.Conv, x, kernel, result array) {
	low, high := zeros(len(x.shape)), zeros(len(x.shape))
	phases, counts := make([][]phase, len(conv.Sizes)), zeros(len(conv.Sizes))
	for axis := range phases {
		phases[axis] = phasesOf(conv.Window, axis, result.shape[1+axis])
		counts[axis] = len(phases[axis])
		for _, p := range phases[axis] {
			if p.taps.count > 0 {
				last := p.source + (p.outputs.count-1)*p.perOutput + (p.taps.count-1)*p.perTap
				low[1+axis], high[1+axis] = max(low[1+axis], -p.source), max(high[1+axis], last+1-x.shape[1+axis])
			}
		}
	}
	bare := x
	if x = t.padded(x, zeroOf(x.Buffer.Type), low, high, zeros(len(x.shape))); x.Buffer != bare.Buffer && len(x.shape) == 4 {
		x.Buffer.Frame = Frame{
			Image: x.Strides[0], Line: x.Strides[1], Pixel: x.Strides[2],
			Top: low[1], Bottom: low[1] + bare.shape[1], Left: low[2], Right: low[2] + bare.shape[2],
		}
	}
	for choice := range dense.Indices(counts) {
		chosen := make([]phase, len(phases))
		for axis, i := range choice {
			chosen[axis] = phases[axis][i]
			chosen[axis].source += low[1+axis]
		}
		t.convolve(conv, x, kernel, result, chosen)
	}
}

// convolve computes one phase. Its loops are: batch, outputs, group and feature; then taps and input feature.
func (t *translator) convolve(conv stablehlo.Conv, x, kernel, result array, phases []phase) {
	spatial := len(phases)
	var taps, perOutput, perTap []int
	for axis, p := range phases {
		result = result.along(1+axis, p.outputs.first, p.outputs.count, p.outputs.step)
		kernel = kernel.along(axis, p.taps.first, p.taps.count, p.taps.step)
		x.Offset += p.source * x.Strides[1+axis]
		taps = append(taps, p.taps.count)
		perOutput, perTap = append(perOutput, p.perOutput*x.Strides[1+axis]), append(perTap, p.perTap*x.Strides[1+axis])
	}
	groups := conv.FeatureGroups * conv.BatchGroups
	inputs, features := kernel.shape[spatial], kernel.shape[spatial+1]/groups
	perGroup := inputs * x.Strides[spatial+1]
	if conv.BatchGroups > 1 {
		perGroup = result.shape[0] * x.Strides[0]
	}
	perFeature := kernel.Strides[spatial+1]
	grouped := array{
		shape: slices.Concat(result.shape[:1+spatial], []int{groups, features}),
		View:  result.withStrides(result.Strides[:1+spatial], []int{features, 1}),
	}
	xOuter := slices.Concat(x.Strides[:1], perOutput, []int{perGroup, 0})
	kernelOuter := append(zeros(1+spatial), features*perFeature, perFeature)
	perInput, kernelPerInput := x.Strides[spatial+1], kernel.Strides[spatial]
	kernelIsImages := kernel.Buffer.Storage != Constant && spatial > 0 && kernelPerInput > kernel.Strides[0]
	if !kernelIsImages || kernel.count() <= nearElements || result.Buffer.Type != tensor.Float32 {
		windows := x.withStrides(xOuter, perTap, []int{perInput})
		weights := kernel.withStrides(kernelOuter, kernel.Strides[:spatial+1])
		t.contract(grouped, append(taps, inputs), windows, weights)
		return
	}
	// This is a filter's gradient, whose kernel is a whole batch of images. It is summed a few images at a time.
	each := inputs
	for each > 1 && (inputs%each != 0 || kernel.count()/inputs*each > nearElements) {
		each--
	}
	partials := temporary(tensor.Float32, append([]int{inputs / each}, grouped.shape...))
	t.contract(partials, append([]int{each}, taps...),
		x.withStrides([]int{each * perInput}, xOuter, []int{perInput}, perTap),
		kernel.withStrides([]int{each * kernelPerInput}, kernelOuter, []int{kernelPerInput}, kernel.Strides[:spatial]))
	partials = partials.transposed(append(dense.Iota(len(partials.shape))[1:], 0))
	n := &Nest{located: t.located, Dims: partials.shape, Outer: len(grouped.shape), Combine: stablehlo.Add}
	n.Term = n.load(partials.View)
	t.store(n, grouped, reduction(n))
}

// nearElements is how many floats can be read again and again from the second-level cache, beside others.
const nearElements = 1 << 15
