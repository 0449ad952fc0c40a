package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ArraysToLists sees a handle's uses only if loops capture it rather than carry it. An array that has
// gradients stays as it is.
var ArraysToLists = &ir.Pass{
	Name: "arrays-to-lists",
	Doc:  "Turns TF1's TensorArrays and Stacks, which are resources, into lists, which are values.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for fn := range m.Funcs() {
			arraysToLists(fn)
		}
		return nil
	},
}

// arrayRule does to a list what an op does to an array. It returns the next list, and the op's results.
type arrayRule func(b builder, op *ir.Op, list *ir.Value) (next *ir.Value, results []*ir.Value)

var arrayRules = map[*ir.Def]arrayRule{
	tf.TensorArrayWriteV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		grows := ir.Attrs{"resize_if_index_out_of_bounds": op.In(0).Producer().Bool("dynamic_size")}
		return b.Make(tf.TensorListSetItem, grows, list, op.In(1), op.In(2)), op.Operands()[3:]
	},
	tf.TensorArrayScatterV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		return b.Op(tf.TensorListScatterIntoExistingList, list, op.In(2), op.In(1)), op.Operands()[3:]
	},
	tf.TensorArraySplitV3: func(b builder, op *ir.Op, _ *ir.Value) (*ir.Value, []*ir.Value) {
		return b.Op(tf.TensorListSplit, op.In(1), b.elementShape(ir.Shape{}), op.In(2)), op.Operands()[3:]
	},
	tf.StackPushV2: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		return b.Op(tf.TensorListPushBack, list, op.In(1)), op.Operands()[1:]
	},
	tf.StackPopV2: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		popped := b.Create(ir.State{
			Def: tf.TensorListPopBack, Operands: []*ir.Value{list, b.elementShape(ir.Shape{})},
			Results: []*ir.Type{anyShape(list), op.Out(0).Type()},
		})
		return popped.Out(0), popped.Results()[1:]
	},
	tf.TensorArrayReadV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		return list, b.instead(op, tf.TensorListGetItem, list, op.In(1), b.elementShape(ir.Shape{}))
	},
	tf.TensorArrayGatherV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		element := b.elementShape(ir.AttrOf[ir.Shape](op, "element_shape"))
		return list, b.instead(op, tf.TensorListGather, list, op.In(1), element)
	},
	tf.TensorArrayConcatV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		shape := ir.AttrOf[ir.Shape](op, "element_shape_except0")
		shape.Sizes = slices.Concat([]int{ir.Dynamic}, shape.Sizes)
		return list, b.instead(op, tf.TensorListConcatV2, list, b.elementShape(shape), b.Cast(b.Int32s(), ir.I64))
	},
	tf.TensorArraySizeV3: func(b builder, op *ir.Op, list *ir.Value) (*ir.Value, []*ir.Value) {
		return list, b.instead(op, tf.TensorListLength, list)
	},
}

func arraysToLists(fn ir.Func) {
	lists := cells{}
	var made []*ir.Op
	for _, op := range slices.Collect(fn.Body().Walk()) {
		if !op.Is(tf.TensorArrayV3, tf.StackV2) || slices.ContainsFunc(op.Out(0).Uses(), isNoArrayAccess) {
			continue
		}
		b := newBuilder(ir.Before(op))
		if made = append(made, op); op.Is(tf.StackV2) {
			limit := b.Max(op.In(0), b.Int32(-1))
			element := b.elementShape(ir.Shape{})
			lists[op.Out(0)] = b.Make(tf.EmptyTensorList, elementAttr(op, "elem_type"), element, limit)
			continue
		}
		element := b.elementShape(ir.AttrOf[ir.Shape](op, "element_shape"))
		lists[op.Out(0)] = b.Make(tf.TensorListReserve, elementAttr(op, "dtype"), element, op.In(0))
		op.Out(1).ReplaceUses(b.ScalarLike(op.Out(1), 0))
	}
	if len(made) == 0 {
		return
	}
	lists.thread(fn.Body().First(), func(op *ir.Op) (*ir.Value, bool) {
		if arrayRules[op.Def] == nil {
			return nil, false
		}
		return op.In(0), op.Has(ir.WritesState)
	}, func(op *ir.Op, list *ir.Value) *ir.Value {
		next, results := arrayRules[op.Def](newBuilder(ir.Before(op)), op, list)
		replaceUses(op, results...)
		return next
	})
	for _, op := range made {
		op.Erase()
	}
}

func isNoArrayAccess(use ir.Use) bool {
	return arrayRules[use.Op.Def] == nil || use.Index != 0 || use.Op.Has(ir.WritesState) && !canCarry(use.Op)
}

// elementAttr returns the attribute that holds a list's dtype, if the op has one by this name.
func elementAttr(op *ir.Op, name string) ir.Attrs {
	if elem, ok := op.Attr(name).(*ir.Type); ok {
		return ir.Attrs{"element_dtype": elem}
	}
	return nil
}
