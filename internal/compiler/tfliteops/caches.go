package tfliteops

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// DYNAMIC_UPDATE_SLICE moves an update that does not fit until it does. In a decoder's cache that overwrites the
// last positions in silence, so there lathe fails the call. A source that means to clamp is written with its clamp.

// isVariable reports whether a value is what a variable holds.
func isVariable(v *ir.Value) bool { return v.From(tfl.ReadVariable, tf.ReadVariableOp) != nil }

// isInput reports whether a value is an argument of a function, and not of a loop's body.
func isInput(v *ir.Value) bool { return v.Producer() == nil && v.Block().Parent().Is(ir.FuncOp) }

// cacheWrites returns the slice updates that write to a variable, or that write the result of a matrix product to
// a tensor which the caller passes in and takes back.
func cacheWrites(m ir.Module) map[*ir.Op]bool {
	writes, projected := map[*ir.Op]bool{}, map[*ir.Value]bool{}
	isProjected := func(v *ir.Value) bool { return projected[v] }
	isReturn := func(use ir.Use) bool { return use.Op.Is(ir.Return) }
	for op := range m.Walk() {
		if op.Is(tfl.FullyConnected, tfl.BatchMatMul) || slices.ContainsFunc(op.Operands(), isProjected) {
			for _, result := range op.Results() {
				projected[result] = true
			}
		}
		if op.Is(tfl.DynamicUpdateSlice) {
			isHandedBack := isInput(op.In(0)) && slices.ContainsFunc(op.Out(0).Uses(), isReturn)
			writes[op] = isVariable(op.In(0)) || isHandedBack && projected[op.In(1)]
		}
	}
	return writes
}

// cacheWrite is what decides whether an update fits. A decoder's layers all have the same, and so share one check.
type cacheWrite struct {
	block         *ir.Block
	starts        *ir.Value
	cache, update *ir.Type
}

// guardCache fails the call unless a slice update lies within its first operand.
func (l *lifter) guardCache(b builder, op *ir.Op) {
	cache, update, starts := op.In(0), op.In(1), op.In(2)
	write := cacheWrite{block: op.Block(), starts: starts, cache: cache.Type(), update: update.Type()}
	if l.guarded[write] {
		return
	}
	l.guarded[write] = cache.Type().Static() && update.Type().Static()
	fits := b.Reduce(tf.All, b.Equal(starts, b.clampedStarts(op)), false, 0)
	const text = "the position lies outside the cache: an update of %s does not fit there in %s; " +
		"start a new sequence, or export the model with a longer cache"
	message := fmt.Sprintf(text, update.Type().Describe(), cache.Type().Describe())
	b.Create(ir.State{Def: tf.Assert, Operands: []*ir.Value{fits}, Attrs: ir.Attrs{"message": message}})
}

// clampedStarts returns the nearest starts at which a slice update fits.
func (b builder) clampedStarts(op *ir.Op) *ir.Value {
	room := b.Sub(b.Op(tf.Shape, op.In(0)), b.Op(tf.Shape, op.In(1)))
	return b.Clamp(op.In(2), 0, b.Cast(room, op.In(2).Elem()))
}

// clampCacheStarts states the clamp of each XlaDynamicUpdateSlice that could be read back as a write to a cache.
func clampCacheStarts(m ir.Module) {
	for op := range m.Walk() {
		if op.Is(tf.XlaDynamicUpdateSlice) && (isVariable(op.In(0)) || isInput(op.In(0))) {
			b := newBuilder(ir.Before(op))
			op.SetIn(2, b.int32(op.In(2)))
			op.SetIn(2, b.clampedStarts(op))
		}
	}
}

// startOfRun returns the first of some indices that count up by one, and declines any others. The ops that
// give them may be builtins already.
func (b builder) startOfRun(indices *ir.Value) *ir.Value {
	count := indices.Type().Count()
	for indices.From(tf.Reshape, tf.ExpandDims, tfl.Reshape, tfl.ExpandDims) != nil {
		indices = indices.Producer().In(0)
	}
	if counting := indices.From(tf.Range, tfl.Range); counting != nil && tfbuild.Is(counting.In(2), 1) {
		return counting.In(0)
	}
	sum := indices.From(tf.AddV2, tf.Add, tfl.Add)
	only(sum != nil && (isTF(sum) || activationOf(sum) == "NONE"))
	position, run := sum.In(0), sum.In(1)
	if position.Constant() != nil {
		position, run = run, position
	}
	offsets, isConstant := run.Ints()
	only(isConstant && len(offsets) == count && position.Type().Count() == 1)
	for i, offset := range offsets {
		only(offset == offsets[0]+i)
	}
	if offsets[0] == 0 {
		return position
	}
	return b.Add(position, offsets[0])
}
