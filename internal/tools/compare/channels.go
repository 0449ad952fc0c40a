package compare

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// A Gap holds each error against the size of the whole result, so a large channel can hide a wrong small one.
// But an element may also be small because its terms cancel, and then its error is that of the terms. Moving
// the inputs and weights a little tells the two apart: the element moves in proportion to its terms.

// Scales judges results by the size of each element's own terms.
type Scales struct {
	Module    ir.Module
	Files     fs.FS
	Calls     []Call // What the module gave.
	Tolerance float64

	nudged [][]Call // By trial, made as they are needed.
}

// maxTrials makes it unlikely that an element with large terms stands still in every trial.
const maxTrials = 5

// Hidden returns the gap of an element that is wrong by its own scale, in the result that another module
// gave for one of the calls. It reports false if there is none. The result must have the wanted type.
func (s *Scales) Hidden(ctx context.Context, call int, output string, got *tensor.Tensor) (Gap, bool) {
	wanted := s.Calls[call].Outputs[output]
	typ := ir.TypeOf(wanted)
	if !typ.IsFloat() || wanted.Len() == 0 {
		return Gap{}, false
	}
	xs, ys := numbers(got), numbers(wanted)
	suspects := offTheirChannels(xs, ys, wanted.Shape(), s.Tolerance)
	for trial := 0; trial < maxTrials && len(suspects) > 0; trial++ {
		moved := s.moved(ctx, trial, call, output)
		if moved == nil {
			continue
		}
		suspects = slices.DeleteFunc(suspects, func(e suspect) bool {
			terms := math.Abs(moved[e.index]-ys[e.index]) / s.share()
			return !isFinite(terms) || e.off <= s.Tolerance*(e.scale+terms)
		})
	}
	if len(suspects) == 0 {
		return Gap{}, false
	}
	worst := slices.MaxFunc(suspects, func(a, b suspect) int { return cmp.Compare(a.off/a.scale, b.off/b.scale) })
	text := example(worst.index, typ, xs[worst.index], ys[worst.index])
	return Gap{Size: worst.off / worst.scale, Example: text}, true
}

func (s *Scales) share() float64 { return min(max(s.Tolerance/10, 1e-4), 0.01) }

// moved returns an output as a trial gave it, or nil if the trial failed or changed its shape.
func (s *Scales) moved(ctx context.Context, trial, call int, output string) []float64 {
	if trial == len(s.nudged) {
		nudge := Nudge{Share: s.share(), Seed: uint64(trial)}
		// Calls that fail explain nothing.
		made, _ := Replay(ctx, nudge.Module(s.Module), s.Files, nudge.Calls(s.Calls))
		s.nudged = append(s.nudged, made)
	}
	if call >= len(s.nudged[trial]) {
		return nil
	}
	result := s.nudged[trial][call].Outputs[output]
	if ir.TypeOf(result) != ir.TypeOf(s.Calls[call].Outputs[output]) {
		return nil
	}
	return numbers(result)
}

type suspect struct {
	index      int
	off, scale float64
}

// tiny is the error below which devices may take numbers for zero.
const tiny = 1e-30

// offTheirChannels returns the elements whose error is too great for the smallest slice that they lie in. Any
// axis may be that of the channels.
func offTheirChannels(got, want []float64, shape []int, tolerance float64) (suspects []suspect) {
	strides := dense.Strides(shape)
	sizes := make([][]float64, len(shape))
	for axis := range shape {
		sizes[axis] = sliceSizes(want, shape[axis], strides[axis])
	}
	for i, y := range want {
		off := math.Abs(got[i] - y)
		if !isFinite(off) || off <= tolerance*math.Abs(y)+tiny {
			continue
		}
		least := math.Abs(y)
		for axis, stride := range strides {
			if size := sizes[axis][i/stride%shape[axis]]; axis == 0 || size < least {
				least = size
			}
		}
		if scale := math.Abs(y) + least; off > tolerance*scale {
			suspects = append(suspects, suspect{index: i, off: off, scale: scale})
		}
	}
	return suspects
}

// sliceSizes returns the root mean square of the finite values at each index of one axis.
func sliceSizes(values []float64, count, stride int) []float64 {
	sizes := make([]float64, count)
	for i, value := range values {
		if isFinite(value) {
			sizes[i/stride%count] += value * value
		}
	}
	for i, sum := range sizes {
		sizes[i] = math.Sqrt(sum / float64(len(values)/count))
	}
	return sizes
}
