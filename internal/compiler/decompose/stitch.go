package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ConstantStitches takes an op off the host, where the size of its result would depend on data.
var ConstantStitches = &ir.Pass{
	Name: "constant-stitches", Doc: "Turns a DynamicStitch whose indices are constant into a join and a gather.",
	Patterns: []ir.Pattern{
		{Name: "constant-stitch", On: []*ir.Def{tf.DynamicStitch, tf.ParallelDynamicStitch}, Rewrite: stitch},
	},
}

func stitch(r *ir.Rewriter, op *ir.Op) bool {
	var places []int
	for i, indices := range op.Port("indices") {
		values, ok := indices.Ints()
		if data := op.Port("data")[i]; !ok || !data.Type().Static() || data.Rank() < indices.Rank() {
			return false
		}
		places = append(places, values...)
	}
	if len(places) == 0 || slices.Min(places) < 0 || slices.Max(places) >= len(places) {
		return false
	}
	sources := slices.Repeat([]int{-1}, slices.Max(places)+1)
	for source, place := range places {
		sources[place] = source
	}
	if slices.Contains(sources, -1) {
		return false
	}
	e := expansion{tfbuild.With(r.Builder), op}
	var rows []*ir.Value
	for i, data := range op.Port("data") {
		indices := op.Port("indices")[i].Type()
		rows = append(rows, e.ReshapeTo(data, append([]int{indices.Count()}, data.Shape()[indices.Rank():]...)...))
	}
	return r.Replace(op, e.Gather(e.Concat(0, rows...), e.Int32s(sources...), 0))
}
