package cpu

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// On an image of 7 by 7, a sixth of a 3 by 3 convolution's terms are padding. So the pixels of each side get tiles of
// their own, and a table tells each tile which of the window's lines and pixels it needs.
//
// Zero times an infinite weight is NaN, though. Such a weight spoils the sums of the tiles that skip nothing too. They
// raise the flag, and the step then runs again on whole windows.

// borders is how a convolution skips its padding.
type borders struct {
	order    []int    // The rows, as the tiles take them.
	windows  []window // By tile.
	whole    window
	perPixel int // Iterations of the last loop.
}

// window is the taps that matter, as ranges of lines and of pixels.
type window struct{ top, bottom, left, right int }

func (w window) taps() int { return (w.bottom - w.top) * (w.right - w.left) }

func (w window) union(v window) window {
	return window{min(w.top, v.top), max(w.bottom, v.bottom), min(w.left, v.left), max(w.right, v.right)}
}

// cuts reports, for each side in turn round the image, whether w stops short of another window there.
func (w window) cuts(whole window) [4]bool {
	return [4]bool{w.top > whole.top, w.left > whole.left, w.bottom < whole.bottom, w.right < whole.right}
}

// findBorders comes before the rows are cut, since low tiles fit the sides better.
func (s *schedule) findBorders() {
	const mostRows, fewestPerPixel, tallest, leastSaving = 1 << 11, 16, 6, 0.02
	_, packable := s.weights()
	isConvolution := packable && s.style == matrix && len(s.Inner()) == 2 && len(s.rowLoops) > 1 && len(s.batches) == 0
	if !isConvolution || s.rows > mostRows || len(s.Variable) > 0 || s.compact != nil || s.holds {
		return
	}
	a, _, _ := s.Product()
	data := s.Operands[a]
	frame, step := data.Buffer.Frame, data.Strides[s.Outer+1]
	if min(frame.Image, frame.Line, frame.Pixel, step) <= 0 || data.Strides[s.Outer] != frame.Line {
		return
	}
	b := &borders{perPixel: frame.Pixel / step}
	if frame.Pixel%step != 0 || b.perPixel < fewestPerPixel || s.Inner()[1]%b.perPixel != 0 {
		return
	}
	b.whole = window{bottom: s.Inner()[0], right: s.Inner()[1] / b.perPixel}
	needs := make([]window, s.rows)
	sizes, strides := dense.Pick(s.Dims, s.rowLoops), dense.Pick(data.Strides, s.rowLoops)
	for row := range needs {
		needs[row] = b.need(frame, data.Offset+dense.Locate(row, sizes, strides))
	}
	height := evenHeight(s.rows, min(s.tileRows, tallest))
	b.deal(needs, tilesFor(s.rows, height))
	if slices.Contains(b.windows, b.whole) && b.share() < 1-leastSaving {
		s.borders, s.tileRows = b, height
	}
}

// need returns the taps that are not padding, of the window that starts at an element.
func (b *borders) need(f plan.Frame, start int) window {
	line, pixel := start%f.Image/f.Line, start%f.Line/f.Pixel
	fits := start%f.Pixel == 0 && (line+b.whole.bottom)*f.Line <= f.Image && (pixel+b.whole.right)*f.Pixel <= f.Line
	w := window{
		top: max(0, f.Top-line), bottom: min(b.whole.bottom, f.Bottom-line),
		left: max(0, f.Left-pixel), right: min(b.whole.right, f.Right-pixel),
	}
	if !fits || w.top >= w.bottom || w.left >= w.right {
		return b.whole
	}
	return w
}

// deal fills as many tiles as it can with the rows of one side, and the others with the rest.
func (b *borders) deal(needs []window, tiles rowTiles) {
	taken := make([]bool, len(needs))
	take := func(rows []int) {
		w := needs[rows[0]]
		for _, row := range rows {
			w, taken[row] = w.union(needs[row]), true
		}
		b.order, b.windows = append(b.order, rows...), append(b.windows, w)
	}
	nextHeight := func() int { return tiles.firstRow(len(b.windows)+1) - tiles.firstRow(len(b.windows)) }
	for side := range 4 {
		isElsewhere := func(row int) bool { return taken[row] || !needs[row].cuts(b.whole)[side] }
		rows := slices.DeleteFunc(dense.Iota(len(needs)), isElsewhere)
		// Corners come last, since the next side can use them too.
		slices.SortStableFunc(rows, func(i, j int) int { return cmp.Compare(needs[j].taps(), needs[i].taps()) })
		for height := nextHeight(); height > 0 && len(rows) >= height; height = nextHeight() {
			take(rows[:height])
			rows = rows[height:]
		}
	}
	for rest := slices.DeleteFunc(dense.Iota(len(needs)), func(row int) bool { return taken[row] }); len(rest) > 0; {
		height := nextHeight()
		take(rest[:height])
		rest = rest[height:]
	}
}

// share returns how much of the work is left.
func (b *borders) share() float64 {
	taps := 0
	for _, w := range b.windows {
		taps += w.taps()
	}
	return float64(taps) / float64(len(b.windows)*b.whole.taps())
}

// A tile's entry in the table of windows has int32 for the counts of lines and of pixels. Then come, for each factor,
// the distance to its first term and the distance that it jumps at the end of a line.
const (
	entryLines = iota
	entryPixels
	entryStart
	entryWrap
	entryBytes = 4 * (entryStart + 2*2)
)

func (s *schedule) windowTable(windows []window, perPixel int) runner.Ref {
	var table []int32
	for _, w := range windows {
		table = append(table, int32(w.bottom-w.top), int32(w.right-w.left))
		for _, factor := range s.inTerm {
			line, pixel := s.views[factor].inner[0], perPixel*s.views[factor].inner[1]
			table = append(table, int32(w.top*line+w.left*pixel), int32(line-(w.right-w.left)*pixel))
		}
	}
	return runner.Table(dense.Bytes(table))
}

// entry reads a count from the entry at hand.
func (r *reducer) entry(field int) vec.S { return r.b.Indexed(r.b.Scalar(0), r.window, field) }

// jump moves each factor by its own distance in the entry at hand.
func (r *reducer) jump(field int) {
	for i, factor := range r.inTerm {
		for _, cursor := range r.cursors[r.views[factor].stream] {
			r.b.Set(cursor, r.b.Indexed(cursor, r.window, field+2*i))
		}
	}
}

// loopInside emits the two inner loops, over the window that the tile's entry gives.
func (r *reducer) loopInside() {
	r.split, r.unrolled = 1, dense.GCD(r.borders.perPixel, 2)
	r.jump(entryStart)
	r.b.Loop(r.entry(entryLines), func() {
		r.b.Loop(r.b.ScalarOp(vec.OpProduct, r.entry(entryPixels), r.b.Scalar(r.borders.perPixel/r.unrolled)), func() {
			r.block(r.unrolled)
			r.advance(func(st *stream) int { return r.unrolled * st.inner[1] })
		})
		r.jump(entryWrap)
	})
	for _, c := range r.cells {
		if c.row == 0 && r.Term.Type == tensor.Float32 {
			r.b.Flag(r.b.Not(r.b.IsFinite(c.sum.Low)), c.lanes)
		}
	}
}
