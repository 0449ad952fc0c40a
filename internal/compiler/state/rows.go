package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// rows builds the ops of a list that has become a tensor, whose first axis is the list's length. Where a
// size of the elements is open, a new list has 1, and its zeros are broadcast when it is first written.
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
	same := one(func(r rows, op *ir.Op) *ir.Value { return r.do(op.Def, op.Operands()...) })
	listRules = map[*ir.Def]func(rows, *ir.Op) []*ir.Value{
		tf.EmptyTensorList:      one(func(r rows, _ *ir.Op) *ir.Value { return r.fresh(r.int(0)) }),
		tf.TensorListReserve:    one(func(r rows, op *ir.Op) *ir.Value { return r.fresh(op.In(1)) }),
		tf.TensorListFromTensor: one(func(_ rows, op *ir.Op) *ir.Value { return op.In(0) }),
		tf.TensorListSplit:      one(rows.split),
		tf.TensorListSetItem:    one(rows.setItem),
		tf.TensorListPushBack:   one(rows.pushBack),
		tf.TensorListResize:     one(func(r rows, op *ir.Op) *ir.Value { return r.first(r.atLeast(op.In(0), op.In(1)), op.In(1)) }),
		tf.TensorListScatter:    one(func(r rows, op *ir.Op) *ir.Value { return r.scatter(r.fresh(r.int(0)), op.In(1), op.In(0)) }),
		tf.TensorListScatterV2: one(func(r rows, op *ir.Op) *ir.Value {
			return r.scatter(r.fresh(r.do(tf.Maximum, op.In(3), r.int(0))), op.In(1), op.In(0))
		}),
		tf.TensorListScatterIntoExistingList: one(func(r rows, op *ir.Op) *ir.Value { return r.scatter(op.In(0), op.In(2), op.In(1)) }),

		tf.TensorListGetItem:      one(func(r rows, op *ir.Op) *ir.Value { return r.gather(op.In(0), op.In(1)) }),
		tf.TensorListGather:       one(func(r rows, op *ir.Op) *ir.Value { return r.stated(r.gather(op.In(0), op.In(1)), op.In(2)) }),
		tf.TensorListStack:        one(func(r rows, op *ir.Op) *ir.Value { return r.stated(op.In(0), op.In(1)) }),
		tf.TensorListLength:       one(func(r rows, op *ir.Op) *ir.Value { return r.length(op.In(0)) }),
		tf.TensorListElementShape: one(func(r rows, op *ir.Op) *ir.Value { return r.convert(r.rowShape(op.In(0)), op.Out(0).Elem()) }),
		tf.TensorListPopBack:      rows.popBack,
		tf.TensorListConcat:       rows.concatenate,
		tf.TensorListConcatV2:     rows.concatenate,
		tf.ZerosLike:              same,
		tf.AddN:                   same,
	}
}

func (r rows) vector(scalar *ir.Value) *ir.Value { return r.do(tf.Reshape, scalar, r.ints(1)) }

func (r rows) zeros(count, rowShape *ir.Value) *ir.Value {
	return r.do(tf.Fill, r.concat(r.vector(count), rowShape), tf.ConstantOf(r.Builder, dense.Zeros(r.element.DType())))
}

func (r rows) fresh(count *ir.Value) *ir.Value {
	shape := slices.Clone(r.element.Shape())
	for axis, size := range shape {
		if size == ir.Dynamic {
			shape[axis] = 1
		}
	}
	return r.zeros(count, r.ints(shape...))
}

// withRows returns a list whose elements have a shape, which must be theirs already unless they are zeros.
func (r rows) withRows(list, rowShape *ir.Value) *ir.Value {
	if r.element.Static() {
		return list
	}
	return r.do(tf.BroadcastTo, list, r.concat(r.vector(r.length(list)), rowShape))
}

// stated gives a list that may never have been written the sizes that an element_shape computes.
func (r rows) stated(list, elementShape *ir.Value) *ir.Value {
	if elementShape.Constant() != nil || elementShape.Rank() != 1 {
		return list
	}
	known := r.do(tf.GreaterEqual, elementShape, r.int(0))
	return r.withRows(list, r.do(tf.SelectV2, known, elementShape, r.rowShape(list)))
}

func (r rows) gather(list, indices *ir.Value) *ir.Value {
	return r.do(tf.GatherV2, list, indices, r.int(0))
}

func (r rows) first(list, count *ir.Value) *ir.Value {
	return r.do(tf.StridedSlice, list, r.ints(0), r.vector(count), r.ints(1))
}

// atLeast returns a list extended by zeros, if it is shorter than length.
func (r rows) atLeast(list, length *ir.Value) *ir.Value {
	missing := r.do(tf.Maximum, r.do(tf.Sub, length, r.length(list)), r.int(0))
	return r.concat(list, r.zeros(missing, r.rowShape(list)))
}

// row returns an item as a list of one, with all the sizes that the family's elements are known to have.
func (r rows) row(item *ir.Value) *ir.Value {
	if r.element.Static() && item.Type() != r.element {
		return r.do(tf.Reshape, item, r.ints(slices.Concat([]int{1}, r.element.Shape())...))
	}
	return r.do(tf.ExpandDims, item, r.int(0))
}

func (r rows) setItem(op *ir.Op) *ir.Value {
	list := r.withRows(op.In(0), r.shape(op.In(2)))
	if op.Bool("resize_if_index_out_of_bounds") {
		list = r.atLeast(list, r.do(tf.AddV2, op.In(1), r.int(1)))
	}
	return r.do(tf.TensorScatterUpdate, list, r.do(tf.Reshape, op.In(1), r.ints(1, 1)), r.row(op.In(2)))
}

func (r rows) pushBack(op *ir.Op) *ir.Value {
	return r.concat(r.withRows(op.In(0), r.shape(op.In(1))), r.row(op.In(1)))
}

func (r rows) popBack(op *ir.Op) []*ir.Value {
	last := r.do(tf.Sub, r.length(op.In(0)), r.int(1))
	return []*ir.Value{r.first(op.In(0), last), r.gather(op.In(0), last)}
}

func (r rows) scatter(list, indices, items *ir.Value) *ir.Value {
	highest := r.do(tf.Max, r.concat(indices, r.ints(-1)), r.ints(0))
	list = r.atLeast(r.withRows(list, r.rowShape(items)), r.do(tf.AddV2, highest, r.int(1)))
	return r.do(tf.TensorScatterUpdate, list, r.do(tf.ExpandDims, indices, r.int(1)), items)
}

func (r rows) split(op *ir.Op) *ir.Value {
	lengths, _ := op.In(2).Ints()
	return r.do(tf.Reshape, op.In(0), r.concat(r.ints(len(lengths), lengths[0]), r.rowShape(op.In(0))))
}

func (r rows) concatenate(op *ir.Op) []*ir.Value {
	shape := r.shape(op.In(0))
	count, each, rest := r.do(tf.Slice, shape, r.ints(0), r.ints(1)), r.do(tf.Slice, shape, r.ints(1), r.ints(1)), r.do(tf.Slice, shape, r.ints(2), r.ints(-1))
	return []*ir.Value{
		r.do(tf.Reshape, op.In(0), r.concat(r.do(tf.Mul, count, each), rest)),
		r.convert(r.do(tf.Tile, each, count), ir.I64),
	}
}
