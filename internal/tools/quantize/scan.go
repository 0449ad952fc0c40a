package quantize

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Weights are read a piece at a time, since one matrix may be most of a model.

// eachChunk lends a float32 constant's numbers in chunks of a length.
func eachChunk(c *ir.Constant, length int, visit func(chunk []float32)) {
	c.Scan(length, func(_ int, piece *tensor.Tensor) {
		for chunk := range slices.Chunk(dense.Values[float32](piece), length) {
			visit(chunk)
		}
	})
}

// magnitudesIn is magnitudesOf for a constant.
func magnitudesIn(c *ir.Constant) (greatest, least float32) {
	var extremes []float32
	c.Root().Scan(1, func(_ int, piece *tensor.Tensor) {
		high, low := magnitudesOf(dense.Values[float32](piece))
		extremes = append(extremes, high, low)
	})
	return magnitudesOf(extremes)
}

// extentIn is extentOf for a constant.
func extentIn(c *ir.Constant) interval {
	whole := interval{math.Inf(1), math.Inf(-1)}
	c.Root().Scan(1, func(_ int, piece *tensor.Tensor) {
		part := extentOf(dense.Values[float32](piece))
		whole.low, whole.high = min(whole.low, part.low), max(whole.high, part.high)
	})
	return whole
}
