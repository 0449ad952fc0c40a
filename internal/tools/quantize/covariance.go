package quantize

import "math"

// block is the inputs, from first on, whose weights make up for one another.
type block struct {
	first int
	// compensation[j][i] is how far an error in weight j+1+i should move weight j.
	compensation [][]float32
}

const (
	maxBlockSize = 96
	// damping is the share of the inputs' mean variance that is added to each, since few patches make inputs
	// look more alike than they are.
	damping = 0.05
)

// blocksOf divides the inputs of one group of channels. Neighbouring pixels of one channel are the most
// alike, so a block has all the taps of its channels.
func (p *patches) blocksOf(inputs strided, width int) (blocks []block) {
	size := min(maxBlockSize, p.fitted()/3)
	size = max(size/p.taps*p.taps, min(size, p.taps))
	for first := 0; first < width; first += size {
		blocks = append(blocks, block{first, compensationOf(inputs.from(first), min(size, width-first), p.fitted())})
	}
	return blocks
}

// compensationOf factors the covariance of n centred inputs as Uᵀ·U. The error of a row of weights is then a sum of
// squares, one for each row of U, and each weight, from the last to the first, can bring its own square near zero.
func compensationOf(inputs strided, n, rows int) (compensation [][]float32) {
	upper, trace := strided{make([]float32, n*n+laneCount), n}, float32(0)
	row := func(j int) []float32 { return upper.values[j*n+j : j*n+n] }
	var sums lanes
	for i := 0; i < n; i += laneCount { // The outer loop is over the lanes, which then stay in the cache.
		for j := range min(i+laneCount, n) {
			sums.combine(inputs.from(j), inputs.from(i), rows)
			copy(upper.values[j*n+i:j*n+n], sums[:])
		}
	}
	for j := range n {
		compensation, trace = append(compensation, row(j)[1:]), trace+row(j)[0]
	}
	if !(trace > 1e-20 && trace < 1e30) {
		clear(upper.values)
		return compensation
	}
	for j := range n {
		own := row(j)
		for i := 0; i < len(own); i += laneCount {
			sums.combine(upper.from(j), upper.from(j+i), j)
			for lane := range min(laneCount, len(own)-i) {
				own[i+lane] -= sums[lane]
			}
		}
		own[0] = float32(math.Sqrt(float64(max(own[0], 0) + damping*trace/float32(n))))
		divide(compensation[j], own[0])
	}
	for j := range n {
		divide(compensation[j], row(j)[0])
	}
	return compensation
}

func divide(values []float32, divisor float32) {
	for i := range values {
		values[i] /= divisor
	}
}
