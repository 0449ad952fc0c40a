package fromstablehlo

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var indexRules = rules{
	hlo.DynamicSlice: one(dynamicSlice), hlo.DynamicUpdateSlice: one(dynamicUpdateSlice), hlo.Scatter: scatter,
	hlo.Gather: one(func(r raising) *ir.Value { return r.gather(r.Sizes(r.op.Ints("slice_sizes")...)) }),
	hlo.DynamicGather: one(func(r raising) *ir.Value {
		d, box := hlo.IndexingOf(r.op), ones(r.in[0].Rank())
		for i, axis := range d.BoxAxes(len(box)) {
			box[axis] = r.typ().Shape()[d.Window[i]]
		}
		return r.gather(r.stated(r.in[2], box))
	}),
}

// clamped returns integers of any type as int32, brought to lie from low to high.
func (b builder) clamped(x, low, high *ir.Value) *ir.Value {
	if x.Elem() == ir.U64 {
		x = b.Min(x, math.MaxInt32)
	}
	if x.Type().Width() < 32 {
		x = b.Cast(x, ir.I32)
	} else if x.Elem() != ir.I32 {
		x = b.Cast(x, ir.I64)
	}
	return b.Cast(b.Min(b.Max(x, b.Cast(low, x.Elem())), b.Cast(high, x.Elem())), ir.I32)
}

// dynamicSlice gathers, so that where it starts decides no shape.
func dynamicSlice(r raising) *ir.Value {
	x := r.in[0]
	for axis, n := range r.op.Ints("slice_sizes") {
		if n != x.Dim(axis) {
			start := r.clamped(r.in[1+axis], r.Int32(0), r.Minus(r.Dim(x, axis), r.Fixed(n)).Value())
			x = r.Gather(x, r.run(start, n), axis)
		}
	}
	return x
}

// run adds a last axis to starts, along which they count up.
func (b builder) run(starts *ir.Value, length int) *ir.Value {
	starts = b.spread(starts, starts.Rank()+1, dense.Iota(starts.Rank())...)
	if length == 1 {
		return starts
	}
	return b.Add(starts, b.Iota(b.Fixed(length)))
}

func dynamicUpdateSlice(r raising) *ir.Value {
	if x := r.in[0]; x.Type().Static() && x.Type() == r.in[1].Type() {
		return r.in[1]
	}
	starts := each(r.in[2:], func(start *ir.Value) *ir.Value {
		if start.Elem() == ir.I32 {
			return start
		}
		return r.clamped(start, r.Int32(0), r.Int32(math.MaxInt32))
	})
	return r.Op(tf.XlaDynamicUpdateSlice, r.in[0], r.in[1], r.Op(tf.Pack, starts))
}

// access views the operand of a gather or a scatter as rows, which hold the axes that every box covers whole.
type access struct {
	indexed, whole []int     // Axes of the operand.
	ids            *ir.Value // Row numbers, with the axes of the positions and then the boxes' indexed axes.
	inside         *ir.Value // Whether each id lies in the operand. Nil if starts are clamped.
	order          []int     // The axis of the slices for each of ids, and then of whole.
}

func (r raising) access(x, indices *ir.Value, box []tfbuild.Size, clamps bool) (a access) {
	d, sizes := hlo.IndexingOf(r.op), r.Dims(x)
	boxAxes, positionAxes := d.BoxAxes(x.Rank()), d.PositionAxes(indices.Rank())
	a.order = hlo.OtherAxes(len(positionAxes)+len(boxAxes), d.Window)
	idSizes, wholeOrder := dense.Pick(r.Dims(indices), positionAxes), []int(nil)
	for i, axis := range boxAxes {
		if n := x.Dim(axis); n >= 0 && n == box[axis].Static() && (clamps || !slices.Contains(d.IndexMap, axis)) {
			a.whole, wholeOrder = append(a.whole, axis), append(wholeOrder, d.Window[i])
		} else {
			a.order, idSizes = append(a.order, d.Window[i]), append(idSizes, box[axis])
		}
	}
	a.indexed, a.order = hlo.OtherAxes(x.Rank(), a.whole), append(a.order, wholeOrder...)
	rank, next := len(idSizes), len(positionAxes)
	a.ids, a.inside = r.Int32(0), r.Scalar(ir.I1, 1)
	for _, axis := range a.indexed {
		index, last := r.Int32(0), r.Minus(sizes[axis], box[axis])
		if item := slices.Index(d.IndexMap, axis); item >= 0 {
			if index = indices; d.IndexVector < indices.Rank() {
				index = r.item(indices, d.IndexVector, item)
			}
			if clamps {
				index = r.clamped(index, r.Int32(0), last.Value())
			} else { // Only so far that nothing overflows.
				index = r.clamped(index, r.Neg(box[axis].Value()), sizes[axis].Value())
			}
			index = r.spread(index, rank, dense.Iota(index.Rank())...)
		} else if item := slices.Index(d.OperandBatching, axis); item >= 0 {
			index = r.spread(r.Iota(sizes[axis]), rank, slices.Index(positionAxes, d.IndicesBatching[item]))
		}
		if slices.Contains(boxAxes, axis) {
			index, next = r.Add(index, r.spread(r.Iota(box[axis]), rank, next)), next+1
		}
		a.inside = r.And(a.inside, r.And(r.Op(tf.GreaterEqual, index, 0), r.Less(index, sizes[axis])))
		a.ids = r.Add(r.Mul(a.ids, sizes[axis]), index)
	}
	if len(d.IndexMap) == 0 || !slices.Equal(a.ids.Shape(), tfbuild.ShapeOf(idSizes)) {
		a.ids = r.BroadcastTo(a.ids, idSizes...)
	}
	return a
}

