package lists

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// tapeEntry is the top of a tape, which is nil if that is empty.
type tapeEntry struct {
	values []host.Value
	below  *tapeEntry
	bytes  int64 // Of this entry and those below it.
}

var tapeKernels = host.Table{
	host.Bind(func(c *host.Call) { c.Outputs[0] = (*tapeEntry)(nil) }, training.TapeEmpty),
	host.Bind(pushOntoTape, training.TapePush),
	host.Bind(func(c *host.Call) { c.Return(tensor.Scalar(tapeOperand(c) != nil)) }, training.TapeHolds),
	host.Bind(func(c *host.Call) {
		if top := tapeOperand(c); top != nil {
			c.Outputs[0] = top.below
			copy(c.Outputs[1:], top.values)
			return
		}
		for i, result := range c.Op.Results() {
			if c.Outputs[i] = (*tapeEntry)(nil); result.Type() != training.TapeType {
				c.Outputs[i] = dense.Zeros(result.Type().DType(), result.Shape()...)
			}
		}
	}, training.TapePop),
}

func pushOntoTape(c *host.Call) {
	entry := &tapeEntry{values: slices.Clone(c.Inputs[1:]), below: tapeOperand(c)}
	previous := make([]host.Value, len(entry.values))
	if entry.below != nil {
		entry.bytes = entry.below.bytes
		copy(previous, entry.below.values)
	}
	for i, value := range entry.values {
		entry.bytes += sizeBeside(value, previous[i])
	}
	c.CheckHeld("the values that a loop keeps for its gradient", entry.bytes)
	c.Outputs[0] = entry
}

func tapeOperand(c *host.Call) *tapeEntry { return host.As[*tapeEntry](c.Inputs[0], "a tape") }
