package ir

// Mapping specifies which value stands for which in a copy. A value that it lacks stands for itself, and
// gains a use: to leave the source untouched, map every value that is read from outside.
type Mapping map[*Value]*Value

// Of returns what stands for value.
func (m Mapping) Of(value *Value) *Value {
	if mapped, ok := m[value]; ok {
		return mapped
	}
	return value
}

// All returns what stands for each of values.
func (m Mapping) All(values []*Value) []*Value {
	mapped := make([]*Value, len(values))
	for i, value := range values {
		mapped[i] = m.Of(value)
	}
	return mapped
}

// Bind makes each of to stand for the same position of from.
func (m Mapping) Bind(from, to []*Value) {
	for i, value := range from {
		m[value] = to[i]
	}
}

// Clone returns a deep copy of the op that is in no block, and adds its results to the mapping.
func (op *Op) Clone(m Mapping) *Op {
	regions := make([]*Block, len(op.regions))
	for i, region := range op.regions {
		regions[i] = region.Clone(m)
	}
	clone := NewOp(State{op.Def, m.All(op.operands), Types(op.results), op.Attrs, regions, op.Loc})
	m.Bind(op.results, clone.results)
	return clone
}

// Clone returns a deep copy of the block, and adds its values to the mapping.
func (b *Block) Clone(m Mapping) *Block {
	clone := NewBlock(Types(b.args)...)
	m.Bind(b.args, clone.args)
	for op := range b.Ops() {
		clone.Insert(op.Clone(m), nil)
	}
	return clone
}