func (r raising) gather(box []tfbuild.Size) *ir.Value {
	x := r.in[0]
	a := r.access(x, r.in[1], box, true)
	if len(a.indexed) == 1 { // GatherV2 puts the axes of its indices in place of that one.
		axis, count := a.indexed[0], a.ids.Rank()
		order := slices.Concat(a.order[count:count+axis], a.order[:count], a.order[count+axis:])
		return r.Transpose(r.Gather(x, a.ids, axis), dense.Inverse(order)...)
	}
	runs := append([]int{len(a.indexed)}, ones(len(a.whole))...)
	rows := r.regroup(r.Transpose(x, slices.Concat(a.indexed, a.whole)...), runs...)
	return r.Transpose(r.Gather(rows, a.ids, 0), dense.Inverse(a.order)...)
}

func scatter(r raising) []*ir.Value {
	count, d := len(r.op.Results()), hlo.IndexingOf(r.op)
	inputs, indices, updates := slices.Clone(r.in[:count]), r.in[count], slices.Clone(r.in[count+1:])
	for i, result := range r.op.Results() {
		inputs[i], updates[i] = r.Cast(inputs[i], result.Elem()), r.Cast(updates[i], result.Elem())
	}
	if updates[0].Type().Count() == 0 {
		return inputs
	}
	box := r.Sizes(ones(inputs[0].Rank())...)
	for i, axis := range d.BoxAxes(len(box)) {
		box[axis] = r.Dim(updates[0], d.Window[i])
	}
	a := r.access(inputs[0], indices, box, false)
	order := slices.Concat(a.indexed, a.whole)
	sizes := dense.Pick(r.Dims(inputs[0]), order)
	rows := each(inputs, func(x *ir.Value) *ir.Value {
		return r.regroup(r.Transpose(x, order...), len(a.indexed), len(a.whole))
	})
	updates = each(updates, func(x *ir.Value) *ir.Value {
		return r.regroup(r.Transpose(x, a.order...), a.ids.Rank(), len(a.whole))
	})
	ids := r.regroup(r.Select(a.inside, a.ids, r.Int32(-1)), a.ids.Rank())
	return each(r.scatterRows(r.op.Regions()[0], rows, ids, updates), func(y *ir.Value) *ir.Value {
		return r.Transpose(r.Reshape(y, sizes...), dense.Inverse(order)...)
	})
}

var scatters = map[*ir.Def]*ir.Def{hlo.Max: tf.TensorScatterMax, hlo.Min: tf.TensorScatterMin}

// scatterRows combines each row of the updates into the row of the matrices that its id names, unless that is -1.
func (r raising) scatterRows(region *ir.Block, rows []*ir.Value, ids *ir.Value, updates []*ir.Value) []*ir.Value {
	def, _ := hlo.Combiner(region)
	if rows[0].Elem() == ir.I1 {
		def = nil
	}
	if def == hlo.Add {
		return []*ir.Value{r.Add(rows[0], r.Op(tf.UnsortedSegmentSum, updates[0], ids, r.Dim(rows[0], 0)))}
	}
	// An extra first row takes what is dropped.
	rows = each(rows, func(x *ir.Value) *ir.Value {
		return r.pad(x, r.ScalarLike(x, 0), []int{1, 0}, []int{0, 0}, nil)
	})
	ids = r.spread(r.Add(ids, 1), 2, 0)
	switch {
	case hlo.Replaces(region):
		rows[0] = r.Op(tf.TensorScatterUpdate, rows[0], ids, updates[0])
	case scatters[def] != nil:
		rows[0] = r.Op(scatters[def], rows[0], ids, updates[0])
	default:
		rows = r.scatterLoop(region, rows, ids, updates)
	}
	return each(rows, func(x *ir.Value) *ir.Value { return r.trim(x, 0, 1, 0, 1) })
}

// scatterLoop is a loop that makes one update in each iteration.
func (r raising) scatterLoop(region *ir.Block, rows []*ir.Value, ids *ir.Value, updates []*ir.Value) []*ir.Value {
	carried, count := append([]*ir.Value{r.Int32(0)}, rows...), r.Dim(ids, 0).Value()
	test, body := ir.NewBlock(ir.Types(carried)...), ir.NewBlock(ir.Types(carried)...)
	inner := r
	inner.builder = newBuilder(r.Within(test))
	inner.Create(ir.State{Def: tf.Yield, Operands: []*ir.Value{inner.Less(test.Args()[0], count)}})

	inner.builder = newBuilder(r.Within(body))
	iteration, current := body.Args()[0], body.Args()[1:]
	id := inner.Gather(ids, iteration, 0)
	old := each(current, func(x *ir.Value) *ir.Value { return inner.Gather(x, id, 0) })
	next := inner.combinerOf(region)(old, each(updates, func(x *ir.Value) *ir.Value {
		return inner.Gather(x, inner.spread(iteration, 1), 0)
	}))
	for i, row := range next {
		next[i] = inner.Op(tf.TensorScatterUpdate, current[i], inner.spread(id, 2, 0), row)
	}
	inner.Create(ir.State{Def: tf.Yield, Operands: append([]*ir.Value{inner.Add(iteration, 1)}, next...)})
	loop := ir.State{
		Def: tf.WhileRegion, Operands: carried, Results: ir.Types(carried), Regions: []*ir.Block{test, body},
	}
	return r.Create(loop).Results()[1:]
}
