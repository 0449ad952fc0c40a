package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// TF1's arrays and stacks of tensors: resources that last for one call. The flow of an array is a scalar
// with no meaning, by which a graph orders its ops.
var (
	TensorArrayV3 = define(ir.Def{
		Name:   "TensorArrayV3",
		Doc:    "A new array of size elements, each of which can be written once.",
		Ports:  "size: int32 -> handle: resource, flow: float32",
		Traits: ir.ReadsState | ir.Host,
		Attrs: ir.Attrs{
			"element_shape":            ir.Shape{},
			"dynamic_size":             false,
			"clear_after_read":         true,
			"identical_element_shapes": false,
		},
		Infer: func(c *ir.Inference) {
			c.Set(1)
			if elem, ok := c.Op.Attr("dtype").(*ir.Type); ok {
				c.SetType(0, ir.Tensor(ir.Resource(ir.AttrOf[ir.Shape](c.Op, "element_shape").Of(elem)), 2))
			}
		},
	})
	TensorArrayGradV3 = define(ir.Def{
		Name:   "TensorArrayGradV3",
		Doc:    "The array of an array's gradients for one source, in which writes add up.",
		Ports:  "handle: resource, flow_in: float32 -> grad_handle: resource, flow_out: float32",
		Traits: ir.ReadsState | ir.Host,
		Infer: func(c *ir.Inference) {
			c.SetType(0, c.Op.In(0).Type())
			c.Set(1)
		},
	})

	TensorArrayWriteV3   = arrayWrite("TensorArrayWriteV3", "Sets one element.", "index: int32, value: T")
	TensorArrayScatterV3 = arrayWrite("TensorArrayScatterV3", "Sets the elements at these indices to a tensor's rows.",
		"indices: int32, value: T")
	TensorArraySplitV3 = arrayWrite("TensorArraySplitV3", "Sets the elements to a tensor's runs of rows.",
		"value: T, lengths: int64")

	TensorArrayReadV3 = arrayRead("TensorArrayReadV3", "One element.",
		"index: int32, flow_in: float32 -> value: dtype", nil,
		func(c *ir.Inference) { setHeld(c, ir.Shape{}) })
	TensorArrayGatherV3 = arrayRead("TensorArrayGatherV3", "The elements at these indices as the rows of a tensor.",
		"indices: int32, flow_in: float32 -> value: dtype", ir.Attrs{"element_shape": ir.Shape{}},
		func(c *ir.Inference) { setHeld(c, ir.AttrOf[ir.Shape](c.Op, "element_shape"), c.ShapeOfRank(1, 1)...) })
	TensorArrayConcatV3 = arrayRead("TensorArrayConcatV3",
		"The elements joined along their first axis, and their lengths.",
		"flow_in: float32 -> value: dtype, lengths: int64", ir.Attrs{"element_shape_except0": ir.Shape{}},
		joinedElements)
	TensorArraySizeV3 = arrayRead("TensorArraySizeV3", "The number of elements.", "flow_in: float32 -> size: int32",
		nil, scalars)

	StackV2 = define(ir.Def{
		Name:   "StackV2",
		Doc:    "A new stack of at most max_size tensors, or of any number if that is negative.",
		Ports:  "max_size: int32 -> handle: resource",
		Traits: ir.ReadsState | ir.Host,
	})
	StackPushV2 = define(ir.Def{
		Name:   "StackPushV2",
		Doc:    "Puts a tensor on a stack, and gives it again.",
		Ports:  "handle: resource, elem: T -> output: T",
		Traits: ir.WritesState | ir.Host,
		Infer:  func(c *ir.Inference) { c.SetLike(0, 1) },
	})
	StackPopV2 = define(ir.Def{
		Name:   "StackPopV2",
		Doc:    "Takes the top tensor off a stack.",
		Ports:  "handle: resource -> elem: elem_type",
		Traits: ir.WritesState | ir.Host,
	})

	TensorArrayCloseV3 = arrayClose("TensorArrayCloseV3")
	StackCloseV2       = arrayClose("StackCloseV2")
)

func arrayWrite(name, doc, operands string) *ir.Def {
	ports := "handle: resource, " + operands + ", flow_in: float32 -> flow_out: float32"
	return define(ir.Def{Name: name, Doc: doc, Ports: ports, Traits: ir.WritesState | ir.Host, Infer: scalars})
}

func arrayRead(name, doc, ports string, attrs ir.Attrs, infer func(*ir.Inference)) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "handle: resource, " + ports,
		Attrs:  attrs,
		Traits: ir.ReadsState | ir.Host,
		Infer:  infer,
	})
}

func arrayClose(name string) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    "Does nothing: the resource is freed after its last use.",
		Ports:  "handle: resource",
		Traits: ir.Pure | ir.Host,
	})
}

// setHeld gives the first result the shape of the array's elements, after some leading sizes.
func setHeld(c *ir.Inference, stated ir.Shape, leading ...int) {
	if stated.Ranked {
		c.Set(0, slices.Concat(leading, stated.Sizes)...)
	}
	if held := Contents(c.Op.In(0)); held != nil && held.Ranked() {
		c.Set(0, slices.Concat(leading, held.Shape())...)
	}
}
