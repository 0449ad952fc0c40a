package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Lists of tensors. A list is a value, never changed in place, and its type holds its elements':
// tensor<!tf_type.variant<tensor<?x3xf32>>>. An element that was never set reads as zeros.
var (
	EmptyTensorList = listOp("EmptyTensorList",
		"A list with no elements, which may grow to max_num_elements, or without end if that is -1.",
		"element_shape: shape_type, max_num_elements: int32 -> handle: variant", nil, newList)
	TensorListReserve = listOp("TensorListReserve", "A list of elements that are not set yet.",
		"element_shape: shape_type, num_elements: int32 -> handle: variant", nil, newList)
	TensorListFromTensor = listOp("TensorListFromTensor", "The list of a tensor's rows.",
		"tensor: element_dtype, element_shape: shape_type -> output_handle: variant", nil, listOfRows(1))
	TensorListScatter = listOp("TensorListScatter", "A list with a tensor's rows at these indices.",
		"tensor: element_dtype, indices: int32, element_shape: shape_type -> output_handle: variant", nil,
		listOfRows(2))
	TensorListScatterV2 = listOp("TensorListScatterV2",
		"A list of at least num_elements, with a tensor's rows at these indices.",
		"tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32 "+
			"-> output_handle: variant",
		nil, listOfRows(2))
	TensorListSplit = listOp("TensorListSplit", "The list of a tensor's runs of rows of these lengths.",
		"tensor: element_dtype, element_shape: shape_type, lengths: int64 -> output_handle: variant", nil,
		listOfRows(1))

	TensorListSetItem = listOp("TensorListSetItem", "A list with one element replaced.",
		"input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
		ir.Attrs{"resize_if_index_out_of_bounds": false}, sameList)
	TensorListPushBack = listOp("TensorListPushBack", "A list with one more element.",
		"input_handle: variant, tensor: element_dtype -> output_handle: variant", nil, sameList)
	TensorListResize = listOp("TensorListResize", "A list cut or extended to a length.",
		"input_handle: variant, size: int32 -> output_handle: variant", nil, sameList)
	TensorListScatterIntoExistingList = listOp("TensorListScatterIntoExistingList",
		"A list with a tensor's rows put at these indices.",
		"input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant", nil, sameList)
	TensorListPopBack = listOp("TensorListPopBack", "A list without its last element, and that element.",
		"input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype", nil,
		func(c *ir.Inference) {
			sameList(c)
			setElement(c, 1, 1)
		})

	TensorListGetItem = listOp("TensorListGetItem", "One element of a list.",
		"input_handle: variant, index: int32, element_shape: int32 -> item: element_dtype", nil,
		func(c *ir.Inference) { setElement(c, 0, 2) })
	TensorListStack = listOp("TensorListStack", "A list's elements as the rows of a tensor.",
		"input_handle: variant, element_shape: int32 -> tensor: element_dtype", ir.Attrs{"num_elements": -1},
		func(c *ir.Inference) { setElement(c, 0, 1, max(c.Op.Int("num_elements"), ir.Dynamic)) })
	TensorListGather = listOp("TensorListGather", "The elements at these indices as the rows of a tensor.",
		"input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype", nil,
		func(c *ir.Inference) { setElement(c, 0, 2, c.ShapeOfRank(1, 1)...) })
	TensorListConcat = listOp("TensorListConcat", "A list's elements joined along their first axis, and their lengths.",
		"input_handle: variant -> tensor: element_dtype, lengths: int64", ir.Attrs{"element_shape": ir.Shape{}},
		joinedElements)
	TensorListConcatV2 = listOp("TensorListConcatV2",
		"TensorListConcat, with the lengths of the elements that are not set.",
		"input_handle: variant, element_shape: shape_type, leading_dims: int64 "+
			"-> tensor: element_dtype, lengths: int64",
		nil, joinedElements)
	TensorListLength = listOp("TensorListLength", "The number of a list's elements.",
		"input_handle: variant -> length: int32", nil, scalars)

	TensorListElementShape = listOp("TensorListElementShape",
		"What a list knows of its elements' shape; the scalar -1 if not even the rank.",
		"input_handle: variant -> element_shape: shape_type", nil, nil)
)

// Values that may be absent, in which a branch hands its intermediate results to its gradient.
var (
	OptionalNone      = listOp("OptionalNone", "An absent value.", "-> optional: variant", nil, scalars)
	OptionalFromValue = listOp("OptionalFromValue", "A present value.",
		"components: Toutput_types... -> optional: variant", nil, scalars)
	OptionalHasValue = listOp("OptionalHasValue", "Whether a value is present.",
		"optional: variant -> has_value: bool", nil, scalars)
	OptionalGetValue = listOp("OptionalGetValue", "A value that must be present.",
		"optional: variant -> components: output_types...", nil, nil)
	FakeParam = listOp("FakeParam",
		"What a branch gives for a result that only the other branch has. It is never read.", "-> output: dtype", nil,
		nil)
)

func listOp(name, doc, ports string, attrs ir.Attrs, infer func(*ir.Inference)) *ir.Def {
	return define(ir.Def{Name: name, Doc: doc, Ports: ports, Attrs: attrs, Traits: ir.Pure | ir.Host, Infer: infer})
}

// Contents returns the type of what a list, an array, a stack or a variable holds, or nil if its own
// type does not record it.
func Contents(handle *ir.Value) *ir.Type {
	if members := handle.Elem().Members(); len(members) == 1 {
		return members[0]
	}
	return nil
}

// statedElement reads an element_shape operand, which is the scalar -1 for an unknown rank.
func statedElement(c *ir.Inference, operand int, elem *ir.Type) *ir.Type {
	if shape, known := c.AsShape(operand); known && c.Op.In(operand).Rank() == 1 {
		return ir.Tensor(elem, shape...)
	}
	return ir.Unranked(elem)
}

func newList(c *ir.Inference) {
	c.Set(0)
	if elem, ok := c.Op.Attr("element_dtype").(*ir.Type); ok {
		c.SetType(0, ir.Tensor(ir.Variant(statedElement(c, 0, elem))))
	}
}

func listOfRows(shapeOperand int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		c.SetType(0, ir.Tensor(ir.Variant(statedElement(c, shapeOperand, c.Op.In(0).Elem()))))
	}
}

func sameList(c *ir.Inference) { c.SetType(0, ir.Tensor(c.Op.In(0).Elem())) }

// setElement gives a result the shape of the first operand's elements, after some leading sizes.
func setElement(c *ir.Inference, result, shapeOperand int, leading ...int) {
	element := statedElement(c, shapeOperand, ir.UnknownElem)
	if held := Contents(c.Op.In(0)); held != nil {
		refined := ir.Refine(held, element)
		diag.Require(refined != nil,
			"the list holds %s, but elements of shape %v are asked for", held.Describe(), element.Shape())
		element = refined
	}
	if element.Ranked() {
		c.Set(result, slices.Concat(leading, element.Shape())...)
	}
}

func joinedElements(c *ir.Inference) {
	if held := Contents(c.Op.In(0)); held != nil && held.Rank() > 0 {
		c.Set(0, slices.Concat([]int{ir.Dynamic}, held.Shape()[1:])...)
	}
	c.Set(1, ir.Dynamic)
}
