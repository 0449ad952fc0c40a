package quantize

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

// rounding is weights as integers with no zero point.
type rounding struct {
	stored *ir.Constant
	// blockScales is set if the weights are in blocks. Otherwise the type of stored has the scales.
	blockScales *ir.Constant
	// shifts holds the mean error of each channel's result, or is nil.
	shifts []float32
}

type roundingKey struct {
	op *ir.Op
	weights
	bits     int
	inBlocks bool
}

// matrix is weights with a row for each channel.
type matrix struct {
	source *ir.Constant
	order  []int // The permutation that brings the channels first.
	axis   int
	bits   int
	rows   *ir.Constant
	steps  steps
	// group is how many weights share a scale: a row, or a block.
	group  int
	scales []float32
	// taps is how many weights of a row meet one input channel, or 0 if their errors are not to be balanced.
	taps int
}

// oneScale is the axis of weights that have a single scale.
const oneScale = -1

func newMatrix(c *ir.Constant, axis, bits int) *matrix {
	m, channels := &matrix{source: c, order: dense.Iota(c.Type().Rank()), axis: axis, bits: bits}, 1
	if axis != oneScale {
		m.order, channels = slices.Insert(slices.Delete(m.order, axis, axis+1), 0, axis), c.Type().Shape()[axis]
	}
	m.rows = c.Transpose(m.order...).Reshape(channels, c.Type().Count()/channels)
	limit := float32(int(1)<<(bits-1) - 1) // Stock kernels misread the most negative integer.
	m.steps, m.group = steps{low: -limit, high: limit}, m.width()
	return m
}

func (m *matrix) height() int { return m.rows.Type().Shape()[0] }
func (m *matrix) width() int  { return m.rows.Type().Shape()[1] }

func (m *matrix) scalesOf(channel int) []float32 {
	groups := m.width() / m.group
	return m.scales[channel*groups:][:groups]
}

// steps holds the least and the greatest integer that a weight may become.
type steps struct{ low, high float32 }

// nearest rounds to such an integer. Adding the constant leaves a float32 no bits for a fraction.
func (s steps) nearest(x float32) float32 {
	const noFraction = 3 << 22
	if x > s.high {
		x = s.high
	} else if x < s.low {
		x = s.low
	}
	return float32(x+noFraction) - noFraction
}

// chooseScales gives each row the scale, of a few, that rounds it with the least error. Clipping the
// greatest weight pays with few bits, and weights that training left on a grid find that grid again.
func (m *matrix) chooseScales() {
	overall, finest := magnitudesIn(m.rows)
	diag.Require(isFinite(overall), "its weights hold a NaN or an infinity")
	shares := []float32{1, 0.97, 0.94, 0.91}
	if m.bits < 8 || m.width() < 64 {
		shares = nil
		for step := range 16 {
			shares = append(shares, 1.05-float32(step)*0.16/float32(m.bits))
		}
		shares = append(shares, 1)
	}
	eachChunk(m.rows, m.width(), func(row []float32) {
		greatest, smallest := magnitudesOf(row)
		best, least := max(overall, 1e-20)/m.steps.high, float32(math.Inf(1))
		try := func(scale float32) {
			if noise := m.steps.noise(row, scale); noise < least {
				best, least = scale, noise
			}
		}
		for i := 0; i < len(shares) && greatest > 1e-30; i++ {
			try(greatest * shares[i] / m.steps.high)
		}
		for _, step := range []float32{finest, smallest} {
			if greatest > 1e-30 && greatest < step*(m.steps.high+0.5) {
				try(step)
			}
		}
		m.scales = append(m.scales, best)
	})
}

// magnitudesOf returns the greatest magnitude among numbers, and the least that is not zero.
func magnitudesOf(values []float32) (greatest, least float32) {
	var high, low uint32 = 0, math.MaxUint32
	for _, x := range values {
		size := math.Float32bits(x) &^ signBit
		high, low = max(high, size), min(low, size-1)
	}
	return math.Float32frombits(high), math.Float32frombits(low + 1)
}

// noise returns the square error of rounding with a scale.
func (s steps) noise(row []float32, scale float32) (noise float32) {
	inverse := 1 / scale
	for _, w := range row {
		exact := w * inverse
		off := s.nearest(exact) - exact
		noise += off * off
	}
	return noise * scale * scale
}

func (m *matrix) roundRow(stored []int8, row []float32, channel int) {
	for i, scale := range m.scalesOf(channel) {
		inverse, first := 1/scale, i*m.group
		for j, w := range row[first:][:m.group] {
			stored[first+j] = int8(m.steps.nearest(w * inverse))
		}
	}
	if m.taps == 0 {
		return
	}
	inverse, limit := 1/m.scales[channel], m.steps.high
	// Inputs mostly share a mean, and neighbouring pixels are alike. Errors that sum to zero cancel on those.
	for first, channels := 0, len(row)/m.taps; m.taps > 1 && channels > 1 && first < channels; first++ {
		balance(stored[first:len(row)], row[first:], channels, inverse, limit)
	}
	balance(stored, row, 1, inverse, limit)
}

