package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Two refinements use a layer's patches. Bias correction takes the mean error of each channel off its
// bias. Error-aware rounding lets each weight make up for the errors of those whose inputs go with its own.
// Both are fitted to three quarters of the patches, and kept only if they err less on the rest.

// refiner rounds the weights of one layer, a tile at a time.
type refiner struct {
	*patches
	*matrix
	weights []float32
	stored  []int8
	// places holds where in a row of weights the one for each input lies.
	places []int
	// errs holds the errors of the tile that was rounded last: for each input, a lane for each channel.
	errs strided
	// blockErrs holds those of one block, in its order.
	blockErrs strided
}

// tile is up to laneCount channels whose weights multiply the same inputs.
type tile struct {
	first, count int
	offset       int // Of its inputs in a patch.
	blocks       []block
}

// testWork bounds the multiplications that go into the choice.
const testWork = 1 << 23

// refine returns the rows of integers that err least, and the shifts if they help.
func (p *patches) refine(m *matrix, weights []float32, mayReround bool) (stored []int8, shifts []float32) {
	width := m.width()
	r := &refiner{
		patches:   p,
		matrix:    m,
		weights:   weights,
		stored:    make([]int8, len(weights)),
		errs:      strided{values: make([]float32, width*laneCount), stride: laneCount},
		blockErrs: strided{values: make([]float32, width*laneCount), stride: laneCount},
	}
	for i := range width {
		r.places = append(r.places, i%p.taps*(width/p.taps)+i/p.taps)
	}
	tiles := r.tiles(mayReround)
	var plain, shifted, rerounded float64
	for i := 0; i < len(tiles); i += 1 + len(tiles)*laneCount*width*(p.count-p.fitted())/testWork {
		r.round(tiles[i], false)
		without, with := r.heldOutErrors(tiles[i])
		r.round(tiles[i], mayReround)
		_, aware := r.heldOutErrors(tiles[i])
		plain, shifted, rerounded = plain+without, shifted+with, rerounded+aware
	}
	aware := rerounded < min(plain, shifted)
	for _, t := range tiles {
		r.round(t, aware)
		own := r.errorOn(p.allMeans[t.offset:])
		shifts = append(shifts, own[:t.count]...)
	}
	if !aware && !(shifted < plain) {
		shifts = nil
	}
	return r.stored, shifts
}

func (r *refiner) tiles(withBlocks bool) (tiles []tile) {
	width := r.width()
	groups := r.patches.taps * r.channels / width
	each := r.height() / groups
	for group := range groups {
		t := tile{offset: group * width}
		if withBlocks {
			t.blocks = r.blocksOf(r.numbers.from(t.offset), width)
		}
		for i := range dense.CeilDiv(each, laneCount) {
			t.first, t.count = group*each+i*laneCount, min(laneCount, each-i*laneCount)
			tiles = append(tiles, t)
		}
	}
	return tiles
}

func (r *refiner) round(t tile, aware bool) {
	if aware {
		r.reround(t)
		return
	}
	width := r.width()
	for lane := range t.count {
		channel := t.first + lane
		stored, row := r.stored[channel*width:][:width], r.weights[channel*width:][:width]
		r.roundRow(stored, row, channel)
		for i, place := range r.places {
			r.errs.values[i*laneCount+lane] = float32(stored[place])*r.scalesOf(channel)[place/r.group] - row[place]
		}
	}
}

func (r *refiner) reround(t tile) {
	width, groups := r.width(), r.width()/r.group
	stored, weights, scales := r.stored[t.first*width:], r.weights[t.first*width:], r.scales[t.first*groups:]
	var correction lanes
	for _, b := range t.blocks {
		for j, input := range slices.Backward(b.inputs) {
			later := b.compensation[j]
			correction.combine(strided{later, 1}, r.blockErrs.from((j+1)*laneCount), len(later))
			errs, place := r.blockErrs.values[j*laneCount:][:t.count], r.places[input]
			group := place / r.group
			for lane := range errs {
				scale := scales[group+lane*groups]
				steps := r.steps.nearest((weights[place] - correction[lane]) / scale)
				stored[place], errs[lane] = int8(steps), steps*scale-weights[place]
				place += width
			}
			copy(r.errs.values[input*laneCount:], errs)
		}
	}
}

// errorOn returns how far off each channel of the last tile is, on these inputs.
func (r *refiner) errorOn(inputs []float32) (errs lanes) {
	errs.combine(strided{inputs, 1}, r.errs, len(r.places))
	return errs
}

// heldOutErrors returns the square error of the last tile, without a shift and with it.
func (r *refiner) heldOutErrors(t tile) (without, with float64) {
	shifts := r.errorOn(r.means[t.offset:])
	for patch := r.fitted(); patch < r.count; patch++ {
		errs := r.errorOn(r.row(patch)[t.offset:])
		for lane, e := range errs[:t.count] {
			without, with = without+float64((e+shifts[lane])*(e+shifts[lane])), with+float64(e*e)
		}
	}
	return without, with
}
