package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// winograd computes a 3×3 convolution in square tiles with fewer multiplications: it treats tile and
// filter as polynomials, multiplies their values at a few points, and interpolates. The points are 0,
// infinity, and the pairs ±p that it lists.
type winograd []float64

// Tiles of 2 and of 4. These points round several times less than the usual ±1 and ±2.
var winograds = []winograd{{1}, {0.625, 1.5}}

const filterSize = 3

func (w winograd) side() int { return 2*len(w) + 2 }
func (w winograd) tile() int { return w.side() - filterSize + 1 }

// Costs in the time of one multiply-add, for choosing how to convolve.
const (
	weightCost    = 10 // Fetching a weight from main memory.
	transformCost = 14 // Transforming, storing and fetching one value.
	// minChannels keeps the transforms' vectors full.
	minChannels = 16
)

// chooseWinograd returns the cheapest tiling for one image, or nil if a direct convolution is cheaper.
// The batch has no say, so that all batch sizes share their weights.
func chooseWinograd(conv stablehlo.Conv, kernel, result array) (best winograd) {
	plain := slices.Equal(conv.Sizes, []int{filterSize, filterSize}) && conv.FeatureGroups*conv.BatchGroups == 1 &&
		slices.Max(slices.Concat(conv.Strides, conv.Dilations, conv.BaseDilations)) == 1
	if !plain || kernel.Buffer.Storage != Constant || kernel.Buffer.Type != tensor.Float32 || result.Buffer.Type != tensor.Float32 ||
		min(kernel.shape[2], kernel.shape[3]) < minChannels || result.count() == 0 {
		return nil
	}
	height, width, inputs, outputs := result.shape[1], result.shape[2], kernel.shape[2], kernel.shape[3]
	least := filterSize * filterSize * inputs * outputs * (height*width + weightCost)
	for _, w := range winograds {
		tiles := dense.CeilDiv(height, w.tile()) * dense.CeilDiv(width, w.tile())
		if cost := w.side() * w.side() * (inputs*outputs*(tiles+weightCost) + transformCost*tiles*(inputs+outputs)); cost < least {
			best, least = w, cost
		}
	}
	return best
}

// winograd convolves arrays laid out as NHWC and HWIO into a new one of this shape.
func (t *translator) winograd(w winograd, conv stablehlo.Conv, x, kernel array, shape []int) array {
	side, tile := w.side(), w.tile()
	batch, down, across, inputs, outputs := shape[0], dense.CeilDiv(shape[1], tile), dense.CeilDiv(shape[2], tile), x.shape[3], shape[3]
	high := []int{0, down*tile + filterSize - 1 - conv.Low[0] - x.shape[1], across*tile + filterSize - 1 - conv.Low[1] - x.shape[2], 0}
	x = t.padded(x, zeroOf(tensor.Float32), []int{0, conv.Low[0], conv.Low[1], 0}, high, zeros(4))

	// inTiles returns the element at one place in every tile of an image.
	inTiles := func(image array, size int) func(int) View {
		return func(place int) View {
			return image.along(1, place/size, down, tile).along(2, place%size, across, tile).View
		}
	}
	// Where the planes cannot stay in the cache whole, each line of tiles has its own, which suits strips.
	lines, tiles := 1, batch*down*across
	if 4*side*side*tiles*(inputs+outputs) > t.target.Cache && across > 1 {
		lines, tiles = batch*down, across
	}
	values, products := planes(lines, side*side, tiles, inputs), planes(lines, side*side, tiles, outputs)
	inPlane := func(planes array) func(int) View {
		columns, line := planes.shape[3], planes.Strides[0]
		if lines == 1 {
			line = across * columns
		}
		return func(place int) View {
			return View{planes.Buffer, place * planes.Strides[1], []int{down * line, line, columns, 1}}
		}
	}
	t.transform([]int{batch, down, across, inputs}, side, inTiles(x, side), inPlane(values), w.evaluate)
	t.contract(products, []int{inputs},
		values.withStrides(values.Strides[:3], []int{0, 1}), View{w.filters(kernel), 0, []int{0, inputs * outputs, 0, 1, outputs}})
	result := temporary(tensor.Float32, []int{batch, down * tile, across * tile, outputs})
	t.transform([]int{batch, down, across, outputs}, side, inPlane(products), inTiles(result, tile), w.interpolate)
	return result.along(1, 0, shape[1], 1).along(2, 0, shape[2], 1)
}

