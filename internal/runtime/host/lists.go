package host

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func init() {
	register(emptyList, tf.EmptyTensorList)
	register(func(c *Call) { c.Outputs[0] = c.listOf(c.statedShape(0), c.checkSlots(c.Int(1))) }, tf.TensorListReserve)
	register(func(c *Call) { c.Outputs[0] = c.checkedList(c.unstack(c.In(0))) }, tf.TensorListFromTensor)
	register(func(c *Call) { c.Outputs[0] = c.checkedList(splitRows(c.In(0), dense.Ints(c.In(2)))) }, tf.TensorListSplit)
	register(scatterToList, tf.TensorListScatter, tf.TensorListScatterV2)
	register(func(c *Call) { c.Outputs[0] = scatterItems(c, c.list(), c.In(1), c.In(2)) }, tf.TensorListScatterIntoExistingList)
	register(setListItem, tf.TensorListSetItem)
	register(pushOntoList, tf.TensorListPushBack)
	register(popFromList, tf.TensorListPopBack)
	register(func(c *Call) { c.Outputs[0] = c.list().resized(c.checkSlots(c.Int(1))) }, tf.TensorListResize)
	register(func(c *Call) { c.Outputs[0] = listItem(c, c.list(), c.Int(1), c.In(2), c.DType(0)) }, tf.TensorListGetItem)
	register(stackList, tf.TensorListStack)
	register(gatherFromList, tf.TensorListGather)
	register(concatenateList, tf.TensorListConcat, tf.TensorListConcatV2)
	register(listLength, tf.TensorListLength)
	register(listElementShape, tf.TensorListElementShape)
}

func (c *Call) list() *list { return as[*list](c.Inputs[0], "a list") }

func emptyList(c *Call) {
	l := c.listOf(c.statedShape(0), 0)
	l.limit = c.Int(1)
	c.Outputs[0] = l
}

// checkedList returns a list of items, which must fit the shape that the second operand states.
func (c *Call) checkedList(items []*tensor.Tensor) *list {
	l := c.listOf(c.statedShape(1), len(items))
	for i, item := range items {
		l.items[i] = checkElement(l.element, item)
		l.bytes += sizeOfItem(item)
	}
	return l
}

func (c *Call) statedShape(operand int) ir.Shape { return c.shapeIn(c.In(operand)) }

func scatterToList(c *Call) {
	l := c.listOf(c.statedShape(2), 0)
	if !c.Op.Is(tf.TensorListScatterV2) || c.Int(3) == -1 {
		c.Outputs[0] = scatterItems(c, l, c.In(0), c.In(1))
		return
	}
	for _, index := range dense.Ints(c.In(1)) {
		checkIndex(index, c.Int(3))
	}
	c.Outputs[0] = scatterItems(c, l.resized(c.checkSlots(c.Int(3))), c.In(0), c.In(1))
}

func scatterItems(c *Call, l *list, rows, indices *tensor.Tensor) *list {
	items := c.unstack(rows)
	diag.Require(indices.Len() == len(items), "%d indices are given for %d rows", indices.Len(), len(items))
	all := l.all()
	for i, index := range dense.Ints(indices) {
		all = append(all, make([]Value, max(0, c.checkSlots(max(index+1, 0))-len(all)))...)
		all[checkIndex(index, len(all))] = checkElement(l.element, items[i])
	}
	return l.holding(all)
}

func setListItem(c *Call) {
	l, index := c.list(), c.Int(1)
	if index < l.length || !c.Op.Bool("resize_if_index_out_of_bounds") {
		checkIndex(index, l.length)
	}
	c.checkSlots(max(index, 0) + 1)
	c.Outputs[0] = l.with(index, c.Inputs[2])
}

func pushOntoList(c *Call) {
	l := c.list()
	if l.limit >= 0 && l.length >= l.limit {
		diag.Throwf("the list is full: it may hold %d elements", l.limit)
	}
	c.Outputs[0] = l.with(l.length, c.Inputs[1])
}

func popFromList(c *Call) {
	l := c.list()
	diag.Require(l.length > 0, "cannot pop from an empty list")
	c.Outputs[0], c.Outputs[1] = l.resized(l.length-1), listItem(c, l, l.length-1, c.In(1), c.DType(1))
}

func listItem(c *Call, l *list, index int, stated *tensor.Tensor, dtype tensor.DType) Value {
	if dtype == 0 {
		return l.at(index)
	}
	if item := l.tensorAt(index); item != nil {
		return checkDType(item, dtype)
	}
	return c.zeros(dtype, l.unsetShape(stated).Sizes...)
}

// unsetShape returns the shape of the zeros that an element reads as before it is set.
func (l *list) unsetShape(stated *tensor.Tensor) ir.Shape {
	shape := mergeShapes(l.element, l.spares.shapeIn(stated))
	if !shape.Ranked || slices.Contains(shape.Sizes, ir.Dynamic) {
		return ir.Shape{Ranked: true, Sizes: l.spares.commonShape(shape, l.tensors())}
	}
	return shape
}

func listLength(c *Call) {
	length := c.Tensor(tensor.Int32, nil)
	dense.Values[int32](length)[0] = int32(c.list().length)
	c.Return(length)
}

func stackList(c *Call) {
	l, count := c.list(), c.Op.Int("num_elements")
	if count >= 0 && count != l.length {
		diag.Throwf("the list has %d elements, where %d are expected", l.length, count)
	}
	if c.DType(0) == 0 {
		c.Outputs[0] = variants(slices.Clone(l.all()))
		return
	}
	c.Return(c.stack(c.DType(0), mergeShapes(l.element, c.statedShape(1)), l.tensors()))
}

func gatherFromList(c *Call) {
	l, items := c.list(), []*tensor.Tensor{}
	for _, index := range dense.Ints(c.In(1)) {
		items = append(items, l.tensorAt(index))
	}
	c.Return(c.stack(c.DType(0), mergeShapes(l.element, c.statedShape(2)), items))
}

func concatenateList(c *Call) {
	l := c.list()
	var stated ir.Shape
	var leading []int
	if c.Op.Is(tf.TensorListConcatV2) {
		stated, leading = c.statedShape(1), dense.Ints(c.In(2))
	} else {
		stated = ir.AttrOf[ir.Shape](c.Op, "element_shape")
	}
	statedRow, statedLength := rowShapeOf(stated)
	ownRow, ownLength := rowShapeOf(l.element)
	c.Return(c.concatenate(c.DType(0), mergeShapes(statedRow, ownRow), l.tensors(), func(index int) int {
		if length := max(ownLength, statedLength); length >= 0 || index >= len(leading) {
			return length
		}
		return leading[index]
	}))
}

func listElementShape(c *Call) {
	if shape := c.list().element; shape.Ranked {
		c.Return(dense.FromNumbers(c.DType(0), shape.Sizes, len(shape.Sizes)))
	} else {
		c.Return(dense.FromNumbers(c.DType(0), []int{-1}))
	}
}
