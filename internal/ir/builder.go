package ir

import "github.com/tensorlathe/lathe/internal/base/diag"

// Builder adds ops at a point in a block, inferring their types. It throws if an op is wrong.
type Builder struct {
	// Loc is given to every op that is made.
	Loc diag.Location

	block   *Block
	before  *Op
	created func(*Op)
}

// AtEnd returns a builder that appends to a block.
func AtEnd(block *Block, loc diag.Location) *Builder { return &Builder{Loc: loc, block: block} }

// Before returns a builder that inserts before an op, with its location.
func Before(op *Op) *Builder { return &Builder{Loc: op.Loc, block: op.block, before: op} }

// Within returns a builder like b that appends to another block, such as a new region.
func (b *Builder) Within(block *Block) *Builder {
	return &Builder{Loc: b.Loc, block: block, created: b.created}
}

// Make adds an op with one result, and returns that.
func (b *Builder) Make(def *Def, attrs Attrs, operands ...*Value) *Value {
	return b.Create(State{Def: def, Attrs: attrs, Operands: operands}).Out(0)
}

// MakeTyped is Make for an op whose result type is known better than its rule can tell.
func (b *Builder) MakeTyped(def *Def, result *Type, attrs Attrs, operands ...*Value) *Value {
	return b.Create(State{Def: def, Attrs: attrs, Operands: operands, Results: []*Type{result}}).Out(0)
}

// Create adds any op. If the state has no result types they come from the ports, and either way the
// shape rule refines them.
func (b *Builder) Create(state State) *Op {
	state.Loc = b.Loc
	op := NewOp(state)
	inserted := false
	defer func() {
		if !inserted {
			op.Erase() // A throw must not leave uses behind.
		}
	}()
	if op.Def.registered {
		if state.Results == nil {
			types, _ := op.PortTypes()
			op.setResultTypes(types)
		}
		op.setResultTypes((*Facts)(nil).infer(op))
		op.checkPorts()
	}
	inserted = true
	return b.Insert(op)
}

func (op *Op) setResultTypes(types []*Type) {
	for i, typ := range types {
		if i == len(op.results) {
			op.AddResult(typ)
		}
		op.results[i].typ = typ
	}
}

// Insert moves an op to the builder's point as it is.
func (b *Builder) Insert(op *Op) *Op {
	b.block.Insert(op, b.before)
	if b.created != nil {
		b.created(op)
	}
	return op
}

// Inline adds copies of the ops of a block, with args for its arguments, and returns the values that
// stand for those it returns.
func (b *Builder) Inline(block *Block, args []*Value, mapping Mapping) []*Value {
	diag.Require(len(args) == len(block.args),
		"%d arguments are given to a function that takes %d", len(args), len(block.args))
	mapping.Bind(block.args, args)
	for op := range block.Ops() {
		if op != block.last {
			b.Insert(op.Clone(mapping))
		}
	}
	return mapping.All(block.Returned())
}
