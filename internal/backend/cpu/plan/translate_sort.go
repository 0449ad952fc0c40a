package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Sort orders the rows of its operands, stably, by the first: int32, or float32 in their total order.
type Sort struct {
	whole
	Descending bool
	Wanted     int // How many elements of each row are written.
}

// sort reports false for any other kind of sort.
func (t *translator) sort(op *ir.Op) bool {
	keys, region := op.In(0), op.Regions()[0]
	last, compare := keys.Rank()-1, region.Returned()[0].From(stablehlo.Compare)
	if compare == nil || !slices.Equal(compare.Operands(), region.Args()[:2]) {
		return false
	}
	alongRows := ir.Axis(op.Int("dimension"), keys.Rank()) == last
	if !alongRows || keys.Type().Count() == 0 || keys.Dim(last) > math.MaxInt32 || !computableOp(op) {
		return false
	}
	direction := stablehlo.DirectionOf(compare)
	isStrict := direction == stablehlo.LT || direction == stablehlo.GT
	isTotal := keys.Elem() == ir.I32 || keys.Elem() == ir.F32 && stablehlo.IsTotalOrder(compare)
	if !isStrict || !isTotal {
		return false
	}
	step := &Sort{t.whole(op, op.Operands()), direction == stablehlo.GT, 1}
	for _, result := range op.Results() {
		for _, use := range result.Uses() {
			read := keys.Dim(last)
			if use.Op.Is(stablehlo.Slice) {
				_, limits, _ := stablehlo.SliceOf(use.Op)
				read = limits[last]
			}
			step.Wanted = max(step.Wanted, read)
		}
	}
	t.steps = append(t.steps, step)
	return true
}
