package quantize

import (
	"math"
	"sync"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// mantissaBits is how many bits of a float's mantissa choose its bin.
const mantissaBits = 6

// histogram counts numbers by their sign, exponent and first bits, so it needs no range beforehand.
type histogram struct {
	bins      [1 << 9]*[1 << mantissaBits]int64
	count     int64
	low, high float32
}

func newHistogram() *histogram {
	return &histogram{low: float32(math.Inf(1)), high: float32(math.Inf(-1))}
}

// tally has every bin, so that counting needs no test. Neighbours count apart, since they often share a bin
// and would wait for one another.
type tally [1 << (9 + mantissaBits)][2]uint32

// tallies are all zeros while they are not in use.
var tallies = sync.Pool{New: func() any { return new(tally) }}

const signBit = 1 << 31

// count returns the bits of the negative number and of the positive one that lie farthest from zero. Where
// there is none of a sign, it returns those of another.
func (t *tally) count(numbers []uint32) (negative uint32, positive int32) {
	positive = math.MinInt32
	for i := 1; i < len(numbers); i += 2 {
		a, b := numbers[i-1], numbers[i]
		t[a>>(23-mantissaBits)][0]++
		t[b>>(23-mantissaBits)][1]++
		negative, positive = max(negative, a, b), max(positive, int32(a), int32(b))
	}
	last := numbers[len(numbers)-1]
	t[last>>(23-mantissaBits)][0] += uint32(len(numbers) % 2)
	return max(negative, last), max(positive, int32(last))
}

// add takes at least one number.
func (h *histogram) add(values []float32) {
	t := tallies.Get().(*tally)
	negative, positive := t.count(dense.View[uint32](dense.Bytes(values)))
	low, high := math.Float32frombits(negative), math.Float32frombits(uint32(positive))
	switch hasZero := t[0] != [2]uint32{}; {
	case negative < signBit && hasZero:
		low = 0
	case negative < signBit || positive < 0:
		extent := extentOf(values)
		low, high = float32(extent.low), float32(extent.high)
	}
	// Apart from zeros, the numbers lie within a few exponents of the greatest.
	left := len(values) - h.take(t, 0) - h.take(t, signBit>>23)
	for exponent := max(negative&^signBit, uint32(max(positive, 0))) >> 23; left > 0; exponent-- {
		left -= h.take(t, exponent) + h.take(t, exponent|signBit>>23)
	}
	tallies.Put(t)
	h.low, h.high, h.count = min(h.low, low), max(h.high, high), h.count+int64(len(values))
}

// take moves the counts of one sign and exponent out of a tally, and returns their sum.
func (h *histogram) take(t *tally, exponent uint32) (sum int) {
	row := t[exponent<<mantissaBits:][:1<<mantissaBits]
	for i, counts := range row {
		if counts == [2]uint32{} {
			continue
		}
		if h.bins[exponent] == nil {
			h.bins[exponent] = new([1 << mantissaBits]int64)
		}
		count := int(counts[0]) + int(counts[1])
		h.bins[exponent][i] += int64(count)
		row[i], sum = [2]uint32{}, sum+count
	}
	return sum
}

// extentOf is several times faster than slices.Min and slices.Max, and like them gives NaN if it meets one.
func extentOf(values []float32) interval {
	low, high := values[0], values[0]
	for _, x := range values {
		switch {
		case x >= low && x <= high:
		case x < low:
			low = x
		case x > high:
			high = x
		default:
			return interval{math.NaN(), math.NaN()}
		}
	}
	return interval{float64(low), float64(high)}
}
