package ir

import "slices"

// Value is an op's result or a block's argument.
type Value struct {
	typ   *Type
	op    *Op
	block *Block
	index int
	uses  []Use
}

// Use is one operand that reads a value.
type Use struct {
	Op    *Op
	Index int
}

// Type returns the value's type.
func (v *Value) Type() *Type { return v.typ }

// SetType changes the value's type.
func (v *Value) SetType(t *Type) { v.typ = t }

// Elem returns the type of the value's elements.
func (v *Value) Elem() *Type { return v.typ.Elem() }

// Rank returns the number of dimensions, or -1 if it is not known.
func (v *Value) Rank() int { return v.typ.Rank() }

// Shape returns a copy of the sizes.
func (v *Value) Shape() []int { return slices.Clone(v.typ.shape) }

// Dim returns one size. A negative axis counts from the end.
func (v *Value) Dim(axis int) int { return v.typ.shape[Axis(axis, len(v.typ.shape))] }

// Producer returns the op that gives the value, or nil for a block's argument.
func (v *Value) Producer() *Op { return v.op }

// From returns the value's producer if that is one of defs, or else nil.
func (v *Value) From(defs ...*Def) *Op {
	if v.op != nil && v.op.Is(defs...) {
		return v.op
	}
	return nil
}

// Block returns the block that defines the value.
func (v *Value) Block() *Block {
	if v.op != nil {
		return v.op.block
	}
	return v.block
}

// Index returns the value's position among its op's results or its block's arguments.
func (v *Value) Index() int { return v.index }

// Constant returns the contents of a value that a constant op gives, or else nil.
func (v *Value) Constant() *Constant {
	if v.op == nil || !v.op.Has(ConstantLike) {
		return nil
	}
	constant, _ := v.op.Attrs["value"].(*Constant)
	return constant
}

// Ints returns the elements of a constant of integers.
func (v *Value) Ints() (values []int, ok bool) {
	if constant := v.Constant(); constant != nil && v.typ.IsInteger() {
		return constant.Ints(), true
	}
	return nil, false
}

// Uses returns the operands that read the value. The slice is valid until the IR changes.
func (v *Value) Uses() []Use { return v.uses }

// HasOneUse reports whether exactly one operand reads the value.
func (v *Value) HasOneUse() bool { return len(v.uses) == 1 }

// ReplaceUses makes every reader of v read other.
func (v *Value) ReplaceUses(other *Value) {
	for v != other && len(v.uses) > 0 {
		use := v.uses[len(v.uses)-1]
		use.Op.SetIn(use.Index, other)
	}
}

// Types returns the types of values.
func Types(values []*Value) []*Type {
	types := make([]*Type, len(values))
	for i, value := range values {
		types[i] = value.typ
	}
	return types
}
