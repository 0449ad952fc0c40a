package ir

import (
	"iter"
	"slices"
)

// Block is a list of ops with arguments. Ops with effects run in the order of the list.
type Block struct {
	args        []*Value
	first, last *Op
	parent      *Op
}

// NewBlock returns an empty block with arguments of these types.
func NewBlock(args ...*Type) *Block {
	block := &Block{}
	for _, typ := range args {
		block.AddArg(typ)
	}
	return block
}

// Args returns the arguments.
func (b *Block) Args() []*Value { return slices.Clip(b.args) }

// AddArg gives the block one more argument.
func (b *Block) AddArg(typ *Type) *Value {
	arg := &Value{typ: typ, block: b, index: len(b.args)}
	b.args = append(b.args, arg)
	return arg
}

// RemoveArgs drops the arguments, which must be unused, for which drop is true.
func (b *Block) RemoveArgs(drop func(index int) bool) { b.args = removeValues(b.args, drop) }

// Parent returns the op whose region this is, or nil.
func (b *Block) Parent() *Op { return b.parent }

// First returns the first op, or nil.
func (b *Block) First() *Op { return b.first }

// Last returns the last op, which in a function or a loop is the terminator, or nil.
func (b *Block) Last() *Op { return b.last }

// Returned returns the operands of the terminator.
func (b *Block) Returned() []*Value { return b.last.Operands() }

// Insert moves op into the block, before another op or, if that is nil, to the end.
func (b *Block) Insert(op, before *Op) {
	op.Detach()
	op.block, op.next, op.prev = b, before, *b.linkBefore(before)
	*b.linkAfter(op.prev), *b.linkBefore(before) = op, op
}

func (b *Block) linkAfter(op *Op) **Op {
	if op == nil {
		return &b.first
	}
	return &op.next
}

func (b *Block) linkBefore(op *Op) **Op {
	if op == nil {
		return &b.last
	}
	return &op.prev
}

// Ops yields the block's own ops in order. The loop may erase or move the op that it is given and
// those before it.
func (b *Block) Ops() iter.Seq[*Op] {
	return func(yield func(*Op) bool) {
		for op := b.first; op != nil; {
			next := op.next
			if !yield(op) {
				return
			}
			op = next
		}
	}
}

// Contents returns the block's own ops, without its terminator.
func (b *Block) Contents() []*Op {
	return slices.DeleteFunc(slices.Collect(b.Ops()), func(op *Op) bool { return op.Has(Terminator) })
}

// Walk yields the block's ops in order, each before those in its regions. As with Ops, the loop may
// erase the op that it is given.
func (b *Block) Walk() iter.Seq[*Op] {
	return func(yield func(*Op) bool) { b.walk(yield) }
}

// Walk yields the op and then those in its regions.
func (op *Op) Walk() iter.Seq[*Op] {
	return func(yield func(*Op) bool) { op.walk(yield) }
}

func (b *Block) walk(yield func(*Op) bool) bool {
	for op := range b.Ops() {
		if !op.walk(yield) {
			return false
		}
	}
	return true
}

func (op *Op) walk(yield func(*Op) bool) bool {
	if !yield(op) {
		return false
	}
	for _, region := range op.regions {
		if !region.walk(yield) {
			return false
		}
	}
	return true
}

// Encloses reports whether other is this block or lies within it.
func (b *Block) Encloses(other *Block) bool {
	for other != nil && other != b && other.parent != nil {
		other = other.parent.block
	}
	return other == b
}

// Captures returns the values that the block reads from outside itself, in order of first use.
func (b *Block) Captures() []*Value {
	var captures []*Value
	seen := map[*Value]bool{}
	for op := range b.Walk() {
		for _, operand := range op.operands {
			if !seen[operand] && !b.Encloses(operand.Block()) {
				seen[operand] = true
				captures = append(captures, operand)
			}
		}
	}
	return captures
}
