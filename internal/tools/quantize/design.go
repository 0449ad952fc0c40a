package quantize

import "slices"

// A transformer repeats one block of layers, and a run of it is slow. The noise of a layer is about the product of a
// factor for its block and one for its place in the block. So it is enough to measure each block, and each place.

// design describes which sources of noise are measured together.
type design struct {
	count int
	// The sources from first on form this many blocks, of a period each. The others are measured alone.
	first, blocks, period int
}

const (
	maxPeriod = 32
	// minRepeatedBytes is the cost of the repeated sources from which measuring each alone takes too long.
	minRepeatedBytes = 8 << 20
)

// designFor finds the repetition, in the sources' sizes, that covers the most of them with the shortest period.
func designFor(sources []noiseSource) design {
	best := design{count: len(sources)}
	for period := 2; period <= maxPeriod; period++ {
		for first, end := 0, period; end <= len(sources); end++ {
			if end < len(sources) && sources[end].bytes == sources[end-period].bytes {
				continue
			}
			d := design{count: len(sources), first: first, blocks: (end - first) / period, period: period}
			if d.covered() > max(best.covered(), d.blocks+d.period) && d.isCostly(sources) {
				best = d
			}
			first = end - period + 1
		}
	}
	return best
}

func (d design) covered() int { return d.blocks * d.period }

func (d design) end() int { return d.first + d.covered() }

// isCostly reports whether the repeated sources are all weights, and large ones.
func (d design) isCostly(sources []noiseSource) bool {
	bytes := 0
	for _, n := range sources[d.first:d.end()] {
		if bytes += n.bytes; n.bytes == 0 {
			return false
		}
	}
	return bytes >= minRepeatedBytes
}

// trials returns the sources that are on in each trial: the blocks, the places, and then the other sources.
func (d design) trials() [][]int {
	trials := make([][]int, d.blocks+d.period)
	for i := range d.count {
		if i < d.first || i >= d.end() {
			trials = append(trials, []int{i})
			continue
		}
		block, place := (i-d.first)/d.period, d.blocks+(i-d.first)%d.period
		trials[block], trials[place] = append(trials[block], i), append(trials[place], i)
	}
	return trials
}

// apportion returns the noise of each source, from that of each trial.
func (d design) apportion(noises []float64) []float64 {
	blocks, places, alone := noises[:d.blocks], noises[d.blocks:][:d.period], noises[d.blocks+d.period:]
	total := 1e-300
	for _, noise := range places {
		total += noise
	}
	var repeated []float64
	for _, block := range blocks {
		for _, place := range places {
			repeated = append(repeated, block*(place/total))
		}
	}
	return slices.Concat(alone[:d.first], repeated, alone[d.first:])
}
