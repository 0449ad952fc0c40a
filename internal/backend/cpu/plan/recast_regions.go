package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// isElementwise reports whether a region on scalars would do the same to each element of larger tensors.
func isElementwise(region *ir.Block) bool {
	for op := range region.Ops() {
		hasAxes := func(v *ir.Value) bool { return v.Rank() != 0 }
		scalar := !slices.ContainsFunc(slices.Concat(op.Operands(), op.Results()), hasAxes)
		if !scalar || !op.Has(ir.Elementwise) && !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator) {
			return false
		}
	}
	return true
}

// applied runs such a region on tensors of one shape.
func (b recaster) applied(region *ir.Block, args ...*ir.Value) []*ir.Value {
	shape, widened := args[0].Shape(), ir.Mapping{}
	widened.Bind(region.Args(), args)
	wide := func(values []*ir.Value) (results []*ir.Value) {
		for _, v := range values {
			if widened[v] == nil && v.Constant() != nil {
				widened[v] = b.BroadcastTo(b.Constant(v.Constant()), shape...)
			} else if widened[v] == nil {
				widened[v] = b.BroadcastTo(v, shape...)
			}
			results = append(results, widened[v])
		}
		return results
	}
	for op := range region.Ops() {
		if !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator) {
			typ := op.Out(0).Type().WithShape(shape...)
			widened[op.Out(0)] = b.MakeTyped(op.Def, typ, op.Attrs, wide(op.Operands())...)
		}
	}
	return wide(region.Returned())
}

// reduceByHalves is for reductions of several inputs, such as a maximum with its index. StableHLO leaves the
// order in which elements are combined unspecified.
func reduceByHalves(b recaster, op *ir.Op) []*ir.Value {
	count, region, axes := len(op.Results()), op.Regions()[0], op.Ints("dimensions")
	values, kept := slices.Clone(op.Operands()[:count]), hlo.OtherAxes(op.In(0).Rank(), axes)
	for i, value := range values {
		if count == 1 || value.Elem() != op.Out(i).Elem() || !isElementwise(region) {
			return nil
		}
	}
	rows, length := op.Out(0).Type().Count(), dense.Count(dense.Pick(op.In(0).Shape(), axes))
	each := func(values []*ir.Value, f func(*ir.Value) *ir.Value) (results []*ir.Value) {
		for _, value := range values {
			results = append(results, f(value))
		}
		return results
	}
	columns := func(start, limit int) []*ir.Value {
		return each(values, func(x *ir.Value) *ir.Value { return b.SliceAxis(x, 1, start, limit) })
	}
	values = each(values, func(x *ir.Value) *ir.Value {
		return b.Reshape(b.Transpose(x, slices.Concat(kept, axes)...), rows, length)
	})
	totals := each(op.Operands()[count:], func(x *ir.Value) *ir.Value { return b.BroadcastTo(x, rows, 1) })
	for ; length > 0; length /= 2 {
		if length%2 == 1 {
			totals = b.applied(region, slices.Concat(totals, columns(length-1, length))...)
		}
		if half := length / 2; half > 0 {
			values = b.applied(region, slices.Concat(columns(0, half), columns(half, 2*half))...)
		}
	}
	return each(totals, func(x *ir.Value) *ir.Value { return b.Reshape(x, op.Out(0).Shape()...) })
}

const maxTaps = 27

