package diff

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

func agrees(gap compare.Gap, want *tensor.Tensor, tolerance float64) bool {
	typ := ir.TypeOf(want)
	return gap.Size == 0 || (typ.IsFloat() || typ.IsComplex()) && gap.Size <= tolerance
}

// nodesOf returns the nodes that a value is named for. Converters join those of a fused op with semicolons.
func nodesOf(v *ir.Value) []string { return strings.Split(v.Producer().Loc.Node, ";") }

// mostFused bounds the values, from a node on, of which one may be what a fused op of that name gives.
const mostFused = 12

// matchLayers pairs each value of b with the nearest of the values of a that have its name or closely follow one.
func matchLayers(a, b *side, tolerance float64) map[*ir.Value]*Row {
	named := map[string][]*ir.Value{}
	for _, v := range a.values {
		for _, node := range nodesOf(v) {
			named[node] = append(named[node], v)
		}
	}
	delete(named, "")
	rows := map[*ir.Value]*Row{}
	for _, v := range b.values {
		var candidates []*ir.Value
		for _, node := range nodesOf(v) {
			candidates = append(candidates, named[node]...)
		}
		got := b.seen[v]
		for _, candidate := range withFollowers(candidates) {
			want := a.seen[candidate]
			if want == nil || want.DType() != got.DType() || !slices.Equal(essential(want), essential(got)) {
				continue
			}
			gap := compare.Measure(dense.Reshape(got, want.Shape()...), want)
			if rows[v] == nil || gap.Noise < rows[v].Noise {
				rows[v] = &Row{nodesOf(v)[0], v.Producer().Def.ShortName(), gap, agrees(gap, want, tolerance)}
			}
		}
	}
	return rows
}

func withFollowers(values []*ir.Value) []*ir.Value {
	for next, most := 0, len(values)+mostFused; next < len(values) && len(values) < most; next++ {
		for _, use := range values[next].Uses() {
			if results := use.Op.Results(); len(results) > 0 && !slices.Contains(values, results[0]) {
				values = append(values, results[0])
			}
		}
	}
	return values
}

// essential returns a shape without its axes of size 1.
func essential(t *tensor.Tensor) []int {
	return slices.DeleteFunc(t.Shape(), func(size int) bool { return size == 1 })
}

// origin follows an error from a result back through layers that differ, to the earliest. So a layer that
// only looks different, being laid out or scaled otherwise, is not blamed if those after it agree.
func origin(result *ir.Value, layers map[*ir.Value]*Row) (first *Row) {
	wrong := map[*ir.Value]bool{result: true}
	for op := result.Block().Last(); op != nil; op = op.Prev() {
		for _, v := range op.Results() {
			row := layers[v]
			if !wrong[v] || row != nil && row.Agrees {
				continue
			}
			if row != nil {
				first = row
			}
			for _, operand := range op.Reads() {
				wrong[operand] = true
			}
		}
	}
	return first
}
