package host

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/tensor"
)

// tapeEntry is the top of a tape, which is nil if that is empty.
type tapeEntry struct {
	values []Value
	below  *tapeEntry
	bytes  int64 // Of this entry and those below it.
}

func init() {
	register(func(c *Call) { c.Outputs[0] = (*tapeEntry)(nil) }, training.TapeEmpty)
	register(pushOntoTape, training.TapePush)
	register(func(c *Call) { c.Return(tensor.Scalar(c.tape() != nil)) }, training.TapeHolds)
	register(func(c *Call) {
		if top := c.tape(); top != nil {
			c.Outputs[0] = top.below
			copy(c.Outputs[1:], top.values)
			return
		}
		for i, result := range c.Op.Results() {
			if c.Outputs[i] = (*tapeEntry)(nil); result.Type() != training.TapeType {
				c.Outputs[i] = dense.Zeros(result.Type().DType(), result.Shape()...)
			}
		}
	}, training.TapePop)
}

func pushOntoTape(c *Call) {
	entry := &tapeEntry{values: slices.Clone(c.Inputs[1:]), below: c.tape()}
	previous := make([]Value, len(entry.values))
	if entry.below != nil {
		entry.bytes = entry.below.bytes
		copy(previous, entry.below.values)
	}
	for i, value := range entry.values {
		entry.bytes += sizeBeside(value, previous[i])
	}
	c.checkHeld("the values that a loop keeps for its gradient", entry.bytes)
	c.Outputs[0] = entry
}

func (c *Call) tape() *tapeEntry { return as[*tapeEntry](c.Inputs[0], "a tape") }
