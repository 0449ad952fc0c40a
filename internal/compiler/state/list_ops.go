package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// rows builds the ops of a list that has become a tensor, whose first axis is the list's length. Where a
// size of the elements is dynamic, a new list has 1, and its zeros are broadcast when it is first written.
type rows struct {
	builder
	element *ir.Type
}

// listRules give the values that replace an op's results. Its lists are tensors already.
var listRules map[*ir.Def]func(r rows, op *ir.Op) []*ir.Value

func init() {
	one := func(rule func(rows, *ir.Op) *ir.Value) func(rows, *ir.Op) []*ir.Value {
		return func(r rows, op *ir.Op) []*ir.Value { return []*ir.Value{rule(r, op)} }
	}
	same := one(func(r rows, op *ir.Op) *ir.Value { return r.Op(op.Def, op.Operands()) })
	listRules = map[*ir.Def]func(rows, *ir.Op) []*ir.Value{
		tf.EmptyTensorList:      one(func(r rows, _ *ir.Op) *ir.Value { return r.fresh(r.Int32(0)) }),
		tf.TensorListReserve:    one(func(r rows, op *ir.Op) *ir.Value { return r.fresh(op.In(1)) }),
		tf.TensorListFromTensor: one(func(_ rows, op *ir.Op) *ir.Value { return op.In(0) }),
		tf.TensorListSplit:      one(rows.split),
		tf.TensorListSetItem:    one(rows.setItem),
		tf.TensorListPushBack:   one(rows.pushBack),
		tf.TensorListResize: one(func(r rows, op *ir.Op) *ir.Value {
			return r.first(r.atLeast(op.In(0), op.In(1)), op.In(1))
		}),
		tf.TensorListScatter: one(func(r rows, op *ir.Op) *ir.Value {
			return r.scatter(r.fresh(r.Int32(0)), op.In(1), op.In(0))
		}),
		tf.TensorListScatterV2: one(func(r rows, op *ir.Op) *ir.Value {
			return r.scatter(r.fresh(r.Max(op.In(3), r.Int32(0))), op.In(1), op.In(0))
		}),
		tf.TensorListScatterIntoExistingList: one(func(r rows, op *ir.Op) *ir.Value {
			return r.scatter(op.In(0), op.In(2), op.In(1))
		}),

		tf.TensorListGetItem: one(func(r rows, op *ir.Op) *ir.Value { return r.gather(op.In(0), op.In(1)) }),
		tf.TensorListGather: one(func(r rows, op *ir.Op) *ir.Value {
			return r.stated(r.gather(op.In(0), op.In(1)), op.In(2))
		}),
		tf.TensorListStack:  one(func(r rows, op *ir.Op) *ir.Value { return r.stated(op.In(0), op.In(1)) }),
		tf.TensorListLength: one(func(r rows, op *ir.Op) *ir.Value { return r.length(op.In(0)) }),
		tf.TensorListElementShape: one(func(r rows, op *ir.Op) *ir.Value {
			return r.Cast(r.rowShape(op.In(0)), op.Out(0).Elem())
		}),
		tf.TensorListPopBack:  rows.popBack,
		tf.TensorListConcat:   rows.concatenate,
		tf.TensorListConcatV2: rows.concatenate,
		tf.ZerosLike:          same,
		tf.AddN:               same,
	}
}

func (r rows) vector(scalar *ir.Value) *ir.Value { return r.Op(tf.Reshape, scalar, r.Int32s(1)) }

func (r rows) zeros(count, rowShape *ir.Value) *ir.Value {
	return r.Op(tf.Fill, r.Concat(0, r.vector(count), rowShape), r.Tensor(dense.Zeros(r.element.DType())))
}

func (r rows) fresh(count *ir.Value) *ir.Value {
	shape := slices.Clone(r.element.Shape())
	for axis, size := range shape {
		if size == ir.Dynamic {
			shape[axis] = 1
		}
	}
	return r.zeros(count, r.Int32s(shape...))
}

