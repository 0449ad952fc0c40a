package quantize

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// An output's SQNR follows its largest channels. So each channel's noise is also held against that channel's
// own variance. A file does not say which axis holds the channels, so every axis is taken for it.

// moments holds the sums over some numbers.
type moments struct{ count, sum, squares float64 }

func (m *moments) add(x float64) {
	m.count++
	m.sum += x
	m.squares += x * x
}

func (m moments) plus(other moments) moments {
	return moments{count: m.count + other.count, sum: m.sum + other.sum, squares: m.squares + other.squares}
}

func (m moments) mean() float64 { return m.sum / max(m.count, 1) }

func (m moments) variance() float64 { return max(m.squares/max(m.count, 1)-m.mean()*m.mean(), 0) }

// channel holds the sums over one index of one axis.
type channel struct {
	want, got moments
	noise     float64
	active    int // How many of the wanted numbers are not zero.
}

func (c channel) plus(other channel) channel {
	return channel{
		want: c.want.plus(other.want), got: c.got.plus(other.got),
		noise: c.noise + other.noise, active: c.active + other.active,
	}
}

// channels holds the sums of one output, for each axis that keeps its size from call to call.
type channels struct {
	outputRole
	axes [][]channel
	// whole takes all numbers for one channel. It serves an output that has no other, such as one score.
	whole [1]channel
	// notFinite is set if a finite number became a NaN or an infinity.
	notFinite bool
}

// maxChannels bounds the memory of the sums. A longer axis holds positions.
const maxChannels = 1 << 16

func (c *channels) add(got, want *tensor.Tensor) {
	if want.DType() != tensor.Float32 || got.DType() != tensor.Float32 {
		return
	}
	gotShape, wantShape := got.Shape(), want.Shape()
	sameShapes := sameShape(got, want)
	if len(gotShape) != len(wantShape) || !sameShapes && !c.selected {
		return
	}
	if c.axes == nil {
		c.axes = make([][]channel, len(wantShape))
		for axis, size := range wantShape {
			if size > 1 && size <= maxChannels && (!c.selected || axis == len(wantShape)-1) {
				c.axes[axis] = make([]channel, size)
			}
		}
	}
	gotValues, wantValues := dense.Values[float32](got), dense.Values[float32](want)
	for i := 0; sameShapes && i < len(wantValues); i++ {
		c.notFinite = c.notFinite || isFinite(wantValues[i]) && !isFinite(gotValues[i])
	}
	if c.selected {
		addUnordered(c.whole[:], gotValues, wantValues)
	} else {
		addAlong(c.whole[:], len(wantValues), gotValues, wantValues)
	}
	for axis, sums := range c.axes {
		if len(wantShape) != len(c.axes) || wantShape[axis] != len(sums) || gotShape[axis] != len(sums) {
			c.axes[axis] = nil
		} else if c.selected {
			addUnordered(sums, gotValues, wantValues)
		} else {
			addAlong(sums, dense.Count(wantShape[axis+1:]), gotValues, wantValues)
		}
	}
}

// addAlong adds numbers of which runs of this length share a channel.
func addAlong(sums []channel, run int, got, want []float32) {
	for first := 0; first < len(want) && len(sums) > 0; {
		for index := range sums {
			own := &sums[index]
			for i := first; i < first+run; i++ {
				if !isFinite(want[i]) || !isFinite(got[i]) {
					continue
				}
				off := float64(got[i]) - float64(want[i])
				own.want.add(float64(want[i]))
				own.got.add(float64(got[i]))
				own.noise += off * off
				if want[i] != 0 {
					own.active++
				}
			}
			first += run
		}
	}
}

// addUnordered adds rows that need not match in order or in number.
func addUnordered(sums []channel, got, want []float32) {
	for i := 0; i < len(got) && len(sums) > 0; i++ {
		if isFinite(got[i]) {
			sums[i%len(sums)].got.add(float64(got[i]))
		}
	}
	for i := 0; i < len(want) && len(sums) > 0; i++ {
		if isFinite(want[i]) {
			sums[i%len(sums)].want.add(float64(want[i]))
		}
		if want[i] != 0 {
			sums[i%len(sums)].active++
		}
	}
}

const (
	// minValues show a variance. Neighbouring channels that have fewer are judged together.
	minValues = 16
	// Among more than longAxis channels, as in a vocabulary, some pool of minValues is always flat by chance.
	longAxis, minValuesOnLongAxis = 8192, 256
	// minNonzero numbers that are not zero show that a channel carries a signal.
	minNonzero = 8
	// minForMagnitude numbers that are not zero show a channel's size, if not its variance.
	minForMagnitude = 4
	// saturatedStep is the step of an int8 TANH.
	saturatedStep = 1.0 / 128
)

