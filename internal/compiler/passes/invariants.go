package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// CaptureInvariants undoes the threading of weights and handles through loops that functions need.
var CaptureInvariants = &ir.Pass{
	Name: "capture-invariants",
	Doc:  "Reads from outside the values that a loop carries unchanged, or that all branches give.",
	Run: eachFunc(func(_ *ir.Env, fn ir.Func) error {
		// Inner ops come first, since a value may pass through them on its way round an outer loop.
		for _, op := range slices.Backward(slices.Collect(fn.Walk())) {
			captureInvariants(op)
		}
		return nil
	}),
}

// captureInvariants reports whether it changed the op.
func captureInvariants(op *ir.Op) bool {
	if !isLoop(op) && !isBranch(op) {
		return false
	}
	dropped := make([]bool, len(op.Results()))
	for i, result := range op.Results() {
		value := invariant(op, i)
		if value == nil {
			continue
		}
		dropped[i] = true
		result.ReplaceUses(value)
		if isLoop(op) {
			for _, region := range op.Regions() {
				region.Args()[i].ReplaceUses(value)
			}
		}
	}
	dropResults(op, dropped)
	return slices.Contains(dropped, true)
}

// invariant returns the value from outside that a result always equals, or nil.
func invariant(op *ir.Op, result int) *ir.Value {
	given := func(region *ir.Block) *ir.Value { return source(region.Returned()[result]) }
	regions := op.Regions()
	if isLoop(op) {
		if next := given(regions[1]); next == regions[1].Args()[result] || next == source(op.In(result)) {
			return op.In(result)
		}
		return nil
	}
	value := given(regions[0])
	differs := func(other *ir.Block) bool { return given(other) != value }
	if regions[0].Encloses(value.Block()) || slices.ContainsFunc(regions, differs) {
		return nil
	}
	return value
}