// withRows returns a list whose elements have a shape, which must be theirs already unless they are zeros.
func (r rows) withRows(list, rowShape *ir.Value) *ir.Value {
	if r.element.Static() {
		return list
	}
	return r.Op(tf.BroadcastTo, list, r.Concat(0, r.vector(r.length(list)), rowShape))
}

// stated gives a list that may never have been written the sizes that an element_shape computes.
func (r rows) stated(list, elementShape *ir.Value) *ir.Value {
	if elementShape.Constant() != nil || elementShape.Rank() != 1 {
		return list
	}
	known := r.Op(tf.GreaterEqual, elementShape, r.Int32(0))
	return r.withRows(list, r.Select(known, elementShape, r.rowShape(list)))
}

func (r rows) gather(list, indices *ir.Value) *ir.Value {
	return r.Op(tf.GatherV2, list, indices, r.Int32(0))
}

func (r rows) first(list, count *ir.Value) *ir.Value {
	return r.Op(tf.StridedSlice, list, r.Int32s(0), r.vector(count), r.Int32s(1))
}

// atLeast returns a list extended by zeros, if it is shorter than length.
func (r rows) atLeast(list, length *ir.Value) *ir.Value {
	missing := r.Max(r.Sub(length, r.length(list)), r.Int32(0))
	return r.Concat(0, list, r.zeros(missing, r.rowShape(list)))
}

// row returns an item as a list of one, with all the sizes that the family's elements are known to have.
func (r rows) row(item *ir.Value) *ir.Value {
	if r.element.Static() && item.Type() != r.element {
		return r.Op(tf.Reshape, item, r.Int32s(slices.Concat([]int{1}, r.element.Shape())...))
	}
	return r.Op(tf.ExpandDims, item, r.Int32(0))
}

func (r rows) setItem(op *ir.Op) *ir.Value {
	list := r.withRows(op.In(0), r.shape(op.In(2)))
	if op.Bool("resize_if_index_out_of_bounds") {
		list = r.atLeast(list, r.Add(op.In(1), r.Int32(1)))
	}
	return r.Op(tf.TensorScatterUpdate, list, r.Op(tf.Reshape, op.In(1), r.Int32s(1, 1)), r.row(op.In(2)))
}

func (r rows) pushBack(op *ir.Op) *ir.Value {
	return r.Concat(0, r.withRows(op.In(0), r.shape(op.In(1))), r.row(op.In(1)))
}

func (r rows) popBack(op *ir.Op) []*ir.Value {
	last := r.Sub(r.length(op.In(0)), r.Int32(1))
	return []*ir.Value{r.first(op.In(0), last), r.gather(op.In(0), last)}
}

func (r rows) scatter(list, indices, items *ir.Value) *ir.Value {
	highest := r.Op(tf.Max, r.Concat(0, indices, r.Int32s(-1)), r.Int32s(0))
	list = r.atLeast(r.withRows(list, r.rowShape(items)), r.Add(highest, r.Int32(1)))
	return r.Op(tf.TensorScatterUpdate, list, r.Op(tf.ExpandDims, indices, r.Int32(1)), items)
}

func (r rows) split(op *ir.Op) *ir.Value {
	lengths, _ := op.In(2).Ints()
	return r.Op(tf.Reshape, op.In(0), r.Concat(0, r.Int32s(len(lengths), lengths[0]), r.rowShape(op.In(0))))
}

func (r rows) concatenate(op *ir.Op) []*ir.Value {
	shape := r.shape(op.In(0))
	count := r.Op(tf.Slice, shape, r.Int32s(0), r.Int32s(1))
	each := r.Op(tf.Slice, shape, r.Int32s(1), r.Int32s(1))
	rest := r.Op(tf.Slice, shape, r.Int32s(2), r.Int32s(-1))
	return []*ir.Value{
		r.Op(tf.Reshape, op.In(0), r.Concat(0, r.Mul(count, each), rest)),
		r.Cast(r.Op(tf.Tile, each, count), ir.I64),
	}
}
