package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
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
	// lines, unless it is nil, has the lines that are not zeros for each iteration of the last batch loop.
	lines []window
}

func (m margins) isPadding(row, tap int) bool {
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
	m := margins{
		perRow: perRow / frame.Pixel, perTap: perTap / frame.Pixel,
		left: frame.Left - first, right: frame.Right - first,
	}
	last := first + (s.rows-1)*m.perRow + (s.Inner()[1]-1)*m.perTap
	staysInPixel := perRow%frame.Pixel == 0 && perColumn >= 0 && channel+(s.columns-1)*perColumn < frame.Pixel
	staysInLine := perTap%frame.Pixel == 0 && last < frame.Line/frame.Pixel
	if staysInPixel && staysInLine && dense.AllFinite(dense.View[float32](weights.ref.Fixed())) {
		s.margins = m
		s.margins.lines = s.linesWithin(data)
	}
}

// linesWithin returns nil for low windows, which are better unrolled, and for those too wide to unroll a line.
func (s *schedule) linesWithin(data plan.View) (lines []window) {
	const lowest, widest = 4, 9
	frame, height := data.Buffer.Frame, s.Inner()[0]
	if len(s.batches) == 0 || height < lowest || s.Inner()[1] > widest || data.Strides[s.Outer] != frame.Line || frame.Image <= 0 {
		return nil
	}
	images, down := s.batches[:len(s.batches)-1], s.batches[len(s.batches)-1]
	if slices.ContainsFunc(images, func(loop int) bool { return data.Strides[loop]%frame.Image != 0 }) {
		return nil
	}
	for i := range s.Dims[down] {
		line := (data.Offset + i*data.Strides[down]) % frame.Image / frame.Line
		w := window{top: max(0, frame.Top-line), bottom: min(height, frame.Bottom-line)}
		if w.top >= w.bottom || (line+height)*frame.Line > frame.Image {
			w = window{bottom: height}
		}
		lines = append(lines, w)
	}
	return lines
}

// loopWithinMargins emits the loop over the lines that the rectangle's entry gives.
func (r *reducer) loopWithinMargins() {
	r.split, r.unrolled = 0, 1
	r.jump(entryStart)
	r.b.Loop(r.entry(entryLines), func() {
		r.block(1)
		r.advance(func(st *stream) int { return st.inner[0] })
	})
}
