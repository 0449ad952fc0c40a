package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Where each row goes through a run of nests by itself, as in most of a transformer's layer, each thread takes a band
// of the rows through all of them. The threads then meet once, and what the nests hand on never changes cores.

const (
	// minBandRows is the fewest rows of a product for which a thread should read all of the weights.
	minBandRows = 32
	// maxBandCycles bounds a thread's part of a nest. Past that, meeting costs less than a thread that falls behind.
	maxBandCycles = 1 << 20
	// minBandCycles is the least that a thread's whole band must hold to be worth handing over.
	minBandCycles = 8 << 10
)

// rowRun is nests in which a row reads, of what they write, only its own part.
type rowRun struct {
	nests []*Nest
	// rows divides each nest's first loop.
	rows int
	// spans has, for each buffer that is written, how far a first loop goes in it. It is 0 if the rows' parts mingle.
	spans map[*Buffer]int
}

// formBands takes the runs of at least so many nests whose bands need no more memory than room.
func formBands(steps []Step, target Target, fewest, room int) (banded []Step) {
	if target.Threads < 2 || target.Cache == 0 || target.InOrder {
		return steps
	}
	lastUse, firstUse := map[*Buffer]int{}, map[*Buffer]int{}
	for place, step := range steps {
		for _, buffer := range slices.Concat(step.buffers()) {
			if _, seen := lastUse[buffer]; !seen {
				firstUse[buffer] = place
			}
			lastUse[buffer] = place
		}
	}
	for first := 0; first < len(steps); {
		r := runFrom(steps[first:], target)
		end := first + max(len(r.nests), 1)
		isInside := func(b *Buffer) bool { return b.Storage == Arena && firstUse[b] >= first && lastUse[b] < end }
		if strips := r.cutUp(isInside, target, fewest, room); strips != nil {
			banded = append(banded, strips)
		} else {
			banded = append(banded, steps[first:end]...)
		}
		first = end
	}
	return banded
}

// runFrom returns the longest run with which some steps start.
func runFrom(steps []Step, target Target) *rowRun {
	r := &rowRun{spans: map[*Buffer]int{}}
	for _, step := range steps {
		if n, ok := step.(*Nest); !ok || !n.suitsBands(target) || !r.add(n, target.Threads) {
			break
		}
	}
	return r
}

func (n *Nest) suitsBands(target Target) bool {
	if n.cuttable() == 0 && n.Flops() > 0 || !n.canRunInParts() || n.cyclesEach(target) > maxBandCycles {
		return false
	}
	_, b, isProduct := n.Product()
	if !isProduct || n.Operands[b].Buffer.Storage != Constant {
		return true
	}
	weights := n.Operands[b]
	// Each thread would decode all of an encoded matrix.
	isShared := weights.Strides[0] == 0 && weights.Buffer.Encoded == nil && !weights.Buffer.Nibbles
	return isShared && dense.Count(n.Dims[:n.Outer-1]) >= minBandRows*target.Threads
}

// cyclesEach estimates a thread's part of a nest's arithmetic.
func (n *Nest) cyclesEach(target Target) int {
	return dense.Count(n.Dims) / (2 * target.Lanes * target.Threads)
}

// add reports whether a nest could join the run.
func (r *rowRun) add(n *Nest, threads int) bool {
	rows := dense.GCD(r.rows, n.Dims[0])
	if isEven := rows%threads == 0 || rows >= 8*threads; !isEven {
		return false
	}
	for _, view := range n.Views() {
		if span, isWritten := r.spans[view.Buffer]; isWritten && (span == 0 || span != n.spanIn(view)) {
			return false
		}
	}
	r.nests, r.rows = append(r.nests, n), rows
	r.spans[n.Store.Buffer] = n.spanIn(n.Store.View)
	return true
}

// spanIn returns how far the first loop goes in a view, or 0 unless iteration i keeps to the buffer's part i.
func (n *Nest) spanIn(v View) int {
	low, high := v.Extent(slices.Concat([]int{1}, n.Dims[1:]))
	if low < 0 || high >= v.Strides[0] {
		return 0
	}
	return v.Strides[0] * n.Dims[0]
}

// cutUp returns a strip for each thread, or nil if that would gain nothing.
func (r *rowRun) cutUp(isInside func(*Buffer) bool, target Target, fewest, room int) *Strips {
	cycles := 0
	for _, n := range r.nests {
		cycles += n.cyclesEach(target)
	}
	if len(r.nests) < fewest || cycles < minBandCycles {
		return nil
	}
	band := func(thread int) []*Nest {
		first, end := thread*r.rows/target.Threads, (thread+1)*r.rows/target.Threads
		return dense.Map(r.nests, func(n *Nest) *Nest {
			each := n.Dims[0] / r.rows
			return n.part(0, first*each, (end-first)*each)
		})
	}
	return inStrips(r.nests, isInside, dense.Map(dense.Iota(target.Threads), band), room)
}
