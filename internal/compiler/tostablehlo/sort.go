package tostablehlo

import (
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var sortRules = rules{tf.TopKV2: topK, tf.NthElement: mapping(nthElement)}

// sorted sorts the last axis of x stably, and returns the elements and their old indices.
func (l lowering) sorted(x *ir.Value, direction hlo.Direction) (values, indices *ir.Value) {
	last := ir.Axis(-1, x.Rank())
	inputs := []*ir.Value{x, l.Iota(x.Type().WithElem(ir.I32), last)}
	if zero := l.Like(x, 0); x.Type().IsFloat() {
		inputs = append([]*ir.Value{l.Select(l.Eq(x, zero), zero, x)}, inputs...) // Keys in which the two zeros tie.
	}
	precedes := func(b hlo.Builder, x, y *ir.Value) *ir.Value { return b.CompareTotally(direction, x, y) }
	results := l.Sort(last, precedes, inputs...)
	return results[len(results)-2], results[len(results)-1]
}

func topK(l lowering) []*ir.Value {
	values, indices := l.sorted(l.in(0), hlo.GT)
	last, k := values.Rank()-1, l.ints(1)[0]
	return []*ir.Value{l.SliceAxis(values, last, 0, k), l.Convert(l.SliceAxis(indices, last, 0, k), l.op.Out(1).Elem())}
}

func nthElement(l lowering, x *ir.Value) *ir.Value {
	direction := hlo.LT
	if l.op.Bool("reverse") {
		direction = hlo.GT
	}
	values, _ := l.sorted(x, direction)
	l.requireWithin(l.scalar(1), 0, x.Dim(-1), "n")
	return l.Take(values, l.scalar(1), x.Rank()-1)
}
