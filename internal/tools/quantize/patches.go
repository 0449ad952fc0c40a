package quantize

import (
	"math/rand/v2"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// The bounds on the patches of one layer, and on the numbers in them all.
const minPatches, maxPatches, maxPatchValues = 8, 768, 1 << 20

// maxJudgingPatches is enough where the patches only give the means, and judge what moments have led to.
const maxJudgingPatches = 256

// patches holds a sample of what a layer multiplies by its weights. Each row has the taps of the filter
// for each channel in order.
type patches struct {
	layer          *ir.Op
	samples        int
	taps, channels int
	numbers        strided
	count          int
	// means holds the inputs' means over the patches that are fitted to, and allMeans over all. Once they
	// are known, the rows hold their differences from the former.
	means, allMeans []float32
	// span, if it is not 0, asks for moments of so many inputs together, if the patches cannot hold all the data.
	span    int
	moments *secondMoments
	places  int // How many rows, or windows, the data had.
}

// seen returns how much data the patches were drawn from.
func (p *patches) seen() int {
	if p == nil {
		return 0
	}
	return p.places
}

func (p *patches) row(patch int) []float32 {
	return p.numbers.values[patch*p.numbers.stride:][:p.taps*p.channels]
}

// fitted returns how many of the patches refinements are fitted to. The others judge them.
func (p *patches) fitted() int { return p.count * 3 / 4 }

func (p *patches) add(data *tensor.Tensor, sample int) {
	filter, values := p.layer.In(1).Shape(), dense.Values[float32](data)
	if p.taps, p.channels = 1, filter[1]; !p.layer.Is(tfl.FullyConnected) {
		p.taps, p.channels = filter[1]*filter[2], data.Dim(3)
	}
	places := len(values) / max(p.channels, 1)
	wanted := min(maxPatches, max(maxPatchValues/(p.taps*p.channels), 4*minPatches))
	fittedSamples := p.samples * 3 / 4
	if sample == 0 && p.span > 0 && places*fittedSamples > maxPatches {
		p.moments = newSecondMoments(p.channels, p.span)
	}
	if p.moments != nil {
		wanted = min(wanted, maxJudgingPatches)
		if sample < fittedSamples {
			p.moments.add(values)
		}
	}
	p.places += places
	quota := (sample+1)*wanted/p.samples - sample*wanted/p.samples
	count := min(quota, places)
	random := rand.New(rand.NewPCG(uint64(sample), 0))
	if p.numbers.values == nil {
		p.numbers.stride = rowStride(p.taps * p.channels)
		p.numbers.values = make([]float32, laneCount, min(wanted, places*p.samples)*p.numbers.stride+laneCount)
	}
	for i := range count {
		p.numbers.values = slices.Grow(p.numbers.values, p.numbers.stride)[:len(p.numbers.values)+p.numbers.stride]
		if p.layer.Is(tfl.FullyConnected) {
			copy(p.row(p.count), values[(i*places+random.IntN(places-count+1))/count*p.channels:])
		} else {
			p.cut(p.row(p.count), data, random)
		}
		p.count++
	}
}

// centre finds the means, once all the patches are there.
func (p *patches) centre() {
	if p.means != nil {
		return
	}
	if p.moments != nil {
		p.moments.finish()
	}
	sums := make([]float64, p.taps*p.channels)
	meansOf := func(first, end int) (means []float32) {
		for patch := first; patch < end; patch++ {
			for i, x := range p.row(patch)[:len(sums)] {
				sums[i] += float64(x)
			}
		}
		for _, sum := range sums {
			means = append(means, float32(sum/float64(end)))
		}
		return means
	}
	means := meansOf(0, p.fitted())
	p.means, p.allMeans = means, meansOf(p.fitted(), p.count)
	for patch := range p.count {
		row := p.row(patch)[:len(means)]
		for i, mean := range means {
			row[i] -= mean
		}
	}
}

// cut copies the window at a random place of an image. Padding stays zero.
func (p *patches) cut(row []float32, image *tensor.Tensor, random *rand.Rand) {
	var starts, dilations [2]int
	filter := p.layer.In(1).Shape()
	for axis, letter := range []string{"h", "w"} {
		dilations[axis] = p.layer.Int("dilation_" + letter + "_factor")
		size, stride, span := image.Dim(axis+1), p.layer.Int("stride_"+letter), (filter[axis+1]-1)*dilations[axis]+1
		low, high := 0, 0
		if p.layer.Str("padding") == "SAME" {
			low, high = tf.SamePadding(size, span, stride)
		}
		starts[axis] = random.IntN(max(size+low+high-span, 0)/stride+1)*stride - low
	}
	values, batch := dense.Values[float32](image), random.IntN(image.Dim(0))
	for tap := range p.taps {
		y, x := starts[0]+tap/filter[2]*dilations[0], starts[1]+tap%filter[2]*dilations[1]
		if y >= 0 && y < image.Dim(1) && x >= 0 && x < image.Dim(2) {
			place, taps := tap, p.taps
			for _, value := range values[((batch*image.Dim(1)+y)*image.Dim(2)+x)*p.channels:][:p.channels] {
				row[place], place = value, place+taps
			}
		}
	}
}
