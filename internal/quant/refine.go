package quant

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Two refinements use a layer's patches. Bias correction takes the mean error of each channel off its
// bias. Error-aware rounding lets each weight make up for the errors of those whose inputs go with its own.
// Both are fitted to three quarters of the patches, and kept only if they err less on the rest.

// inputs is what the weights of one group of channels multiply.
type inputs struct {
	// columns holds, for each weight of a row, its input in every patch.
	columns [][]float32
	// means holds their means over the patches that are fitted to, and allMeans over all.
	means, allMeans []float32
	blocks          []block
}

// block is weights that make up for one another.
type block struct {
	weights []int
	// pulls[j][i] is how far an error in weight j+1+i should move weight j.
	pulls [][]float32
}

const (
	mostInBlock = 96
	// damping is the share of the inputs' mean variance that is added to each, since few patches make inputs
	// look more alike than they are.
	damping = 0.05
	// testWork bounds the multiplications that go into the choice.
	testWork = 1 << 22
)

// refine returns rows of integers if they beat the nearest ones, and the shifts if they help.
func (p *patches) refine(m *matrix, values []float32, mayReround bool) (rows *ir.Constant, shifts []float32) {
	width, channels, fitted := m.width(), len(m.scales), len(p.rows)*3/4
	groups := make([]*inputs, p.taps*p.channels/width)
	for g := range groups {
		groups[g] = p.inputsOf(g, width/p.taps, fitted, mayReround)
	}
	stored, errs := make([]int8, len(values)), make([]float32, width)
	round := func(channel int, aware bool) *inputs {
		in, row, own := groups[channel*len(groups)/channels], values[channel*width:][:width], stored[channel*width:][:width]
		if m.roundRow(own, row, channel); aware {
			in.reround(own, row, m.scales[channel], m.limit())
		}
		for i, w := range row {
			errs[i] = float32(own[i])*m.scales[channel] - w
		}
		return in
	}
	var plain, shifted, rerounded float64
	for channel := 0; channel < channels; channel += 1 + len(values)*(len(p.rows)-fitted)/testWork {
		without, with := round(channel, false).heldOutErrors(errs, fitted)
		_, aware := round(channel, true).heldOutErrors(errs, fitted)
		plain, shifted, rerounded = plain+without, shifted+with, rerounded+aware
	}
	aware := rerounded < min(plain, shifted)
	if !aware && !(shifted < plain) {
		return nil, nil
	}
	for channel := range channels {
		shifts = append(shifts, dot(round(channel, aware).allMeans, errs))
	}
	if aware {
		rows = ir.ConstantOf(dense.Of(stored, channels, width))
	}
	return rows, shifts
}

func (p *patches) inputsOf(group, channels, fitted int, withBlocks bool) *inputs {
	in, width := &inputs{}, p.taps*channels
	all := make([]float32, width*len(p.rows))
	in.columns = slices.Collect(slices.Chunk(all, len(p.rows)))
	for r, row := range p.rows {
		for tap := range p.taps {
			for c, x := range row[tap*p.channels+group*channels:][:channels] {
				in.columns[tap*channels+c][r] = x
			}
		}
	}
	for _, column := range in.columns {
		in.means, in.allMeans = append(in.means, mean(column[:fitted])), append(in.allMeans, mean(column))
	}
	// Neighbouring pixels of one channel are the most alike, so a block has all the taps of its channels.
	var order []int
	for i := range width {
		order = append(order, i%p.taps*channels+i/p.taps)
	}
	if size := min(mostInBlock, fitted/3); withBlocks && size > 1 {
		for weights := range slices.Chunk(order, max(size/p.taps*p.taps, min(size, p.taps))) {
			in.blocks = append(in.blocks, in.blockOf(weights, fitted))
		}
	}
	return in
}

// blockOf factors the inputs' covariance as L·Lᵀ. The error of a row is then a sum of squares, one for
// each column of L, and each weight, from the last to the first, can bring its own square near zero.
func (in *inputs) blockOf(weights []int, fitted int) block {
	n := len(weights)
	centred, lower, trace := make([][]float32, n), make([][]float32, n), float32(0)
	for i, w := range weights {
		centred[i] = slices.Clone(in.columns[w][:fitted])
		for r := range centred[i] {
			centred[i][r] -= in.means[w]
		}
		trace += dot(centred[i], centred[i])
	}
	if !(trace > 1e-20 && trace < 1e30) {
		return block{}
	}
	b, ridge := block{weights, make([][]float32, n)}, damping*trace/float32(n)
	for i := range n {
		lower[i] = make([]float32, i+1)
		for j := range i + 1 {
			rest := dot(centred[i], centred[j]) - dot(lower[i][:j], lower[j])
			if j == i {
				lower[i][i] = float32(math.Sqrt(float64(max(rest, 0) + ridge)))
			} else {
				lower[i][j] = rest / lower[j][j]
				b.pulls[j] = append(b.pulls[j], lower[i][j]/lower[j][j])
			}
		}
	}
	return b
}

func (in *inputs) reround(stored []int8, row []float32, scale, limit float32) {
	var errs [mostInBlock]float32
	for _, b := range in.blocks {
		for j, w := range slices.Backward(b.weights) {
			steps := nearest((row[w]-dot(b.pulls[j], errs[j+1:]))/scale, limit)
			stored[w], errs[j] = int8(steps), steps*scale-row[w]
		}
	}
}

// heldOutErrors returns the square error that errors in a row's weights make, without a shift and with it.
func (in *inputs) heldOutErrors(errs []float32, fitted int) (without, with float64) {
	sums := make([]float32, len(in.columns[0])-fitted)
	for i, e := range errs {
		for r, x := range in.columns[i][fitted:][:len(sums)] {
			sums[r] += e * x
		}
	}
	shift := dot(in.means, errs)
	for _, sum := range sums {
		without, with = without+float64(sum*sum), with+float64((sum-shift)*(sum-shift))
	}
	return without, with
}

// dot runs over the length of a, in four sums that do not wait for one another.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	b = b[:len(a)]
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return s0 + s1 + s2 + s3
}

func mean(values []float32) float32 {
	var sum float64
	for _, x := range values {
		sum += float64(x)
	}
	return float32(sum / float64(len(values)))
}
