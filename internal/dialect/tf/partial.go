package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Shape rules follow the elements of shape vectors through the ops that graphs compute them with.

var dynamicElement = ir.PartialOf(ir.Dynamic)

func knownElement(value int) ir.Partial { return ir.Partial{Known: true, Value: value} }

func partialsOf(sizes []int) []ir.Partial {
	elements := make([]ir.Partial, len(sizes))
	for i, size := range sizes {
		elements[i] = ir.PartialOf(size)
	}
	return elements
}

// followsElements reports whether the first result is of a type that shapes are computed in. Narrower
// types could wrap a dynamic dimension.
func followsElements(c *ir.Inference) bool {
	elem := c.Op.Out(0).Elem()
	return elem == ir.I32 || elem == ir.I64
}

// setElements records what is known of a result, leaving unknown what its type cannot hold.
func setElements(c *ir.Inference, result int, elements []ir.Partial) {
	if !followsElements(c) {
		return
	}
	low, high := c.Op.Out(result).Type().IntRange()
	for i, element := range elements {
		if element.Known && (int64(element.Value) < low || int64(element.Value) > int64(high)) {
			elements[i] = dynamicElement
		}
	}
	c.SetPartial(result, elements)
}

// keepElements records that the result has the elements of the first operand, in their order.
func keepElements(c *ir.Inference) {
	if elements, ok := c.Partial(0); ok && c.Op.In(0).Elem() != ir.U64 {
		setElements(c, 0, elements)
	}
}

// joinElements records that the result has the elements of the first count operands, one after another.
func joinElements(c *ir.Inference, first, count int) {
	var joined []ir.Partial
	for i := range count {
		elements, ok := c.Partial(first + i)
		if !ok {
			return
		}
		joined = append(joined, elements...)
	}
	setElements(c, 0, joined)
}

// vectorElements returns the elements of an operand that is a vector.
func vectorElements(c *ir.Inference, operand int) ([]ir.Partial, bool) {
	elements, ok := c.Partial(operand)
	return elements, ok && c.Op.In(operand).Rank() == 1
}

// arithmetic models what a binary op does to the elements of shape vectors.
type arithmetic struct {
	apply       func(x, y int) (result int, ok bool)
	identity    int // The y that leaves x as it is.
	hasIdentity bool
}

var (
	adding      = arithmetic{func(x, y int) (int, bool) { return x + y, true }, 0, true}
	subtracting = arithmetic{func(x, y int) (int, bool) { return x - y, true }, 0, true}
	multiplying = arithmetic{func(x, y int) (int, bool) { return x * y, true }, 1, true}
	dividing    = arithmetic{func(x, y int) (int, bool) { return x / max(y, 1), x >= 0 && y > 0 }, 1, true}
	remaindered = arithmetic{apply: func(x, y int) (int, bool) { return x % max(y, 1), x >= 0 && y > 0 }}
	greatest    = arithmetic{apply: func(x, y int) (int, bool) { return max(x, y), true }}
	least       = arithmetic{apply: func(x, y int) (int, bool) { return min(x, y), true }}
)

func (a arithmetic) on(x, y ir.Partial, commutative bool) ir.Partial {
	if x.Known && y.Known {
		if result, ok := a.apply(x.Value, y.Value); ok {
			return knownElement(result)
		}
	}
	switch {
	case a.hasIdentity && y == knownElement(a.identity):
		return x
	case a.hasIdentity && commutative && x == knownElement(a.identity):
		return y
	}
	return dynamicElement
}

// rule is the shape rule of a broadcasting op that does this arithmetic.
func (a arithmetic) rule(c *ir.Inference) {
	broadcastAll(c)
	xs, xOK := c.Partial(0)
	ys, yOK := c.Partial(1)
	aligned := len(xs) == 1 || len(ys) == 1 || slices.Equal(c.Op.In(0).Shape(), c.Op.In(1).Shape())
	if !xOK || !yOK || !aligned || len(xs) == 0 || len(ys) == 0 {
		return
	}
	elements := make([]ir.Partial, max(len(xs), len(ys)))
	for i := range elements {
		elements[i] = a.on(xs[i%len(xs)], ys[i%len(ys)], c.Op.Has(ir.Commutative))
	}
	setElements(c, 0, elements)
}
