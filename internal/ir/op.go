package ir

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Op is one operation.
type Op struct {
	Def *Def
	// Attrs is shared between clones: replace it (see Attrs.With) rather than write into it.
	Attrs Attrs
	Loc   diag.Location

	operands   []*Value
	useSlots   []int // Where each operand's Use stands in its value's list.
	results    []*Value
	regions    []*Block
	block      *Block
	prev, next *Op
	queuedBy   int64 // The serial of the Rewriter that has yet to visit it.
}

// State describes an op to make.
type State struct {
	Def      *Def
	Operands []*Value
	Results  []*Type
	Attrs    Attrs
	Regions  []*Block
	Loc      diag.Location
}

// NewOp returns an op that is in no block yet. It infers and checks nothing; Builder does.
func NewOp(state State) *Op {
	// Most ops fit this one allocation.
	room := new(struct {
		op       Op
		operands [3]*Value
		useSlots [3]int
		results  [1]*Value
		result   Value
		uses     [2]Use
	})
	op := &room.op
	op.Def, op.Attrs, op.Loc, op.regions = state.Def, state.Attrs, state.Loc, slices.Clone(state.Regions)
	operands := slices.Grow(room.operands[:0], len(state.Operands))
	useSlots := slices.Grow(room.useSlots[:0], len(state.Operands))
	op.link(operands, useSlots, state.Operands)
	room.result, room.results[0] = Value{op: op, uses: room.uses[:0]}, &room.result
	op.results = room.results[:0]
	for _, typ := range state.Results {
		op.AddResult(typ)
	}
	for _, region := range op.regions {
		region.parent = op
	}
	return op
}

// Name returns the op's full name, such as tf.Conv2D.
func (op *Op) Name() string { return op.Def.Name }

// Is reports whether the op's definition is one of defs.
func (op *Op) Is(defs ...*Def) bool { return slices.Contains(defs, op.Def) }

// Has reports whether the op's definition has all these traits.
func (op *Op) Has(traits Trait) bool { return op.Def.Traits&traits == traits }

// SetAttr sets one attribute, leaving any clone of the op as it is.
func (op *Op) SetAttr(name string, value any) { op.Attrs = op.Attrs.With(name, value) }

// Operands returns the operands, which must be changed only through the op.
func (op *Op) Operands() []*Value { return slices.Clip(op.operands) }

// Results returns the results.
func (op *Op) Results() []*Value { return slices.Clip(op.results) }

// Regions returns the op's regions, each of which is one block.
func (op *Op) Regions() []*Block { return slices.Clip(op.regions) }

// In returns one operand. A negative index counts from the end.
func (op *Op) In(index int) *Value {
	if index < 0 {
		index += len(op.operands)
	}
	return op.operands[index]
}

// Out returns one result.
func (op *Op) Out(index int) *Value { return op.results[index] }

// Block returns the block that holds the op, or nil once it is erased.
func (op *Op) Block() *Block { return op.block }

// Parent returns the op whose region holds this one, or nil.
func (op *Op) Parent() *Op {
	if op.block == nil {
		return nil
	}
	return op.block.parent
}

// Next returns the following op of the block, or nil.
func (op *Op) Next() *Op { return op.next }

// Prev returns the preceding op of the block, or nil.
func (op *Op) Prev() *Op { return op.prev }

// SetIn changes one operand.
func (op *Op) SetIn(index int, value *Value) {
	op.unlink(index)
	op.operands[index], op.useSlots[index] = value, len(value.uses)
	value.uses = append(value.uses, Use{op, index})
}

func (op *Op) unlink(index int) {
	old := op.operands[index]
	if old == nil {
		return
	}
	slot, last := op.useSlots[index], old.uses[len(old.uses)-1]
	old.uses[slot], last.Op.useSlots[last.Index] = last, slot
	old.uses = old.uses[:len(old.uses)-1]
}

// SetOperands replaces all the operands.
func (op *Op) SetOperands(values []*Value) {
	for index := range op.operands {
		op.unlink(index)
	}
	op.link(make([]*Value, len(values)), make([]int, len(values)), values)
}

