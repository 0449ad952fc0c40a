package quantize

import "github.com/tensorlathe/lathe/internal/base/dense"

// lanes holds one number for each of the channels, or of the inputs, that are worked on together.
type lanes [laneCount]float32

const laneCount = 32

// strided is numbers, or rows of them, that lie a fixed distance apart.
type strided struct {
	values []float32
	stride int
}

func (s strided) from(offset int) strided { return strided{s.values[offset:], s.stride} }

// combine sets each lane to a sum over the first rows: the row's factor times its number in that lane.
// Refining weights spends nearly all its arithmetic here.
func (l *lanes) combine(factors, rows strided, count int) {
	if count == 0 {
		*l = lanes{}
		return
	}
	factors.values = factors.values[:(count-1)*factors.stride+1]
	rows.values = rows.values[:(count-1)*rows.stride+laneCount]
	l.combineFast(factors, rows, count)
}

// combinePlain rounds each product, as the vector code does, so that both give the same bits.
func (l *lanes) combinePlain(factors, rows strided, count int) {
	for lane := 0; lane < laneCount; lane += 4 {
		var a, b, c, d float32
		for i := range count {
			factor, row := factors.values[i*factors.stride], (*[4]float32)(rows.values[i*rows.stride+lane:])
			a += float32(factor * row[0])
			b += float32(factor * row[1])
			c += float32(factor * row[2])
			d += float32(factor * row[3])
		}
		l[lane], l[lane+1], l[lane+2], l[lane+3] = a, b, c, d
	}
}

// newRows makes room for rows that lanes can read to their ends.
func newRows(count, width int) strided {
	stride := rowStride(width)
	return strided{values: make([]float32, count*stride+laneCount), stride: stride}
}

// rowStride puts rows an odd number of cache lines apart, so that they do not evict one another.
func rowStride(width int) int {
	const line = 16
	return (dense.CeilDiv(width, line) | 1) * line
}
