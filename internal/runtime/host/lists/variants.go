package lists

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Optional values, and the arithmetic that gradients do on them and on lists.

var variantKernels = host.Table{
	host.Bind(func(c *host.Call) { c.Outputs[0] = optional(nil) }, tf.OptionalNone),
	host.Bind(func(c *host.Call) { c.Outputs[0] = append(optional{}, c.Inputs...) }, tf.OptionalFromValue),
	host.Bind(func(c *host.Call) { c.Return(tensor.Scalar(asOptional(c.Inputs[0]) != nil)) }, tf.OptionalHasValue),
	host.Bind(optionalValue, tf.OptionalGetValue),
	host.Bind(fakeValue, tf.FakeParam),
	host.BindVariant(func(c *host.Call) { c.Outputs[0] = zerosLike(c.Inputs[0]) }, tf.ZerosLike),
	host.BindVariant(func(c *host.Call) {
		c.Outputs[0] = c.Inputs[0]
		for _, term := range c.Inputs[1:] {
			c.Outputs[0] = addValues(c.Outputs[0], term)
		}
	}, tf.AddN),
}

// optional is nil when it is absent.
type optional []host.Value

func asOptional(value host.Value) optional { return host.As[optional](value, "an optional value") }

func optionalValue(c *host.Call) {
	components := asOptional(c.Inputs[0])
	if len(components) != len(c.Outputs) {
		diag.Throwf("the optional value has %d components, where %d are expected", len(components), len(c.Outputs))
	}
	copy(c.Outputs, components)
}

// fakeValue gives a tensor of the stated type, since a cluster may still be handed it.
func fakeValue(c *host.Call) {
	if typ := c.Op.Out(0).Type(); typ.DType() != 0 {
		shape := slices.Clone(typ.Shape())
		for axis, size := range shape {
			shape[axis] = max(size, 0)
		}
		c.Return(c.Zeros(typ.DType(), shape...))
	}
}

func zerosLike(value host.Value) host.Value {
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
	return dense.Zeros(host.Tensor(value).DType(), host.Tensor(value).Shape()...)
}

func addValues(a, b host.Value) host.Value {
	if b == nil {
		return a
	}
	switch a := a.(type) {
	case nil:
		return b
	case *list:
		items, others := a.all(), host.As[*list](b, "a list").all()
		diag.Require(len(items) == len(others), "cannot add lists of %d and %d elements", len(items), len(others))
		for i := range items {
			items[i] = addValues(items[i], others[i])
		}
		return a.holding(items)
	case optional:
		sum, others := slices.Clone(a), asOptional(b)
		if len(sum) != len(others) {
			diag.Throwf("cannot add optional values of %d and %d components", len(sum), len(others))
		}
		for i := range sum {
			sum[i] = addValues(sum[i], others[i])
		}
		return sum
	}
	return addItems(host.Tensor(a), host.Tensor(b))
}

// sizeOfItem returns what a value adds to a container. The versions of a list share their slots, so each adds only
// what no container has counted yet.
func sizeOfItem(value host.Value) (bytes int64) {
	switch value := value.(type) {
	case *tensor.Tensor:
		if value != nil {
			return host.TensorBytes + limit.Held(value)
		}
	case *list:
		bytes, value.counted = host.TensorBytes+value.bytes-value.counted, value.bytes
	case optional:
		for _, component := range value {
			bytes += sizeOfItem(component)
		}
	case ragged:
		return sizeOfItem(value.values)
	}
	return bytes
}

// sizeBeside is sizeOfItem for a value that may be the very tensor next to it, as one that a loop does not change is.
func sizeBeside(value, neighbour host.Value) int64 {
	if t, ok := value.(*tensor.Tensor); ok && neighbour == host.Value(t) {
		return host.SlotBytes
	}
	return sizeOfItem(value)
}
