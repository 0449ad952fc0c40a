package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

func (t *translator) gather(op *ir.Op) (array, bool) {
	x, indices, result := t.in(op.In(0)), t.in(op.In(1)), t.temporary(op.Out(0).Type())
	if result.count() > 0 && x.count() == 0 || !computable(op.In(1).Type()) {
		return array{}, false
	}
	d := stablehlo.IndexingOf(op)
	move, boxes := indexed(d, x, indices, op.Ints("slice_sizes"))
	move.From, move.To = boxes, positionsFirst(d, result)
	t.move(move)
	return result, true
}

// indexed returns a move of the boxes of these sizes that indices place in x, and the view of them there.
func indexed(d stablehlo.Indexing, x, indices array, sizes []int) (*Move, View) {
	positionAxes, boxAxes := d.PositionAxes(len(indices.shape)), d.BoxAxes(len(x.shape))
	batchStrides := zeros(len(positionAxes))
	for i, axis := range d.IndicesBatching {
		batchStrides[slices.Index(positionAxes, axis)] = x.Strides[d.OperandBatching[i]]
	}
	move := &Move{Positions: dense.Pick(indices.shape, positionAxes), Box: dense.Pick(sizes, boxAxes)}
	for i, axis := range d.IndexMap {
		index := indices.withStrides(dense.Pick(indices.Strides, positionAxes))
		if i > 0 {
			index.Offset += i * indices.Strides[d.IndexVector]
		}
		move.Starts = append(move.Starts, Start{index, x.shape[axis] - max(sizes[axis], 1), x.Strides[axis]})
	}
	return move, x.withStrides(batchStrides, dense.Pick(x.Strides, boxAxes))
}

func positionsFirst(d stablehlo.Indexing, boxes array) View {
	return boxes.transposed(slices.Concat(stablehlo.OtherAxes(len(boxes.shape), d.Window), d.Window)).View
}

// scatter takes replacements and plain combinations whose boxes each lie wholly inside the operand, or outside it.
func (t *translator) scatter(op *ir.Op) (array, bool) {
	operand := op.In(0).Type()
	if len(op.Results()) != 1 || !computableOp(op) || operand != op.Out(0).Type() || operand.Count() == 0 {
		return array{}, false
	}
	d, region := stablehlo.IndexingOf(op), op.Regions()[0]
	combine, _ := stablehlo.Combiner(region)
	hasCode := slices.Contains([]*ir.Type{ir.F32, ir.F64, ir.I32, ir.I64}, operand.Elem())
	combines, boxAxes := hasCode && slices.Contains(ScatterCombiners, combine), d.BoxAxes(op.In(0).Rank())
	mayStraddle := slices.ContainsFunc(d.IndexMap, func(axis int) bool { return slices.Contains(boxAxes, axis) })
	if mayStraddle || !combines && !stablehlo.Replaces(region) {
		return array{}, false
	}
	result, updates := t.toUpdate(op), t.in(op.In(2))
	move, boxes := indexed(d, result, t.in(op.In(1)), slices.Repeat([]int{1}, len(result.shape)))
	move.Box, move.ShiftsTo, move.Scatters, move.Combine = dense.Pick(updates.shape, d.Window), true, true, combine
	move.From, move.To = positionsFirst(d, updates), boxes
	t.move(move)
	return result, true
}

func (t *translator) dynamicSlice(op *ir.Op) (array, bool) {
	x, result := t.in(op.In(0)), t.temporary(op.Out(0).Type())
	return result, t.moveBox(&Move{Box: result.shape, From: x.View, To: result.View}, x, op.Operands()[1:])
}

func (t *translator) dynamicUpdateSlice(op *ir.Op) (array, bool) {
	result, update := t.toUpdate(op), t.in(op.In(1))
	move := &Move{Box: update.shape, From: update.View, To: result.View, ShiftsTo: true}
	return result, t.moveBox(move, result, op.Operands()[2:])
}

// toUpdate returns the array in which an op replaces a part of its first operand.
func (t *translator) toUpdate(op *ir.Op) array {
	if updatesInPlace(op.Out(0)) {
		return t.temporary(op.Out(0).Type()) // The loop's memory for the result holds the operand already.
	}
	return t.copied(t.in(op.In(0)))
}

// updatesInPlace reports whether a value is the next of one that a loop carries, and all that an iteration does
// with either is to write a part. A loop that fills an array then takes linear time.
func updatesInPlace(next *ir.Value) bool {
	update, body := next.From(stablehlo.DynamicUpdateSlice, stablehlo.Scatter), next.Block()
	if update == nil || len(update.Results()) != 1 || !next.HasOneUse() || !update.In(0).HasOneUse() {
		return false
	}
	loop, use := body.Parent(), next.Uses()[0]
	inLoopBody := loop != nil && loop.Is(stablehlo.While) && body == loop.Regions()[1]
	return inLoopBody && use.Op == body.Last() && update.In(0) == body.Args()[use.Index]
}

func (t *translator) moveBox(move *Move, within array, starts []*ir.Value) bool {
	if !computable(ir.Types(starts)...) {
		return false
	}
	for axis, start := range starts {
		if limit := within.shape[axis] - move.Box[axis]; limit > 0 {
			move.Starts = append(move.Starts, Start{t.in(start).View, limit, within.Strides[axis]})
		}
	}
	t.move(move)
	return true
}

// move adds a Move, with as few loops over its box as its views allow.
func (t *translator) move(m *Move) {
	if dense.Count(m.Positions) == 0 || dense.Count(m.Box) == 0 {
		return
	}
	first := len(m.Positions)
	box := t.each(m.Box)
	box.Operands = []View{m.From.withStrides(m.From.Strides[first:])}
	box.Store.View = m.To.withStrides(m.To.Strides[first:])
	box.simplify(box.Store.View)
	box.complete()
	m.located, m.Box = t.located, box.Dims
	m.From = m.From.withStrides(m.From.Strides[:first], box.Operands[0].Strides)
	m.To = m.To.withStrides(m.To.Strides[:first], box.Store.Strides)
	t.steps = append(t.steps, m)
}
