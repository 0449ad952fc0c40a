package quant

import (
	"math/rand/v2"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// The bounds on the patches of one layer, and on the numbers in them all.
const fewestPatches, mostPatches, mostPatchNumbers = 8, 768, 1 << 20

// patches holds a sample of what a layer multiplies by its weights. Each row has the channels under
// each tap of the filter in turn.
type patches struct {
	layer          *ir.Op
	samples        int
	taps, channels int
	rows           [][]float32
}

func (p *patches) add(data *tensor.Tensor, sample int) {
	filter, values := p.layer.In(1).Shape(), dense.Values[float32](data)
	if p.taps, p.channels = 1, filter[1]; !p.layer.Is(tfl.FullyConnected) {
		p.taps, p.channels = filter[1]*filter[2], data.Dim(3)
	}
	places := len(values) / max(p.channels, 1)
	wanted := min(mostPatches, max(mostPatchNumbers/(p.taps*p.channels), 4*fewestPatches))
	count, random := min((sample+1)*wanted/p.samples-sample*wanted/p.samples, places), rand.New(rand.NewPCG(uint64(sample), 0))
	for i := range count {
		row := make([]float32, p.taps*p.channels)
		if p.layer.Is(tfl.FullyConnected) {
			copy(row, values[(i*places+random.IntN(places-count+1))/count*p.channels:])
		} else {
			p.cut(row, data, random)
		}
		p.rows = append(p.rows, row)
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
			copy(row[tap*p.channels:][:p.channels], values[((batch*image.Dim(1)+y)*image.Dim(2)+x)*p.channels:])
		}
	}
}
