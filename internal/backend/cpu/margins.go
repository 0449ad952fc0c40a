package cpu

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// Where one tile of sliding windows is a whole line of a small image, it is known which of its terms are padding.

// margins tells them from the others. The zero value has none.
type margins struct {
	// A row and a tap move by so many pixels.
	perRow, perTap int
	// Pixels before left and from right on are zeros, counting from the first of the tile.
	left, right int
}

func (m margins) hold(row, tap int) bool {
	pixel := row*m.perRow + tap*m.perTap
	return m.perTap != 0 && (pixel < m.left || pixel >= m.right)
}

// findMargins follows the packing of the weights.
func (s *schedule) findMargins() {
	weights := s.packedWeights()
	if s.style != sliding || weights == nil || s.Term.Type != tensor.Float32 || len(s.Inner()) != 2 {
		return
	}
	a, _, _ := s.Product()
	data, frame := s.Operands[a], s.Operands[a].Buffer.Frame
	if s.tiles.count() > 1 || len(s.Variable) > 0 || frame.Pixel <= 0 || frame.Line <= 0 {
		return
	}
	leavesPlace := func(loop int) bool { return s.Dims[loop] > 1 && data.Strides[loop]%frame.Line != 0 }
	if leavesPlace(s.Outer) || slices.ContainsFunc(s.batches, leavesPlace) {
		return
	}
	perRow, perTap, perColumn := data.Strides[s.rowLoops[0]], data.Strides[s.Outer+1], data.Strides[s.column]
	first, channel := data.Offset%frame.Line/frame.Pixel, data.Offset%frame.Pixel
	m := margins{perRow / frame.Pixel, perTap / frame.Pixel, frame.Left - first, frame.Right - first}
	last := first + (s.rows-1)*m.perRow + (s.Inner()[1]-1)*m.perTap
	staysInPixel := perRow%frame.Pixel == 0 && perColumn >= 0 && channel+(s.columns-1)*perColumn < frame.Pixel
	staysInLine := perTap%frame.Pixel == 0 && last < frame.Line/frame.Pixel
	if staysInPixel && staysInLine && areFinite(dense.View[float32](weights.ref.Fixed())) {
		s.margins = m
	}
}

// areFinite reports whether zero times each is zero.
func areFinite(weights []float32) bool {
	return !slices.ContainsFunc(weights, func(w float32) bool { return !(max(w, -w) <= math.MaxFloat32) })
}
