package lists

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var arrayKernels = host.Table{
	host.Bind(newArray, tf.TensorArrayV3),
	host.Bind(gradientArray, tf.TensorArrayGradV3),
	host.Bind(func(c *host.Call) { writeArray(c, []int{c.Int(1)}, []*tensor.Tensor{c.In(2)}) }, tf.TensorArrayWriteV3),
	host.Bind(func(c *host.Call) { writeArray(c, dense.Ints(c.In(1)), unstack(c, c.In(2))) }, tf.TensorArrayScatterV3),
	host.Bind(splitIntoArray, tf.TensorArraySplitV3),
	host.Bind(readFromArray, tf.TensorArrayReadV3),
	host.Bind(gatherFromArray, tf.TensorArrayGatherV3),
	host.Bind(concatenateArray, tf.TensorArrayConcatV3),
	host.Bind(func(c *host.Call) { c.Return(tensor.Scalar(int32(len(arrayOperand(c).items)))) }, tf.TensorArraySizeV3),

	host.Bind(func(c *host.Call) { c.Outputs[0] = &tensorStack{limit: c.Int(0)} }, tf.StackV2),
	host.Bind(pushOntoStack, tf.StackPushV2),
	host.Bind(popFromStack, tf.StackPopV2),
}

// array is a TF1 TensorArray, which one call uses and changes in place.
type array struct {
	items            []*tensor.Tensor
	element          ir.Shape
	grows, identical bool
	bytes            int64
	gradients        map[string]*array
	forward          *array // Set in an array of gradients, where writes add up.
}

var flow = tensor.Scalar(float32(0))

func arrayOperand(c *host.Call) *array { return host.As[*array](c.Inputs[0], "a TensorArray") }

func newArray(c *host.Call) {
	a := &array{
		items:     make([]*tensor.Tensor, checkSlots(c, c.Int(0))),
		element:   ir.AttrOf[ir.Shape](c.Op, "element_shape"),
		grows:     c.Op.Bool("dynamic_size"),
		identical: c.Op.Bool("identical_element_shapes"),
		gradients: map[string]*array{},
	}
	c.Outputs[0], c.Outputs[1] = a, flow
}

func gradientArray(c *host.Call) {
	a, source := arrayOperand(c), c.Op.Str("source")
	if a.gradients[source] == nil {
		a.grows = false
		a.gradients[source] = &array{
			items:     make([]*tensor.Tensor, len(a.items)),
			element:   a.element,
			gradients: map[string]*array{},
			forward:   a,
		}
	}
	c.Outputs[0], c.Outputs[1] = a.gradients[source], flow
}

func writeArray(c *host.Call, indices []int, items []*tensor.Tensor) {
	a := arrayOperand(c)
	if len(indices) != len(items) {
		diag.Throwf("%d indices are given for %d rows", len(indices), len(items))
	}
	for i, index := range indices {
		if a.grows && index >= len(a.items) {
			a.items = append(a.items, make([]*tensor.Tensor, checkSlots(c, index+1)-len(a.items))...)
		}
		if a.items[checkIndex(index, len(a.items))] != nil && a.forward == nil {
			diag.Throwf("element %d of the TensorArray is written twice", index)
		}
		if a.items[index] == nil {
			a.bytes += sizeOfItem(items[i])
			c.CheckHeld("the TensorArray", a.bytes)
		}
		a.items[index] = addItems(a.items[index], checkElement(a.element, items[i]))
		if a.identical {
			a.element, a.identical = ir.Shape{Ranked: true, Sizes: items[i].Shape()}, false
		}
	}
	c.Outputs[0] = flow
}

func (a *array) read(c *host.Call, index int, dtype tensor.DType) *tensor.Tensor {
	if item := a.items[checkIndex(index, len(a.items))]; item != nil {
		return checkDType(item, dtype)
	}
	if a.forward != nil && a.forward.items[index] != nil {
		return c.Zeros(dtype, a.forward.items[index].Shape()...)
	}
	return c.Zeros(dtype, wholeShape(a.element)...)
}

func (a *array) readAll(c *host.Call, indices []int, dtype tensor.DType) []*tensor.Tensor {
	items := make([]*tensor.Tensor, len(indices))
	for i, index := range indices {
		items[i] = a.read(c, index, dtype)
		c.Charge(limit.Held(items[i]))
	}
	return items
}

func gatherFromArray(c *host.Call) {
	a := arrayOperand(c)
	a.element = mergeShapes(a.element, ir.AttrOf[ir.Shape](c.Op, "element_shape"))
	c.Return(stack(c, c.DType(0), a.element, a.readAll(c, dense.Ints(c.In(1)), c.DType(0))))
}

func concatenateArray(c *host.Call) {
	a := arrayOperand(c)
	rowShape := ir.AttrOf[ir.Shape](c.Op, "element_shape_except0")
	items := a.readAll(c, dense.Iota(len(a.items)), c.DType(0))
	c.Return(concatenate(c, c.DType(0), rowShape, items, nil))
}

type tensorStack struct {
	items []host.Value
	held  []int64 // The bytes of each item and of those below it.
	limit int
}

func pushOntoStack(c *host.Call) {
	s := host.As[*tensorStack](c.Inputs[0], "a stack")
	if s.limit >= 0 && len(s.items) >= s.limit {
		diag.Throwf("the stack is full: it may hold %d elements", s.limit)
	}
	var bytes int64
	var top host.Value
	if last := len(s.items) - 1; last >= 0 {
		bytes, top = s.held[last], s.items[last]
	}
	bytes += sizeBeside(c.Inputs[1], top)
	c.CheckHeld("the stack", bytes)
	s.held = append(s.held, bytes)
	s.items, c.Outputs[0] = append(s.items, c.Inputs[1]), c.Inputs[1]
}

func popFromStack(c *host.Call) {
	s := host.As[*tensorStack](c.Inputs[0], "a stack")
	diag.Require(len(s.items) > 0, "cannot pop from an empty stack")
	top := len(s.items) - 1
	c.Outputs[0], s.items[top] = s.items[top], nil
	s.items, s.held = s.items[:top], s.held[:top]
}

func splitIntoArray(c *host.Call) {
	items := splitRows(c.In(1), c.Ints(2))
	writeArray(c, dense.Iota(len(items)), items)
}

func readFromArray(c *host.Call) { c.Outputs[0] = arrayOperand(c).read(c, c.Int(1), c.DType(0)) }