// balance rounds a few weights the other way, those nearest to a tie, so that the errors of every
// stride'th one sum to at most half a step.
func balance(stored []int8, row []float32, stride int, inverse, limit float32) {
	var sum float32
	for i := 0; i < len(row); i += stride {
		sum += float32(stored[i]) - row[i]*inverse
	}
	sign := float32(math.Copysign(1, float64(sum)))
	var room [32]int
	flips, excess := room[:0], func(i int) float32 { return sign * (float32(stored[i]) - row[i]*inverse) }
	count := min(int(sign*sum+0.5), len(room)-1)
	for i, least := 0, float32(0.25); i < len(row) && count > 0; i += stride {
		if own := excess(i); own > least && sign*float32(stored[i]) > -limit {
			place := sort.Search(len(flips), func(j int) bool { return excess(flips[j]) < own })
			if flips = slices.Insert(flips, place, i); len(flips) >= count {
				flips, least = flips[:count], excess(flips[count-1])
			}
		}
	}
	for _, i := range flips {
		stored[i] -= int8(sign)
	}
}

// nearestIntegers rounds the weights with no knowledge of the data, when they are needed.
func (m *matrix) nearestIntegers() *ir.Constant {
	name := fmt.Sprint("rounded ", m.steps, m.taps, dense.Fingerprint(dense.Bytes(m.scales)))
	width := m.width()
	return m.rows.Piecewise(m.rows.Type().WithElem(ir.I8), name, width, func(first int, dst, src *tensor.Tensor) {
		stored, values := dense.Values[int8](dst), dense.Values[float32](src)
		for start := 0; start < len(values); start += width {
			m.roundRow(stored[start:], values[start:][:width], (first+start)/width)
		}
	})
}

// inRows gives rows of integers the shape of the weights, and their scales.
func (m *matrix) inRows(rows *ir.Constant, shifts []float32) *rounding {
	storage, shape := ir.Signed(m.bits), m.source.Type().Shape()
	q := symmetricQuant(storage, len(m.scales))
	q.Axis = m.axis
	for _, scale := range m.scales {
		q.Scales = append(q.Scales, float64(scale))
	}
	if len(q.Scales) == 1 {
		q.Axis = oneScale
	}
	integers := rows.Reshape(dense.Pick(shape, m.order)...).Transpose(dense.Inverse(m.order)...)
	return &rounding{stored: integers.As(ir.Tensor(ir.Quantized(q), shape...)), shifts: shifts}
}

// round quantizes an op's weights, with scales no less than floors if those are given.
func (s *calibratedModel) round(key roundingKey, floors []float32) *rounding {
	m := newMatrix(key.op.In(key.operand).Constant(), key.axis, key.bits)
	if shape := m.source.Type().Shape(); key.op.Is(tfl.Conv2D, tfl.DepthwiseConv2D) {
		m.taps = shape[1] * shape[2]
	} else if !key.op.Is(tfl.Gather, tfl.EmbeddingLookup) {
		m.taps = 1
	}
	finish := m.inRows
	if key.inBlocks && suitsBlocks(m.rows) {
		m.chooseBlockScales()
		finish = m.inBlocks
	} else if err := diag.Try(key.op.Loc, m.chooseScales); err != nil {
		diag.Throw(err)
	}
	for channel, floor := range floors {
		m.scales[channel] = max(m.scales[channel], floor)
	}
	p := s.patches[key.op]
	if p == nil || p.count < minPatches {
		return finish(m.nearestIntegers(), nil)
	}
	_, mayFit := s.leader(key.op)
	mayReround := mayFit && floors == nil
	var stored []int8
	var shifts []float32
	m.rows.Borrow(func(rows *tensor.Tensor) { stored, shifts = p.refine(m, dense.Values[float32](rows), mayReround) })
	if !mayReround {
		return finish(m.nearestIntegers(), shifts) // The same integers, in a form that the file holds only once.
	}
	return finish(ir.ConstantOf(dense.Of(stored, m.rows.Type().Shape()...)), shifts)
}

// symmetricQuant describes integers with a zero point of 0 in each channel. The caller adds the scales.
func symmetricQuant(storage *ir.Type, channels int) ir.Quant {
	low, high := storage.IntRange()
	return ir.Quant{
		Storage:    storage,
		Expressed:  ir.F32,
		Min:        low,
		Max:        int64(high),
		ZeroPoints: make([]int64, channels),
	}
}

// quantizedConstant rounds a constant to a type with one scale, when its elements are needed.
func quantizedConstant(c *ir.Constant, typ *ir.Type, name string) *ir.Constant {
	return c.Piecewise(typ, name, 1, func(_ int, dst, src *tensor.Tensor) {
		copy(dst.Bytes(), compare.Stored(typ, src).Bytes())
	})
}
