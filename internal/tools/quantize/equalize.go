package quantize

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// An activation has one scale for all its channels, so the narrow ones get few steps. Equalization widens
// them in the layer that makes them, and narrows them again in the weights of the layers that read them.

const (
	// minRows is how many numbers must show a channel's size.
	minRows = 256
	maxGain = 16
	// headroom leaves space for a channel to pass the size that calibration saw.
	headroom = 0.85
	// leastMeanGain is the gain, on average over a layer's channels, that is worth a second calibration.
	leastMeanGain = 1.1
)

// equalizedSuffix marks the nodes whose values are no longer the source's, so that diff does not compare them.
const equalizedSuffix = "/equalized"

// mayEqualize is false for sixteen bits, in which narrow channels have steps enough, and once it is done.
func (s *calibratedModel) mayEqualize() bool { return s.Mode == Int8 && s.m == s.source }

// equalized returns an equalized copy, which has yet to observe what changed, or nil if nothing does.
func (s *calibratedModel) equalized(p plan) *calibratedModel {
	mapping, widened := ir.Mapping{}, map[*ir.Value]bool{}
	m := ir.Module{Op: s.m.Op.Clone(mapping)}
	copyOf := func(op *ir.Op) *ir.Op { return mapping[op.Out(0)].Producer() }
	for op := range s.m.Walk() {
		sizes := s.channels[op]
		hasStatistics := sizes != nil && sizes.rows >= minRows
		activationScales := slices.Contains([]any{"NONE", "RELU", "RELU6"}, op.Attr(tfl.Activation))
		if !hasStatistics || p.precisions[op] != asInteger || !activationScales {
			continue
		}
		between, readers := p.readersOf(op.Out(0), len(sizes.greatest))
		gains := gainsFor(sizes.greatest, readers)
		if gains == nil {
			continue
		}
		scale(copyOf(op), 1, weightsOf(op)[0].axis, gains)
		if bias := len(op.Operands()) - 1; !tfl.Absent(op.In(bias)) {
			scale(copyOf(op), bias, op.In(bias).Rank()-1, gains)
		}
		for _, reader := range readers {
			last := reader.In(1).Rank() - 1
			losses := make([]float32, reader.In(1).Dim(last))
			for i := range losses {
				losses[i] = 1 / gains[i*len(gains)/len(losses)]
			}
			scale(copyOf(reader), 1, last, losses)
		}
		for _, op := range append(between, op) {
			copyOf(op).Loc.Node += equalizedSuffix
			widened[op.Out(0)] = true
		}
	}
	if len(widened) == 0 {
		return nil
	}
	s.run(m, passes.RemoveDeadCode)
	next := s.newCalibratedModel(m)
	for v, h := range s.histograms {
		if !widened[v] {
			next.histograms[mapping[v]] = h
		}
	}
	for layer, p := range s.patches {
		if !widened[dataOf(layer)] {
			next.patches[copyOf(layer)] = p
		}
	}
	for key, r := range s.roundings {
		if isLayer(key.op) && !widened[dataOf(key.op)] && !widened[key.op.Out(0)] {
			key.op = copyOf(key.op)
			next.roundings[key] = r
		}
	}
	return next
}

func scale(op *ir.Op, operand, axis int, factors []float32) {
	op.SetIn(operand, tfl.Constant(ir.Before(op), op.In(operand).Constant().Scale(axis, factors)))
}

// readersOf follows a value to the layers that read its channels. It returns none if anything else does.
func (p plan) readersOf(v *ir.Value, channels int) (between, layers []*ir.Op) {
	for values := []*ir.Value{v}; len(values) > 0; values = values[1:] {
		for _, use := range values[0].Uses() {
			switch op := use.Op; {
			case p.precisions[op] != asInteger || values[0].Rank() < 1 || values[0].Dim(-1) != channels:
				return nil, nil
			case isLayer(op) && (op.Is(tfl.DepthwiseConv2D) || op.In(1).Dim(-1) == channels):
				layers = append(layers, op)
			case commutesWithGains(op):
				between, values = append(between, op), append(values, op.Out(0))
			default:
				return nil, nil
			}
		}
	}
	return between, layers
}

// commutesWithGains reports whether an op treats each channel by itself, and f(k·x) = k·f(x) for positive k.
func commutesWithGains(op *ir.Op) bool {
	last := op.In(0).Rank() - 1
	switch op.Def {
	case tfl.Relu, tfl.LeakyRelu, tfl.ResizeBilinear, tfl.ResizeNearestNeighbor:
		return true
	case tfl.MaxPool2D, tfl.AveragePool2D:
		return op.Str(tfl.Activation) == "NONE" || op.Str(tfl.Activation) == "RELU"
	case tfl.Pad:
		margins, known := op.In(1).Ints()
		return known && slices.Equal(margins[2*last:], []int{0, 0})
	case tfl.Mean:
		axes, known := op.In(1).Ints()
		return known && !slices.Contains(axes, last) && !slices.Contains(axes, -1)
	}
	return false
}

// gainsFor evens channels out wholly if each reader has a scale for each. Otherwise it goes half way, since
// the readers' weights become as uneven as the channels were. It returns nil if that gains little.
func gainsFor(sizes []float32, readers []*ir.Op) []float32 {
	power, widest := 1.0, float64(slices.Max(sizes))
	if slices.ContainsFunc(readers, func(op *ir.Op) bool { return !op.Is(tfl.DepthwiseConv2D) }) {
		power = 0.5
	}
	gains, logSum := make([]float64, len(sizes)), 0.0
	for i, size := range sizes {
		if gains[i] = 1; size > 0 {
			gains[i] = min(max(math.Pow(headroom*widest/float64(size), power), 1), maxGain)
		}
		logSum += math.Log(gains[i])
	}
	if len(readers) == 0 || !isFinite(widest) || logSum < math.Log(leastMeanGain)*float64(len(sizes)) {
		return nil
	}
	return dense.Numbers[float32](dense.Vector(gains...))
}
