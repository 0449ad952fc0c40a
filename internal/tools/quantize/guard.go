package quantize

import (
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// guard finds the ops that must keep their precision whatever the calibration data shows, since other inputs
// would break them.
type guard struct {
	*calibratedModel
	// ceilings holds the coarsest precision that an op may have.
	ceilings map[*ir.Op]precision
	// unroundable holds the reason why a value cannot be an input or an output of integers.
	unroundable map[*ir.Value]string
	// spans holds the numbers that a value's range must include, though calibration may not have seen them.
	spans map[*ir.Value]interval
	// smooth holds the ops of formulas that have no pole and no jump.
	smooth map[*ir.Op]bool
}

func (s *calibratedModel) newGuard() *guard {
	g := &guard{
		calibratedModel: s,
		ceilings:        map[*ir.Op]precision{},
		unroundable:     map[*ir.Value]string{},
		spans:           map[*ir.Value]interval{},
	}
	var formulas map[*ir.Op]bool
	formulas, g.smooth = formulaOps(s.m)
	g.protectIndices()
	g.avoidStockFaults()
	if s.Mode == Float16 {
		return g
	}
	g.protectRatios()
	if s.activations() != nil {
		g.protectSizes()
		g.protectPoles()
		g.coverTables()
		for op := range formulas {
			g.limit(op, asHybrid)
		}
	}
	if s.Calibration == nil {
		g.protectRawUnits()
	}
	return g
}

func (g *guard) limit(op *ir.Op, ceiling precision) {
	if old, limited := g.ceilings[op]; !op.Is(tfl.FakeQuant) && (!limited || ceiling < old) {
		g.ceilings[op] = ceiling
	}
}

// unevenColumns is how much smaller than the largest the weights for one input may be, if no data shows its size.
const unevenColumns = 64

// protectRawUnits keeps a first layer in float if its weights show that its inputs differ widely in size, as the
// columns of a table do. Made-up inputs do not, so measuring would miss it.
func (g *guard) protectRawUnits() {
	for fn := range g.m.Funcs() {
		behindLayer := downstream(fn.Body(), func(op *ir.Op) bool { return len(weightsOf(op)) > 0 })
		for op := range fn.Body().Ops() {
			if !isLayer(op) || op.Is(tfl.DepthwiseConv2D) || behindLayer[dataOf(op)] {
				continue
			}
			greatest, least := magnitudesOf(columnMagnitudes(op.In(1)))
			if least > 0 && greatest > unevenColumns*least {
				g.limit(op, asFloat)
			}
		}
	}
}

// columnMagnitudes returns the greatest weight for each input, as a share of the greatest in its output's channel.
func columnMagnitudes(weights *ir.Value) []float32 {
	columns := make([]float32, weights.Dim(-1))
	eachChunk(weights.Constant(), weights.Type().Count()/weights.Dim(0), func(channel []float32) {
		greatest, _ := magnitudesOf(channel)
		for i := 0; i < len(channel) && greatest > 0; i++ {
			share := max(channel[i], -channel[i]) / float32(greatest)
			columns[i%len(columns)] = max(columns[i%len(columns)], share)
		}
	})
	return columns
}