// planes returns matrices that start in different sets of the cache, since a transform touches them all.
func planes(groups, count, rows, columns int) array {
	const line = memory.CacheLine / 4
	stride := (dense.CeilDiv(rows*columns, line) | 1) * line
	return array{[]int{groups, count, rows, columns}, View{&Buffer{Type: tensor.Float32, Count: groups * count * stride}, 0, []int{count * stride, stride, columns, 1}}}
}

// transform adds a nest that applies f to the columns and then to the rows of square tiles.
func (t *translator) transform(dims []int, side int, from, to func(place int) View, f func([]*Expr) []*Expr) {
	n := t.each(dims)
	var rows [][]*Expr
	for column := range side {
		loads := make([]*Expr, side)
		for row := range loads {
			loads[row] = n.load(from(row*side + column))
		}
		for row, value := range f(loads) {
			if row == len(rows) {
				rows = append(rows, nil)
			}
			rows[row] = append(rows[row], value)
		}
	}
	for _, row := range rows {
		for _, value := range f(row) {
			n.Stores = append(n.Stores, Store{to(len(n.Stores)), value})
		}
	}
	n.simplify(n.Stores[0].View)
	t.steps = append(t.steps, n)
}

// vanishing returns the coefficients, by powers of x², of the product of x² - p² over all pairs but one.
func (w winograd) vanishing(except int) []float64 {
	coefficients := []float64{1}
	for pair, p := range w {
		if pair != except {
			coefficients = slices.Insert(coefficients, 0, 0)
			for i := range len(coefficients) - 1 {
				coefficients[i] -= p * p * coefficients[i+1]
			}
		}
	}
	return coefficients
}

// weighted returns the sum of coefficients[i]·terms[i·step].
func weighted(coefficients []float64, terms []*Expr, step int) (sum *Expr) {
	for i, coefficient := range coefficients {
		term := terms[i*step]
		if coefficient != 1 {
			term = apply(stablehlo.Mul, term, literal(tensor.Float32, coefficient))
		}
		if sum != nil {
			term = contracting(stablehlo.Add, sum, term)
		}
		sum = term
	}
	return sum
}

// evaluate transforms a line of a tile. Its results are for 0, for +p and -p of each pair, and for infinity.
func (w winograd) evaluate(line []*Expr) []*Expr {
	values := []*Expr{weighted(w.vanishing(-1), line, 2)}
	for pair, p := range w {
		even := weighted(w.vanishing(pair), line[2:], 2)
		odd := weighted([]float64{p}, []*Expr{weighted(w.vanishing(pair), line[1:], 2)}, 1)
		values = append(values, contracting(stablehlo.Add, even, odd), contracting(stablehlo.Sub, even, odd))
	}
	return append(values, weighted(w.vanishing(-1), line[1:], 2))
}

// interpolate turns a line of products into a line of results.
func (w winograd) interpolate(products []*Expr) []*Expr {
	var byParity [2][]*Expr
	for pair := range w {
		plus, minus := products[1+2*pair], products[2+2*pair]
		byParity[0], byParity[1] = append(byParity[0], apply(stablehlo.Add, plus, minus)), append(byParity[1], apply(stablehlo.Sub, plus, minus))
	}
	results := make([]*Expr, w.tile())
	for power := range results {
		var powers []float64
		for _, p := range w {
			powers = append(powers, math.Pow(p, float64(power)))
		}
		terms := byParity[power%2]
		if edge, ok := map[int]*Expr{0: products[0], len(results) - 1: products[len(products)-1]}[power]; ok {
			powers, terms = slices.Insert(powers, 0, 1), slices.Concat([]*Expr{edge}, terms)
		}
		results[power] = weighted(powers, terms, 1)
	}
	return results
}