// link gives the op its operands, in fresh slices that have room for them.
func (op *Op) link(operands []*Value, useSlots []int, values []*Value) {
	op.operands, op.useSlots = operands[:len(values)], useSlots[:len(values)]
	for index, value := range values {
		op.SetIn(index, value)
	}
}

// AddResult gives the op one more result.
func (op *Op) AddResult(typ *Type) *Value {
	if len(op.results) == 0 && cap(op.results) == 1 { // NewOp has made it already.
		op.results = op.results[:1]
		op.results[0].typ = typ
		return op.results[0]
	}
	result := &Value{typ: typ, op: op, index: len(op.results)}
	op.results = append(op.results, result)
	return result
}

// RemoveResults drops the results, which must be unused, for which drop is true.
func (op *Op) RemoveResults(drop func(index int) bool) { op.results = removeValues(op.results, drop) }

func removeValues(values []*Value, drop func(index int) bool) []*Value {
	var kept []*Value
	for index, value := range values {
		if !drop(index) {
			value.index = len(kept)
			kept = append(kept, value)
		}
	}
	return kept
}

// Unused reports whether nothing reads any of the op's results.
func (op *Op) Unused() bool {
	return !slices.ContainsFunc(op.results, func(result *Value) bool { return len(result.uses) > 0 })
}

// IsPure reports whether the op and everything in its regions depend on their operands alone, and do
// nothing but give results.
func (op *Op) IsPure() bool { return op.all(Pure | Terminator) }

// Removable reports whether the op can go when its results are unused.
func (op *Op) Removable() bool { return !op.Has(Terminator) && op.all(Pure|ReadsState|Terminator) }

func (op *Op) all(anyOf Trait) bool {
	return !op.Contains(func(nested *Op) bool { return nested.Def.Traits&anyOf == 0 })
}

// Contains reports whether the op, or one in its regions, matches.
func (op *Op) Contains(matches func(*Op) bool) bool {
	return !op.walk(func(nested *Op) bool { return !matches(nested) })
}

// Detach takes the op out of its block, keeping its operands, so that it can be inserted elsewhere.
func (op *Op) Detach() {
	if op.block == nil {
		return
	}
	*op.block.linkAfter(op.prev), *op.block.linkBefore(op.next) = op.next, op.prev
	op.block, op.prev, op.next = nil, nil, nil
}

// Erase removes the op and what its regions hold. Nothing may read its results any longer.
func (op *Op) Erase() {
	for _, region := range op.regions {
		for region.first != nil {
			region.first.Erase()
		}
	}
	op.SetOperands(nil)
	op.Detach()
}

// Replace gives the readers of the op's results other values, and erases it. It throws if a value cannot
// have its result's type. Within a pattern, use Rewriter.Replace.
func (op *Op) Replace(values ...*Value) {
	diag.Require(len(values) == len(op.results),
		"%s has %d results, but is handed %d values", op.Def.ShortName(), len(op.results), len(values))
	for i, result := range op.results {
		if Refine(result.typ, values[i].typ) == nil {
			diag.Throwf("%s gives %s, where the model states %s",
				op.Def.ShortName(), values[i].typ.Describe(), result.typ.Describe())
		}
		result.ReplaceUses(values[i])
	}
	op.Erase()
}

// TakeRegions removes the op's regions and returns them, to be given to another op.
func (op *Op) TakeRegions() []*Block {
	regions := op.regions
	op.regions = nil
	return regions
}

// Reads returns the operands and then the captures. As with Operands, the slice must not be changed.
func (op *Op) Reads() []*Value {
	if len(op.regions) == 0 {
		return op.Operands()
	}
	return slices.Concat(op.operands, op.Captures())
}

// Captures returns the values that the op's regions read from outside them, in order of first use.
func (op *Op) Captures() []*Value {
	var captures []*Value
	seen := map[*Value]bool{}
	for _, region := range op.regions {
		for _, value := range region.Captures() {
			if !seen[value] {
				seen[value] = true
				captures = append(captures, value)
			}
		}
	}
	return captures
}
