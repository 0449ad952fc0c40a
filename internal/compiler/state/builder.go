package state

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// eachOp visits the ops that a block holds now, at any depth, and blames each for what is thrown at it.
func eachOp(block *ir.Block, visit func(*ir.Op)) error {
	for _, op := range slices.Collect(block.Walk()) {
		if err := diag.Try(op.Loc, func() { visit(op) }); err != nil {
			return err
		}
	}
	return nil
}

// builder adds tf ops on variables and lists. Their ranks may be unknown, so shapes are computed by ops,
// which fold away where they are static.
type builder struct{ tfbuild.Builder }

func newBuilder(b *ir.Builder) builder { return builder{tfbuild.With(b)} }

func (b builder) shape(x *ir.Value) *ir.Value { return b.Op(tf.Shape, x) }

// length returns the size of the first axis, as a scalar.
func (b builder) length(x *ir.Value) *ir.Value {
	return b.Make(tf.StridedSlice, ir.Attrs{"shrink_axis_mask": 1}, b.shape(x), b.Int32s(0), b.Int32s(1), b.Int32s(1))
}

// rowShape returns the sizes of all axes but the first.
func (b builder) rowShape(x *ir.Value) *ir.Value {
	return b.Op(tf.Slice, b.shape(x), b.Int32s(1), b.Int32s(-1))
}

// read adds a read of a variable, whose elements are elem unless its handle says otherwise.
func (b builder) read(handle *ir.Value, elem *ir.Type) *ir.Value {
	return b.MakeTyped(tf.ReadVariableOp, cmp.Or(tf.Contents(handle), ir.Unranked(elem)), nil, handle)
}

func (b builder) assign(handle, value *ir.Value) {
	b.Create(ir.State{Def: tf.AssignVariableOp, Operands: []*ir.Value{handle, value}})
}

// elementShape returns a shape as a list's ops take it.
func (b builder) elementShape(shape ir.Shape) *ir.Value {
	if !shape.Ranked {
		return b.Int32(-1)
	}
	return b.Int32s(shape.Sizes...)
}

// instead adds an op whose results have the types of another's.
func (b builder) instead(other *ir.Op, def *ir.Def, operands ...*ir.Value) []*ir.Value {
	return b.Create(ir.State{Def: def, Operands: operands, Results: ir.Types(other.Results())}).Results()
}

func replaceUses(op *ir.Op, values ...*ir.Value) {
	for i, result := range op.Results() {
		result.ReplaceUses(values[i])
	}
}
