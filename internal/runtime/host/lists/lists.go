package lists

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var listKernels = host.Table{
	host.Bind(emptyList, tf.EmptyTensorList),
	host.Bind(reserveList, tf.TensorListReserve),
	host.Bind(func(c *host.Call) { c.Outputs[0] = checkedList(c, unstack(c, c.In(0))) }, tf.TensorListFromTensor),
	host.Bind(splitIntoList, tf.TensorListSplit),
	host.Bind(scatterToList, tf.TensorListScatter, tf.TensorListScatterV2),
	host.Bind(scatterIntoList, tf.TensorListScatterIntoExistingList),
	host.Bind(setListItem, tf.TensorListSetItem),
	host.Bind(pushOntoList, tf.TensorListPushBack),
	host.Bind(popFromList, tf.TensorListPopBack),
	host.Bind(resizeList, tf.TensorListResize),
	host.Bind(getListItem, tf.TensorListGetItem),
	host.Bind(stackList, tf.TensorListStack),
	host.Bind(gatherFromList, tf.TensorListGather),
	host.Bind(concatenateList, tf.TensorListConcat, tf.TensorListConcatV2),
	host.Bind(listLength, tf.TensorListLength),
	host.Bind(listElementShape, tf.TensorListElementShape),
}

func listOperand(c *host.Call) *list { return host.As[*list](c.Inputs[0], "a list") }

func emptyList(c *host.Call) {
	l := listOf(c.Pool, statedShape(c, 0), 0)
	l.limit = c.Int(1)
	c.Outputs[0] = l
}

// checkedList returns a list of items, which must fit the shape that the second operand states.
func checkedList(c *host.Call, items []*tensor.Tensor) *list {
	l := listOf(c.Pool, statedShape(c, 1), len(items))
	for i, item := range items {
		l.items[i] = checkElement(l.element, item)
		l.bytes += sizeOfItem(item)
	}
	return l
}

func statedShape(c *host.Call, operand int) ir.Shape { return shapeIn(c.Pool, c.In(operand)) }

func scatterToList(c *host.Call) {
	l := listOf(c.Pool, statedShape(c, 2), 0)
	if !c.Op.Is(tf.TensorListScatterV2) || c.Int(3) == -1 {
		c.Outputs[0] = scatterItems(c, l, c.In(0), c.In(1))
		return
	}
	for _, index := range dense.Ints(c.In(1)) {
		checkIndex(index, c.Int(3))
	}
	c.Outputs[0] = scatterItems(c, l.resized(checkSlots(c, c.Int(3))), c.In(0), c.In(1))
}

func scatterItems(c *host.Call, l *list, rows, indices *tensor.Tensor) *list {
	items := unstack(c, rows)
	diag.Require(indices.Len() == len(items), "%d indices are given for %d rows", indices.Len(), len(items))
	all := l.all()
	for i, index := range dense.Ints(indices) {
		all = append(all, make([]host.Value, max(0, checkSlots(c, max(index+1, 0))-len(all)))...)
		all[checkIndex(index, len(all))] = checkElement(l.element, items[i])
	}
	return l.holding(all)
}

func setListItem(c *host.Call) {
	l, index := listOperand(c), c.Int(1)
	if index < l.length || !c.Op.Bool("resize_if_index_out_of_bounds") {
		checkIndex(index, l.length)
	}
	checkSlots(c, max(index, 0)+1)
	c.Outputs[0] = l.with(index, c.Inputs[2])
}

func pushOntoList(c *host.Call) {
	l := listOperand(c)
	if l.limit >= 0 && l.length >= l.limit {
		diag.Throwf("the list is full: it may hold %d elements", l.limit)
	}
	c.Outputs[0] = l.with(l.length, c.Inputs[1])
}

func popFromList(c *host.Call) {
	l := listOperand(c)
	diag.Require(l.length > 0, "cannot pop from an empty list")
	c.Outputs[0], c.Outputs[1] = l.resized(l.length-1), listItem(c, l, l.length-1, c.In(1), c.DType(1))
}

func listItem(c *host.Call, l *list, index int, stated *tensor.Tensor, dtype tensor.DType) host.Value {
	if dtype == 0 {
		return l.at(index)
	}
	if item := l.tensorAt(index); item != nil {
		return checkDType(item, dtype)
	}
	return c.Zeros(dtype, l.unsetShape(stated).Sizes...)
}

// unsetShape returns the shape of the zeros that an element reads as before it is set.
func (l *list) unsetShape(stated *tensor.Tensor) ir.Shape {
	shape := mergeShapes(l.element, shapeIn(l.pool, stated))
	if !shape.Ranked || slices.Contains(shape.Sizes, ir.Dynamic) {
		return ir.Shape{Ranked: true, Sizes: commonShape(l.pool, shape, l.tensors())}
	}
	return shape
}

func listLength(c *host.Call) {
	length := c.Pool.Tensor(tensor.Int32, nil)
	dense.Values[int32](length)[0] = int32(listOperand(c).length)
	c.Return(length)
}

func stackList(c *host.Call) {
	l, count := listOperand(c), c.Op.Int("num_elements")
	if count >= 0 && count != l.length {
		diag.Throwf("the list has %d elements, where %d are expected", l.length, count)
	}
	if c.DType(0) == 0 {
		c.Outputs[0] = variants(slices.Clone(l.all()))
		return
	}
	c.Return(stack(c, c.DType(0), mergeShapes(l.element, statedShape(c, 1)), l.tensors()))
}

func gatherFromList(c *host.Call) {
	l, items := listOperand(c), []*tensor.Tensor{}
	for _, index := range dense.Ints(c.In(1)) {
		items = append(items, l.tensorAt(index))
	}
	c.Return(stack(c, c.DType(0), mergeShapes(l.element, statedShape(c, 2)), items))
}

func concatenateList(c *host.Call) {
	l := listOperand(c)
	var stated ir.Shape
	var leading []int
	if c.Op.Is(tf.TensorListConcatV2) {
		stated, leading = statedShape(c, 1), dense.Ints(c.In(2))
	} else {
		stated = ir.AttrOf[ir.Shape](c.Op, "element_shape")
	}
	statedRow, statedLength := rowShapeOf(stated)
	ownRow, ownLength := rowShapeOf(l.element)
	c.Return(concatenate(c, c.DType(0), mergeShapes(statedRow, ownRow), l.tensors(), func(index int) int {
		if length := max(ownLength, statedLength); length >= 0 || index >= len(leading) {
			return length
		}
		return leading[index]
	}))
}

func listElementShape(c *host.Call) {
	if shape := listOperand(c).element; shape.Ranked {
		c.Return(dense.FromNumbers(c.DType(0), shape.Sizes, len(shape.Sizes)))
	} else {
		c.Return(dense.FromNumbers(c.DType(0), []int{-1}))
	}
}

func reserveList(c *host.Call) {
	c.Outputs[0] = listOf(c.Pool, statedShape(c, 0), checkSlots(c, c.Int(1)))
}

func splitIntoList(c *host.Call) { c.Outputs[0] = checkedList(c, splitRows(c.In(0), c.Ints(2))) }

func scatterIntoList(c *host.Call) { c.Outputs[0] = scatterItems(c, listOperand(c), c.In(1), c.In(2)) }

func resizeList(c *host.Call) { c.Outputs[0] = listOperand(c).resized(checkSlots(c, c.Int(1))) }

func getListItem(c *host.Call) {
	c.Outputs[0] = listItem(c, listOperand(c), c.Int(1), c.In(2), c.DType(0))
}
