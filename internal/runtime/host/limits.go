package host

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// A kernel whose result can be much larger than its operands checks it against the limit on memory before it
// allocates, and one that loops over elements checks for cancellation as it goes.

// What Go spends on a value besides its contents, roughly.
const (
	stringBytes      = 16
	slotBytes        = 24
	tensorBytes      = 112
	sparseIndexBytes = 40
)

// Run runs a kernel, and throws if one of its results is past the limit on memory.
func (c *Call) Run(kernel Kernel) {
	c.checkCancelled()
	c.charged = 0
	kernel(c)
	for _, output := range c.Outputs {
		switch output := output.(type) {
		case *tensor.Tensor:
			if output != nil {
				c.checkHeld("the result", limit.Held(output))
			}
		case *list:
			c.checkHeld("the list", output.bytes+slotBytes*int64(len(output.items)))
		}
	}
}

func (c *Call) checkCancelled() {
	if err := c.Context.Err(); err != nil {
		diag.Throw(err)
	}
}

func (c *Call) memoryLimit() int64 {
	if c.maxMemory == 0 {
		c.maxMemory = limit.Of(c.Context).Memory
	}
	return c.maxMemory
}

// checkHeld throws if one value is past the limit.
func (c *Call) checkHeld(what string, bytes int64) {
	if bytes > c.memoryLimit() {
		limit.CheckMemory(c.Context, what, bytes)
	}
}

// charge counts bytes that the kernel is about to add to its results. It throws if those are then past the
// limit, or if the call is cancelled.
func (c *Call) charge(bytes int64) {
	c.charged += bytes
	c.checkHeld("a part of the result", c.charged)
	c.checkCancelled()
}

// room returns how much more the kernel may charge.
func (c *Call) room() int64 { return c.memoryLimit() - c.charged }

const maxCount = 1 << 27

func checkRange(count int, what string) {
	if count < 0 || count > maxCount {
		kind := diag.Limit
		if count < 0 {
			kind = diag.InvalidInput
		}
		kind.Throwf("there cannot be %d %s: the range is 0 to %d", count, what, maxCount)
	}
}

// checkCount returns the number of entries in a table that takes a word for each.
func (c *Call) checkCount(count int, what string) int {
	checkRange(count, what)
	if bytes := 8 * int64(count); bytes > c.memoryLimit() {
		limit.CheckMemory(c.Context, "the "+what, bytes)
	}
	return count
}

// checkElements returns the shape of a tensor that is about to be made.
func (c *Call) checkElements(dtype tensor.DType, shape []int) []int {
	count, size := ir.Product(shape...), dtype.Size()
	checkRange(count, "elements in the result of a host op")
	if dtype == tensor.String {
		size = stringBytes
	}
	c.checkHeld("the result", int64(count)*int64(size))
	return shape
}

func (c *Call) zeros(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return dense.Zeros(dtype, c.checkElements(dtype, shape)...)
}

// checkSlots returns the length of a list whose elements are not set.
func (c *Call) checkSlots(length int) int {
	c.checkHeld("the list", slotBytes*int64(checkLength(length)))
	return length
}

// checkItems returns the length of a list whose elements are views.
func (c *Call) checkItems(length int) int {
	c.checkHeld("the list", (slotBytes+tensorBytes)*int64(checkLength(length)))
	return length
}

// sizeOfItem returns what a value adds to a container. The versions of a list share their slots, so each adds only
// what no container has counted yet.
func sizeOfItem(value Value) (bytes int64) {
	switch value := value.(type) {
	case *tensor.Tensor:
		if value != nil {
			return tensorBytes + limit.Held(value)
		}
	case *list:
		bytes, value.counted = tensorBytes+value.bytes-value.counted, value.bytes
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
func sizeBeside(value, neighbour Value) int64 {
	if t, ok := value.(*tensor.Tensor); ok && neighbour == Value(t) {
		return slotBytes
	}
	return sizeOfItem(value)
}
