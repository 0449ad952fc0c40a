package host

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/tensor"
)

// Optional values, and the arithmetic that gradients do on them and on lists.

func init() {
	register(func(c *Call) { c.Outputs[0] = optional(nil) }, tf.OptionalNone)
	register(func(c *Call) { c.Outputs[0] = append(optional{}, c.Inputs...) }, tf.OptionalFromValue)
	register(func(c *Call) { c.Return(tensor.Scalar(asOptional(c.Inputs[0]) != nil)) }, tf.OptionalHasValue)
	register(optionalValue, tf.OptionalGetValue)
	register(fakeValue, tf.FakeParam)
	variantKernels[tf.ZerosLike] = func(c *Call) { c.Outputs[0] = zerosLike(c.Inputs[0]) }
	variantKernels[tf.AddN] = func(c *Call) {
		c.Outputs[0] = c.Inputs[0]
		for _, term := range c.Inputs[1:] {
			c.Outputs[0] = addValues(c.Outputs[0], term)
		}
	}
}

// optional is nil when it is absent.
type optional []Value

func asOptional(value Value) optional { return as[optional](value, "an optional value") }

func optionalValue(c *Call) {
	components := asOptional(c.Inputs[0])
	diag.Require(len(components) == len(c.Outputs), "the optional value has %d components, where %d are expected", len(components), len(c.Outputs))
	copy(c.Outputs, components)
}

// fakeValue gives a tensor of the stated type, since a cluster may still be handed it.
func fakeValue(c *Call) {
	if typ := c.Op.Out(0).Type(); typ.DType() != 0 {
		shape := slices.Clone(typ.Shape())
		for axis, size := range shape {
			shape[axis] = max(size, 0)
		}
		c.Return(c.zeros(typ.DType(), shape...))
	}
}

func zerosLike(value Value) Value {
	switch value := value.(type) {
	case nil:
		return nil
	case *list:
		items := value.all()
		for i, item := range items {
			items[i] = zerosLike(item)
		}
		return value.holding(items)
	case optional:
		zeros := slices.Clone(value)
		for i, component := range zeros {
			zeros[i] = zerosLike(component)
		}
		return zeros
	}
	return dense.Zeros(Tensor(value).DType(), Tensor(value).Shape()...)
}

func addValues(a, b Value) Value {
	if b == nil {
		return a
	}
	switch a := a.(type) {
	case nil:
		return b
	case *list:
		items, others := a.all(), as[*list](b, "a list").all()
		diag.Require(len(items) == len(others), "cannot add lists of %d and %d elements", len(items), len(others))
		for i := range items {
			items[i] = addValues(items[i], others[i])
		}
		return a.holding(items)
	case optional:
		sum, others := slices.Clone(a), asOptional(b)
		diag.Require(len(sum) == len(others), "cannot add optional values of %d and %d components", len(sum), len(others))
		for i := range sum {
			sum[i] = addValues(sum[i], others[i])
		}
		return sum
	}
	return addItems(Tensor(a), Tensor(b))
}
