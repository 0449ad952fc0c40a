package state

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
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

// builder has short ways to say the tf ops that these passes make. Shapes are computed by ops, which
// fold away where they are known.
type builder struct{ *ir.Builder }

func (b builder) do(def *ir.Def, operands ...*ir.Value) *ir.Value {
	return b.Make(def, nil, operands...)
}

func (b builder) int(value int) *ir.Value { return tf.Scalar(b.Builder, ir.I32, float64(value)) }

func (b builder) ints(values ...int) *ir.Value { return tf.Int32s(b.Builder, values...) }

// like returns a scalar with the elements of x.
func (b builder) like(x *ir.Value, value float64) *ir.Value {
	return tf.Scalar(b.Builder, x.Elem(), value)
}

func (b builder) shape(x *ir.Value) *ir.Value { return b.do(tf.Shape, x) }

func (b builder) concat(parts ...*ir.Value) *ir.Value {
	return b.do(tf.ConcatV2, slices.Concat(parts, []*ir.Value{b.int(0)})...)
}

// length returns the size of the first axis, as a scalar.
func (b builder) length(x *ir.Value) *ir.Value {
	return b.Make(tf.StridedSlice, ir.Attrs{"shrink_axis_mask": 1}, b.shape(x), b.ints(0), b.ints(1), b.ints(1))
}

// rowShape returns the sizes of all axes but the first.
func (b builder) rowShape(x *ir.Value) *ir.Value {
	return b.do(tf.Slice, b.shape(x), b.ints(1), b.ints(-1))
}

// read adds a read of a variable, whose elements are elem unless its handle says otherwise.
func (b builder) read(handle *ir.Value, elem *ir.Type) *ir.Value {
	return b.MakeTyped(tf.ReadVariableOp, cmp.Or(tf.Contents(handle), ir.Unranked(elem)), nil, handle)
}

func (b builder) assign(handle, value *ir.Value) {
	b.Create(ir.State{Def: tf.AssignVariableOp, Operands: []*ir.Value{handle, value}})
}

func (b builder) convert(x *ir.Value, elem *ir.Type) *ir.Value {
	if x.Elem() == elem {
		return x
	}
	return b.MakeTyped(tf.Cast, x.Type().WithElem(elem), nil, x)
}

// elementShape returns a shape as a list's ops take it.
func (b builder) elementShape(shape ir.Shape) *ir.Value {
	if !shape.Ranked {
		return b.int(-1)
	}
	return b.ints(shape.Sizes...)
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
