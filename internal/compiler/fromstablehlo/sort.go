package fromstablehlo

import (
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var sortRules = rules{hlo.Sort: sort}

// sort finds integer keys that descend as the elements should follow, and has TopKV2, which is stable, order them.
func sort(r raising) []*ir.Value {
	last := r.in[0].Rank() - 1
	axis := ir.Axis(r.op.Int("dimension"), last+1)
	order := append(hlo.OtherAxes(last+1, []int{axis}), axis)
	inputs := each(r.in, func(x *ir.Value) *ir.Value { return r.Transpose(x, order...) })
	keys := r.sortKeys(inputs)
	if keys == nil {
		keys = r.places(inputs)
	}
	sorted := r.Create(ir.State{Def: tf.TopKV2, Operands: []*ir.Value{keys, r.Dim(keys, last).Value()}}).Out(1)
	sorted.SetType(inputs[0].Type().WithElem(ir.I32))
	for i, x := range inputs {
		if r.counts(r.in[i], axis) {
			inputs[i] = r.Cast(sorted, x.Elem())
		} else {
			inputs[i] = r.Make(tf.GatherV2, ir.Attrs{"batch_dims": last}, x, sorted, r.Int32(last))
		}
	}
	return each(inputs, func(x *ir.Value) *ir.Value { return r.Transpose(x, dense.Inverse(order)...) })
}

// sortKeys serves a comparator that computes the same key of both sides and compares them. It returns
// nil for any other.
func (r raising) sortKeys(inputs []*ir.Value) *ir.Value {
	region := r.op.Regions()[0]
	comparison := region.Returned()[0].From(hlo.Compare)
	if comparison == nil || !mirrors(comparison.In(0), comparison.In(1), region, map[[2]*ir.Value]bool{}) {
		return nil
	}
	var args []*ir.Value
	for _, x := range inputs {
		args = append(args, x, x)
	}
	_, values := r.apply(region, args...)
	keys, direction := values.Of(comparison.In(0)), hlo.DirectionOf(comparison)
	isStrict := direction == hlo.LT || direction == hlo.GT
	if !isStrict || keys.Rank() != inputs[0].Rank() || keys.Elem() == ir.U64 || keys.Type().IsComplex() {
		return nil
	}
	if keys.Type().IsFloat() && !hlo.IsTotalOrder(comparison) {
		keys = r.Select(r.Equal(keys, 0), r.ScalarLike(keys, 0), keys) // The two zeros tie.
	}
	if keys = r.ordinal(keys); keys.Elem() == ir.U32 {
		keys = r.Cast(keys, ir.I64)
	} else if keys.Type().Width() < 32 {
		keys = r.Cast(keys, ir.I32)
	}
	if direction == hlo.LT {
		return r.Sub(r.ScalarLike(keys, -1), keys)
	}
	return keys
}

// mirrors reports whether right is to a comparator's odd arguments what left is to its even ones.
func mirrors(left, right *ir.Value, region *ir.Block, proved map[[2]*ir.Value]bool) bool {
	a, b := left.Producer(), right.Producer()
	switch {
	case proved[[2]*ir.Value{left, right}]:
		return true
	case left.Block() != region && left == right:
		return true
	case a == nil || b == nil:
		areArgs := a == b && left.Block() == region && right.Block() == region
		return areArgs && left.Index()%2 == 0 && right.Index() == left.Index()+1
	}
	sameOp := a.Def == b.Def && a.Has(ir.Pure) && len(a.Regions()) == 0 && ir.Key(a.Attrs) == ir.Key(b.Attrs)
	same := sameOp && left.Type() == right.Type() && left.Index() == right.Index() &&
		slices.EqualFunc(a.Operands(), b.Operands(), func(x, y *ir.Value) bool { return mirrors(x, y, region, proved) })
	proved[[2]*ir.Value{left, right}] = same
	return same
}

// maxCompared bounds the length of an axis whose elements are all compared with one another.
const maxCompared = 4096

// places serves any comparator. It counts, for each element, those that come after it.
func (r raising) places(inputs []*ir.Value) *ir.Value {
	rank := inputs[0].Rank()
	r.need(inputs[0].Dim(-1) >= 0 && inputs[0].Dim(-1) <= maxCompared,
		"a sort by several keys needs a fixed length of up to "+strconv.Itoa(maxCompared))
	var args []*ir.Value
	for _, x := range inputs {
		column := r.spread(x, rank+1, dense.Iota(rank)...)
		args = append(args, column, r.spread(x, rank+1, append(dense.Iota(rank-1), rank)...))
	}
	precedes, _ := r.apply(r.op.Regions()[0], args...)
	sizes := r.Dims(inputs[0])
	return r.Op(tf.Sum, r.Cast(r.BroadcastTo(precedes[0], append(sizes, sizes[rank-1])...), ir.I32), r.Int32s(rank))
}
