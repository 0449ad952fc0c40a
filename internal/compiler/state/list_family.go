package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// family is the lists that flow into one another, through ops, loops and branches, and the ops on them.
// They become tensors together or not at all.
type family struct {
	values []*ir.Value
	ops    []*ir.Op // In the function's order.
	opaque bool     // Something that has no rule makes or reads one of them.
}

func isList(v *ir.Value) bool { return v.Elem().Kind() == ir.VariantKind }

// families returns a function's families, in the order of their first ops.
func families(fn ir.Func) []*family {
	var found []*family
	of := map[*ir.Value]*family{}
	for op := range fn.Body().Walk() {
		values := slices.Concat(op.Operands(), op.Results())
		first := slices.IndexFunc(values, isList)
		if first < 0 || listRules[op.Def] == nil {
			continue
		}
		if of[values[first]] == nil {
			found = append(found, gatherFamily(values[first], of))
		}
		f := of[values[first]]
		f.ops = append(f.ops, op)
	}
	return found
}

func gatherFamily(first *ir.Value, of map[*ir.Value]*family) *family {
	f := &family{}
	add := func(values ...*ir.Value) {
		for _, v := range values {
			if isList(v) && of[v] == nil {
				of[v], f.values = f, append(f.values, v)
			}
		}
	}
	// visit adds the values that an op ties to the one at a position among those that it passes on.
	visit := func(op *ir.Op, position int) {
		switch {
		case listRules[op.Def] != nil:
			add(slices.Concat(op.Operands(), op.Results())...)
		case op.Is(tf.WhileRegion):
			test, body := op.Regions()[0], op.Regions()[1]
			add(op.In(position), op.Out(position),
				test.Args()[position], body.Args()[position], body.Returned()[position])
		case op.Is(tf.IfRegion, tf.CaseRegion):
			add(op.Out(position))
			for _, region := range op.Regions() {
				add(region.Returned()[position])
			}
		default:
			f.opaque = true
		}
	}
	add(first)
	for next := 0; next < len(f.values); next++ {
		v := f.values[next]
		if owner := v.Producer(); owner != nil {
			visit(owner, v.Index())
		} else {
			visit(v.Block().Parent(), v.Index())
		}
		for _, use := range v.Uses() {
			if use.Op.Is(tf.Yield) {
				visit(use.Op.Parent(), use.Index)
			} else {
				visit(use.Op, use.Index)
			}
		}
	}
	return f
}

// elementType returns a type for the family's elements, if it is certain that they share one shape. That
// is so if the type is static, if they are all rows of one tensor, or if all that is done with them is to
// stack them, which would fail otherwise. It is nil if that is not certain, or not yet.
func (f *family) elementType() *ir.Type {
	stated, writers, onlyStacked := ir.Unranked(ir.UnknownElem), 0, true
	var written *ir.Type
	for _, v := range f.values {
		if held := tf.Contents(v); held != nil && stated != nil {
			stated = ir.Refine(stated, held)
		}
	}
	if f.opaque || stated == nil {
		return nil
	}
	// What any one element is known to be, and what all are.
	anyOne := stated
	for _, op := range f.ops {
		item, fits := writtenElement(op)
		if isStack(op) {
			item = rowType(op.Out(0).Type())
		} else if item != nil {
			writers, written = writers+1, joinTypes(written, item)
		} else if !op.Is(tf.TensorListReserve, tf.EmptyTensorList, tf.TensorListLength, tf.TensorListResize) {
			onlyStacked = false
		}
		if item != nil && anyOne != nil {
			anyOne = ir.Refine(anyOne, item)
		}
		if !fits {
			return nil
		}
	}
	var element *ir.Type
	switch {
	case anyOne == nil || anyOne.DType() == 0:
	case stated.Static():
		element = stated.WithElem(anyOne.Elem())
	case written != nil && written.Static():
		element = written
	case writers == 1 && f.isUnstacked(), onlyStacked && anyOne.Ranked():
		element = anyOne
	}
	return element
}

// isUnstacked reports whether the family starts as a tensor's rows, and never as an empty list.
func (f *family) isUnstacked() bool {
	isNew := func(op *ir.Op) bool { return op.Is(tf.TensorListReserve, tf.EmptyTensorList) }
	return f.ops[0].Is(tf.TensorListFromTensor) && !slices.ContainsFunc(f.ops, isNew)
}

func joinTypes(a, b *ir.Type) *ir.Type {
	if a == nil {
		return b
	}
	if joined := ir.Join(a, b); joined != nil {
		return joined
	}
	return ir.Unranked(a.Elem())
}

func rowType(t *ir.Type) *ir.Type {
	if t.Rank() < 1 {
		return ir.Unranked(t.Elem())
	}
	return t.WithShape(t.Shape()[1:]...)
}

// writtenElement returns the type of the elements that an op puts in a list, or nil if it puts none. It
// reports false if they may differ in shape.
func writtenElement(op *ir.Op) (element *ir.Type, alike bool) {
	switch op.Def {
	case tf.TensorListSetItem, tf.TensorListPushBack:
		return op.In(-1).Type(), true
	case tf.TensorListFromTensor, tf.TensorListScatter, tf.TensorListScatterV2:
		return rowType(op.In(0).Type()), true
	case tf.TensorListScatterIntoExistingList:
		return rowType(op.In(1).Type()), true
	case tf.TensorListSplit:
		lengths, _ := op.In(2).Ints()
		if lengths = slices.Compact(lengths); len(lengths) != 1 || op.In(0).Rank() < 1 {
			return nil, false
		}
		return op.In(0).Type().WithShape(slices.Concat(lengths, op.In(0).Shape()[1:])...), true
	}
	return nil, true
}

// isStack reports whether an op stacks a list from its start, as TF1 does with a gather.
func isStack(op *ir.Op) bool {
	return op.Is(tf.TensorListStack) || op.Is(tf.TensorListGather) && countsFromZero(op.In(1))
}

// countsFromZero reports whether indices are 0, 1, 2 and so on.
func countsFromZero(indices *ir.Value) bool {
	if values, ok := indices.Ints(); ok {
		return slices.Equal(values, dense.Iota(len(values)))
	}
	is := func(v *ir.Value, want int) bool {
		values, _ := v.Ints()
		return slices.Equal(values, []int{want})
	}
	count := indices.From(tf.Range)
	return count != nil && is(count.In(0), 0) && is(count.In(2), 1)
}
