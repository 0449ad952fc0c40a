package quantize

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// block is some inputs whose weights make up for one another.
type block struct {
	// inputs are rounded from the last to the first.
	inputs []int
	// compensation[j][i] is how far an error in the weight of inputs[j+1+i] should move that of inputs[j].
	compensation [][]float32
}

const (
	maxBlockSize = 96
	// sampleDamping is the share of the inputs' mean variance that is added to each, since few patches make inputs
	// look more alike than they are.
	sampleDamping = 0.05
)

// blocksOf divides the inputs of one group of channels. Neighbouring pixels of one channel are the most
// alike, so a block has all the taps of its channels.
func (p *patches) blocksOf(inputs strided, width int) (blocks []block) {
	if p.moments != nil {
		return p.moments.blocks()
	}
	size := min(maxBlockSize, p.fitted()/3)
	size = max(size/p.taps*p.taps, min(size, p.taps))
	for first := 0; first < width; first += size {
		c := newCovariance(first, min(size, width-first))
		c.add(inputs, p.fitted())
		blocks = append(blocks, c.factored(dense.Iota(c.n), sampleDamping))
	}
	return blocks
}

// covariance holds the sums of products of n centred inputs, from first on. Only its upper triangle counts.
type covariance struct {
	first, n int
	rows     int
	sums     []float32
}

func newCovariance(first, n int) covariance {
	return covariance{first: first, n: n, sums: make([]float32, n*n)}
}

func (c covariance) at(i, j int) float32 { return c.sums[min(i, j)*c.n+max(i, j)] }

func (c *covariance) add(inputs strided, rows int) {
	inputs = inputs.from(c.first)
	c.rows += rows
	var products lanes
	for i := 0; i < c.n; i += laneCount { // The outer loop is over the lanes, which then stay in the cache.
		for j := range min(i+laneCount, c.n) {
			products.combine(inputs.from(j), inputs.from(i), rows)
			sums := c.sums[j*c.n+i:][:min(laneCount, c.n-i)]
			for lane, product := range products[:len(sums)] {
				sums[lane] += product
			}
		}
	}
}

func (c covariance) trace() (trace float32) {
	for i := range c.n {
		trace += c.at(i, i)
	}
	return trace
}

// factored factors the covariance as Uᵀ·U. The error of a row of weights is then a sum of squares, one for each row
// of U, and each weight, from the last to the first, can bring its own square near zero.
func (c covariance) factored(order []int, damping float32) block {
	n, trace := c.n, c.trace()
	upper := newRows(n, n)
	row := func(j int) []float32 { return upper.values[j*upper.stride:][j:n] }
	var b block
	for j, input := range order {
		b.inputs, b.compensation = append(b.inputs, c.first+input), append(b.compensation, row(j)[1:])
	}
	if !(trace > 1e-20 && trace < 1e30) {
		return b
	}
	var sums lanes
	for j := range n {
		own := row(j)
		for i := 0; i < len(own); i += laneCount {
			sums.combine(upper.from(j), upper.from(j+i), j)
			for lane := range min(laneCount, len(own)-i) {
				own[i+lane] = c.at(order[j], order[j+i+lane]) - sums[lane]
			}
		}
		own[0] = float32(math.Sqrt(float64(max(own[0], 0) + damping*trace/float32(n))))
		divide(b.compensation[j], own[0])
	}
	for j := range n {
		divide(b.compensation[j], row(j)[0])
	}
	return b
}

func divide(values []float32, divisor float32) {
	for i := range values {
		values[i] /= divisor
	}
}
