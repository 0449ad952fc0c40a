package quantize

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Four-bit weights in blocks have a float16 scale for each run of a row, so an outlier coarsens only its own block.

const (
	blockSize = 32
	// minWeightsForBlocks is the size from which a model gets blocks by default. TensorFlow 2.19's interpreter lacks
	// their kernels, so a small model, where scales for rows serve well enough, is better off without them.
	minWeightsForBlocks = 16_000_000
	// The least and the greatest scale that both float16 and bfloat16 hold.
	minBlockScale, maxBlockScale = 0x1p-24, 0x1.fep15
)

// suitsBlocks reports whether float16 has the range for the scales of these weights, and of their smaller blocks.
func suitsBlocks(weights *ir.Constant) bool {
	greatest, _ := magnitudesIn(weights)
	return greatest >= 1<<12*minBlockScale && greatest <= maxBlockScale
}

// storableScale rounds to a number that float16 holds, and bfloat16 too, to which XNNPACK converts the scales.
func storableScale(scale float32) float32 {
	const lowBits = 1<<16 - 1
	scale = math.Float32frombits((math.Float32bits(scale) + lowBits/2) &^ lowBits)
	if scale < 1<<8*minBlockScale {
		scale = float32(max(math.Round(float64(scale/minBlockScale)), 1) * minBlockScale)
	}
	return scale
}

// blockShares are the scales that are tried for a block, as shares of the least that clips nothing.
var blockShares = []float32{1, 1.04, 0.96, 0.92, 0.88, 0.84}

// chooseBlockScales gives each block the scale that rounds it with the least error. Its kernels take -8 too.
func (m *matrix) chooseBlockScales() {
	m.steps.low, m.group, m.taps = -m.steps.high-1, blockSize, 0
	m.scales = make([]float32, 0, m.rows.Type().Count()/blockSize)
	eachChunk(m.rows, blockSize, func(block []float32) {
		extent := extentOf(block)
		unclipped := max(float32(extent.low)/m.steps.low, float32(extent.high)/m.steps.high, 0)
		best, least := float32(0), float32(math.Inf(1))
		for _, share := range blockShares {
			scale := storableScale(unclipped * share)
			if noise := m.steps.noise(block, scale); noise < least {
				best, least = scale, noise
			}
		}
		m.scales = append(m.scales, best)
	})
}

func (m *matrix) inBlocks(rows *ir.Constant, shifts []float32) *rounding {
	scales := dense.FromNumbers(tensor.Float16, m.scales, m.height(), m.width()/blockSize)
	return &rounding{
		stored:      rows.As(rows.Type().WithElem(ir.Signed(m.bits))),
		blockScales: ir.ConstantOf(scales),
		shifts:      shifts,
	}
}