// worst returns the damage of the channel that has most.
func (c *channels) worst() (worst damage) {
	resolution := c.resolution
	if spread := c.greatestSpread(); c.mustVary && spread > 0 {
		resolution = min(resolution, spread/2)
	}
	judge := func(noise, signal float64, subject func() string) {
		if signal = max(signal, resolution*resolution/ruinous); noise > worst.ratio*signal {
			const text = "%s has an error of %.3g, and a signal of only %.3g"
			worst.ratio = noise / signal
			worst.text = fmt.Sprintf(text, subject(), math.Sqrt(noise), math.Sqrt(signal))
		}
	}
	for axis, sums := range c.axes {
		isLast := axis == len(c.axes)-1
		switch {
		case len(sums) < minPositions:
		case !c.calibrated && (len(sums) > longAxis || isLast && hardlyMoves(sums)):
			sums = withNoiseUpTo(sums, 0) // Made-up inputs do not show how far these channels vary.
		case !isLast: // A token now and then is far off, as any one sample may be.
			sums = withNoiseUpTo(sums, medianOf(sums, func(own channel) float64 { return own.noise }))
		}
		c.compare(sums, !isLast, func(index int, noise, signal float64) {
			judge(noise, signal, func() string { return fmt.Sprintf("channel %d of axis %d", index, axis) })
		})
	}
	if !slices.ContainsFunc(c.axes, func(sums []channel) bool { return sums != nil }) {
		c.compare(c.whole[:], !c.calibrated, func(_ int, noise, signal float64) {
			judge(noise, signal, func() string { return "the value" })
		})
	}
	return worst
}

// minPositions is the length from which an axis other than the last is likely to hold positions.
const minPositions = 32

func medianOf(sums []channel, measure func(channel) float64) float64 {
	return slices.Sorted(slices.Values(dense.Map(sums, measure)))[len(sums)/2]
}

// hardlyMoves reports whether most channels stay near their means, as a deep encoder's do on tokens that mean nothing.
func hardlyMoves(sums []channel) bool {
	variance := medianOf(sums, func(own channel) float64 { return own.want.variance() })
	level := medianOf(sums, func(own channel) float64 { return own.want.mean() * own.want.mean() })
	return variance < level/4
}

// withNoiseUpTo caps the noise of each channel that has not become constant.
func withNoiseUpTo(sums []channel, most float64) []channel {
	return dense.Map(sums, func(own channel) channel {
		if stillVaries := own.got.variance() > own.want.variance()/100; stillVaries {
			own.noise = min(own.noise, most)
		}
		return own
	})
}

// compare gives the noise of each channel of an axis, with the signal against which it is to be held.
func (c *channels) compare(sums []channel, mayBeFlat bool, judge func(index int, noise, signal float64)) {
	var pooled, constants channel
	lastConstant, isLong, poolSize := 0, len(sums) > longAxis, float64(minValues)
	if isLong {
		poolSize = minValuesOnLongAxis
	}
	for index, own := range sums {
		if own.want.count < minValues && own.active >= minForMagnitude && !c.selected && c.calibrated && !isLong {
			// A large neighbour would hide it. So few numbers may be small by chance, and count double.
			judge(index, c.noiseOf(own), 2*own.want.squares/own.want.count)
		}
		if pooled = pooled.plus(own); pooled.want.count < poolSize {
			continue
		}
		variance, level := pooled.want.variance(), pooled.want.mean()*pooled.want.mean()
		likelyVariance := variance * varianceMargin(pooled.want.count)
		switch {
		case pooled.active < minNonzero:
		case variance < 1e-10*level: // One constant may lie near zero by chance, so all are judged together.
			constants, lastConstant = constants.plus(pooled), index
		case c.saturates && level > 0.8: // Next to its bound, a step of the result is no damage.
			judge(index, c.noiseOf(pooled), max(likelyVariance, saturatedStep*saturatedStep/ruinous))
		case mayBeFlat: // A row of an image may be all but flat. A tenth of its mean then serves.
			judge(index, c.noiseOf(pooled), max(variance, level/100))
		default:
			judge(index, c.noiseOf(pooled), likelyVariance)
		}
		pooled = channel{}
	}
	if constants.want.count > 0 {
		judge(lastConstant, c.noiseOf(constants), constants.want.squares/constants.want.count)
	}
	// Few calls of a narrow output leave a rest. Its variance is unsure, and counts fourfold.
	varies := pooled.active >= minForMagnitude && pooled.want.variance() > 1e-10*pooled.want.mean()*pooled.want.mean()
	if varies && !mayBeFlat && !c.selected && c.calibrated {
		judge(len(sums)-1, c.noiseOf(pooled), 4*pooled.want.variance())
	}
}

// varianceMargin returns by how much the variance of so few numbers may fall short, in the unluckiest of many channels.
// It stays below 1/ruinous, so a channel that has become constant is always lost.
func varianceMargin(count float64) float64 { return 1 + 400/(count*count) }

// greatestSpread returns the greatest standard deviation of a channel of the last axis, or 0 if none shows one.
func (c *channels) greatestSpread() (spread float64) {
	if len(c.axes) == 0 {
		return 0
	}
	for _, own := range c.axes[len(c.axes)-1] {
		if own.want.count >= minValues {
			spread = max(spread, math.Sqrt(own.want.variance()))
		}
	}
	return spread
}

// noiseOf returns a channel's mean square error.
func (c *channels) noiseOf(own channel) float64 {
	shift := own.got.mean() - own.want.mean()
	switch noise := own.noise / own.want.count; {
	case c.selected:
	case c.coarse: // A channel that is shifted still follows its input, so a shift counts by a quarter.
		return noise - shift*shift*15/16
	default:
		return noise
	}
	// Other rows may rightly be chosen, so only the mean and the spread count, and those by half.
	shrink := math.Sqrt(own.got.variance()) - math.Sqrt(own.want.variance())
	return (shift*shift + shrink*shrink) / 4
}