// unpool is the gradient of a max pool. It finds the tap that each window selects, and then adds up, tap by tap,
// what the windows send back.
func unpool(b recaster, op *ir.Op) []*ir.Value {
	x, source, w := op.In(0), op.In(1), hlo.WindowOf(op)
	combine, _ := hlo.Combiner(op.Regions()[1])
	isSimple := combine == hlo.Add && isElementwise(op.Regions()[0]) && dense.Count(w.Sizes) <= maxTaps
	if !isSimple || source.Type().Count() == 0 ||
		source.Elem() != op.Out(0).Elem() || slices.Min(slices.Concat(w.Low, w.High)) < 0 {
		return nil
	}
	tapOf := func(padded *ir.Value, tap []int) *ir.Value {
		limits := make([]int, len(tap))
		for axis := range limits {
			limits[axis] = tap[axis] + (source.Dim(axis)-1)*w.Strides[axis] + 1
		}
		return b.Slice(padded, slices.Clone(tap), limits, w.Strides)
	}
	padded, none := b.Pad(x, b.Scalar(x.Elem(), 0), w.Low, w.High, nil), b.Full(source.Type().WithElem(ir.I32), -1)
	inside := b.Pad(b.Full(x.Type().WithElem(ir.I1), 1), b.Scalar(ir.I1, 0), w.Low, w.High, nil)
	best, chosen, number := b.Full(source.Type().WithElem(x.Elem()), 0), none, int64(0)
	for tap := range dense.Indices(w.Sizes) {
		next := tapOf(padded, tap)
		takes := b.Or(b.Eq(chosen, none), b.Not(b.applied(op.Regions()[0], best, next)[0]))
		if padded.Type() != x.Type() {
			takes = b.And(takes, tapOf(inside, tap))
		}
		best, chosen, number = b.Select(takes, next, best), b.Select(takes, b.LikeInt(none, number), chosen), number+1
	}
	result := b.BroadcastTo(op.In(2), x.Shape()...)
	if slices.Equal(w.Sizes, w.Strides) {
		return []*ir.Value{b.Add(result, b.tiled(source, chosen, w, x.Shape()))}
	}
	number = 0
	for tap := range dense.Indices(w.Sizes) {
		sent := b.Select(b.Eq(chosen, b.LikeInt(none, number)), source, b.Like(source, 0))
		result, number = b.Add(result, b.placed(sent, tap, w.Strides, w.Low, x.Shape())), number+1
	}
	return []*ir.Value{result}
}

// tiled is what windows that neither overlap nor leave gaps send back.
func (b recaster) tiled(source, chosen *ir.Value, w hlo.Window, shape []int) *ir.Value {
	var tiles, positions, taps, joined []int
	for axis, size := range w.Sizes {
		tiles, joined = append(tiles, source.Dim(axis), size), append(joined, source.Dim(axis)*size)
		positions, taps = append(positions, 2*axis), append(taps, 2*axis+1)
	}
	tapNumbers := b.Ints(ir.I32, dense.Iota(dense.Count(w.Sizes))...)
	numbers := b.BroadcastInDim(b.Reshape(tapNumbers, w.Sizes...), tiles, taps...)
	source = b.BroadcastInDim(source, tiles, positions...)
	sent := b.Select(b.Eq(b.BroadcastInDim(chosen, tiles, positions...), numbers), source, b.Like(source, 0))
	ones := slices.Repeat([]int{1}, len(shape))
	return b.placed(b.Reshape(sent, joined...), make([]int, len(shape)), ones, w.Low, shape)
}

// placed puts values among zeros, some strides apart, from a start that counts a margin which is cut off.
func (b recaster) placed(values *ir.Value, start, strides, margin, shape []int) *ir.Value {
	var low, high, interior []int
	for axis, size := range shape {
		low, interior = append(low, start[axis]-margin[axis]), append(interior, strides[axis]-1)
		high = append(high, size-low[axis]-(values.Dim(axis)-1)*strides[axis]-1)
	}
	return b.Pad(values, b.Scalar(values.Elem(), 0), low, high, interior)
}

// scatterInFloats has 16-bit floats combine in float32 and round once, as they do in a reduction.
func scatterInFloats(b recaster, op *ir.Op) []*ir.Value {
	combine, _ := hlo.Combiner(op.Regions()[0])
	if !isHalf(op.Out(0).Type().DType()) || !slices.Contains(ScatterCombiners, combine) {
		return nil
	}
	x, updates := b.Convert(op.In(0), ir.F32), b.Convert(op.In(2), ir.F32)
	combined := b.Scatter(x, op.In(1), updates, hlo.IndexingOf(op), combine)
	return []*ir.Value{b.Convert(combined, op.Out(0).Elem())}
}
