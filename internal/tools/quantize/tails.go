package quantize

import (
	"math"
	"slices"
)

// bin is a size that some share of the numbers have.
type bin struct{ size, share float64 }

// tail is the positive numbers of a histogram, or the negative ones, by falling magnitude.
type tail struct {
	bins []bin
	// Unseen numbers pass the greatest with the chance rarity, and then by excess on average.
	rarity, excess float64
}

// extremes is how many of the greatest numbers show how fast a tail falls off.
const extremes = 16

// tails returns the negative and the positive tail of the numbers, once they are clamped to an interval.
func (h *histogram) tails(relevant interval) (tails [2]tail) {
	for exponent, row := range h.bins {
		for mantissa := 0; row != nil && mantissa < len(row); mantissa++ {
			if row[mantissa] == 0 {
				continue
			}
			first := uint32(exponent<<mantissaBits|mantissa) << (23 - mantissaBits)
			x, last := math.Float32frombits(first|1<<(22-mantissaBits)), first|(1<<(23-mantissaBits)-1)
			for _, end := range []float32{h.low, h.high} {
				if bits := math.Float32bits(end); bits >= first && bits <= last && (end < 0) == (end == h.low) {
					x = end
				}
			}
			if value := relevant.clamp(float64(x)); value != 0 && first<<1 != 0 {
				side := &tails[0]
				if !(value < 0) {
					side = &tails[1]
				}
				side.bins = append(side.bins, bin{math.Abs(value), float64(row[mantissa]) / float64(h.count)})
			}
		}
	}
	for i := range tails {
		slices.SortStableFunc(tails[i].bins, func(a, b bin) int { return -compareSizes(a.size, b.size) })
		tails[i].extrapolate(float64(h.count))
	}
	return tails
}

// compareSizes puts NaN above all numbers.
func compareSizes(a, b float64) int {
	return int(min(max(int64(math.Float64bits(a))-int64(math.Float64bits(b)), -1), 1))
}

// extrapolate takes the least mean excess of the extremes over the next number. Most tails fall ever faster,
// and a gap below a cluster of extremes says nothing of what lies above it.
func (t *tail) extrapolate(count float64) {
	t.rarity = 1 / (count + 1)
	var sum, seen float64
	for _, b := range t.bins {
		if excess := max(sum-seen*b.size, 0) / max(seen, 1); seen < extremes/3 || excess < t.excess || t.excess == 0 {
			t.excess = excess
		}
		if enough := min(extremes, count/4); seen+b.share*count > enough {
			t.excess = min(t.excess, max(sum-seen*b.size, 0)/enough) // A lone outlier is no tail.
			return
		}
		sum, seen = sum+b.size*b.share*count, seen+b.share*count
	}
}

func (t tail) greatest() float64 {
	if len(t.bins) == 0 {
		return 0
	}
	return t.bins[0].size
}

func (t tail) share() (share float64) {
	for _, b := range t.bins {
		share += b.share
	}
	return share
}

// percentile returns the size that only this share of the numbers pass.
func (t tail) percentile(share float64) float64 {
	for _, b := range t.bins {
		if share -= b.share; share < 0 {
			return b.size
		}
	}
	return t.greatest()
}

// clipping returns the mean square error of cutting sizes off at a limit, with that expected of unseen numbers.
func (t tail) clipping(limit float64) (square float64) {
	for _, b := range t.bins {
		if b.size <= limit {
			break
		}
		square += clippingWeight * b.share * (b.size - limit) * (b.size - limit)
	}
	short := t.greatest() - limit
	switch {
	case t.excess == 0:
		return square
	case short > 0:
		return square + t.rarity*((short+t.excess)*(short+t.excess)+t.excess*t.excess)
	}
	return t.rarity * 2 * t.excess * t.excess * math.Exp(short/t.excess)
}

// spread holds the tails of all the tensors that share a scale: the negative ones, and the positive ones.
type spread [2][]tail

func (s spread) limits(of func(tail) float64) (limits [2]float64) {
	for side, tails := range s {
		for _, t := range tails {
			limits[side] = max(limits[side], of(t))
		}
	}
	return limits
}

// clippingWeight counts an error from clipping as worse than one from rounding: it has one sign, so sums
// of many do not average it out.
const clippingWeight = 2

// leastError returns the limits at which clipping and rounding to this many steps together err least. With
// unclipped, nothing that was seen is clipped.
func (s spread) leastError(steps float64, symmetric, unclipped bool) [2]float64 {
	seen, far := s.limits(tail.greatest), s.limits(func(t tail) float64 { return t.greatest() + 20*t.excess })
	rounded := 0.0 // Zeros have no error.
	for _, t := range slices.Concat(s[0], s[1]) {
		rounded += t.share()
	}
	cost := func(limits [2]float64) float64 {
		step := (limits[0] + limits[1]) / steps
		square := rounded * step * step / 12
		for side, tails := range s {
			for _, t := range tails {
				square += t.clipping(limits[side])
			}
		}
		return square
	}
	var near [2]float64
	if unclipped {
		near = seen
	}
	if symmetric {
		symmetricCost := func(x float64) float64 { return cost([2]float64{x, x}) }
		limit := minimize(max(near[0], near[1]), max(far[0], far[1]), symmetricCost)
		return [2]float64{limit, limit}
	}
	limits := seen
	for iteration := range 4 {
		side := iteration % 2
		limits[side] = minimize(near[side], far[side], func(x float64) float64 {
			trial := limits
			trial[side] = x
			return cost(trial)
		})
		if math.Abs(limits[side]-seen[side]) < seen[side]/steps {
			limits[side] = seen[side] // A bound such as ReLU6's then lies on the grid.
		}
	}
	return limits
}

// minimize finds the least of a convex function between two bounds.
func minimize(low, high float64, f func(float64) float64) float64 {
	for range 30 {
		if third := (high - low) / 3; f(low+third) < f(high-third) {
			high -= third
		} else {
			low += third
		}
	}
	return (low + high) / 2
}
