package quantize

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// secondMoments sums the products of a dense layer's inputs with one another, over any amount of data. Only the
// inputs within a span are paired, which bounds the memory.
type secondMoments struct {
	width int
	spans []covariance
	// origin is taken off each row, so that a large mean does not drown the rest. It is the mean of the first rows.
	origin []float32
	// waiting holds the rows that are not yet in the sums.
	waiting strided
	count   int
}

const (
	maxSpan = 2048
	// maxMomentBytes bounds the moments of a whole model, unless even spans of maxBlockSize need more.
	maxMomentBytes = 512 << 20
	rowsAtOnce     = 128
)

// spanFor returns the longest span with which the moments of inputs of these widths fit in so many bytes.
func spanFor(widths []int, bytes int) int {
	for span := maxSpan; span > maxBlockSize; span /= 2 {
		needed := 0
		for _, width := range widths {
			needed += 4 * width * dense.CeilDiv(width, dense.CeilDiv(width, span))
		}
		if needed <= bytes {
			return span
		}
	}
	return maxBlockSize
}

func newSecondMoments(width, span int) *secondMoments {
	m := &secondMoments{width: width, waiting: newRows(rowsAtOnce, width)}
	size := dense.CeilDiv(width, dense.CeilDiv(width, span))
	for first := 0; first < width; first += size {
		m.spans = append(m.spans, newCovariance(first, min(size, width-first)))
	}
	return m
}

func (m *secondMoments) row(i int) []float32 { return m.waiting.values[i*m.waiting.stride:][:m.width] }

func (m *secondMoments) add(values []float32) {
	for row := range slices.Chunk(values, m.width) {
		copy(m.row(m.count), row)
		if m.count++; m.count == rowsAtOnce {
			m.flush()
		}
	}
}

func (m *secondMoments) flush() {
	if m.origin == nil {
		m.origin = make([]float32, m.width)
		for i := range m.count {
			for j, x := range m.row(i) {
				m.origin[j] += x / float32(m.count)
			}
		}
	}
	for i := range m.count {
		row := m.row(i)
		for j, origin := range m.origin {
			row[j] -= origin
		}
	}
	for i := range m.spans {
		m.spans[i].add(m.waiting, m.count)
	}
	m.count = 0
}

// finish adds the last rows.
func (m *secondMoments) finish() {
	m.flush()
	m.waiting = strided{}
}

// blocks has the inputs of most variance rounded first, so that they have the most others to make up for them.
// The more rows there are for each input, the less damping they need.
func (m *secondMoments) blocks() []block {
	return dense.Map(m.spans, func(c covariance) block {
		order := dense.Iota(c.n)
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(c.at(i, i), c.at(j, j)) })
		return c.factored(order, max(0.15*float32(c.n)/float32(c.rows), 0.01))
	})
}
