package host

import (
	"slices"
	"weak"

	"github.com/tensorlathe/lathe/tensor"
)

// buffer is a tensor that can be written in place, with an undo log. While a store owns it, the store's mutex
// guards its fields and every write to its elements.
type buffer struct {
	tensor *tensor.Tensor
	pins   int          // The calls in progress that started with it.
	writer *Transaction // The one that has written to it and not yet ended.
	undo   []span
	saved  []byte // What the spans held, one after another.

	// origin is the tensor that it was copied from, as long as dirty lists all that may differ from that.
	origin     weak.Pointer[tensor.Tensor]
	dirty      []span
	dirtyBytes int
}

// span is a range of a buffer's bytes.
type span struct{ start, length int }

const (
	spanBytes = 16
	// maxIdleLog bounds the memory that an undo log keeps between calls.
	maxIdleLog = 1 << 20
)

func (b *buffer) logBytes() int { return len(b.saved) + spanBytes*len(b.undo) }

// save logs bytes that are about to be overwritten.
func (b *buffer) save(start int, bytes []byte) {
	b.undo = append(b.undo, span{start: start, length: len(bytes)})
	b.saved = append(b.saved, bytes...)
}

// undoInto undoes in data all but the first writes of the log. It returns how many bytes those saved.
func (b *buffer) undoInto(data []byte, writes int) (savedBytes int) {
	end := len(b.saved)
	for _, s := range slices.Backward(b.undo[writes:]) {
		copy(data[s.start:], b.saved[end-s.length:end])
		end -= s.length
	}
	return end
}

// copyAt returns a copy of the tensor as it was after the first writes of the log.
func (b *buffer) copyAt(writes int) *tensor.Tensor {
	copied := b.tensor.Clone()
	b.undoInto(copied.Bytes(), writes)
	return copied
}

// rollBack undoes all but the first writes of the log.
func (b *buffer) rollBack(writes int) {
	b.saved = b.saved[:b.undoInto(b.tensor.Bytes(), writes)]
	b.undo = b.undo[:writes]
}

// finish makes the logged writes final.
func (b *buffer) finish() {
	if b.logBytes() > maxIdleLog {
		b.undo, b.saved = nil, nil
	}
	b.writer, b.undo, b.saved = nil, b.undo[:0], b.saved[:0]
}

// touch notes a write, until there are so many that a new copy of the origin would be as cheap as undoing them.
func (b *buffer) touch(s span) {
	if b.origin == (weak.Pointer[tensor.Tensor]{}) {
		return
	}
	b.dirty = append(b.dirty, s)
	b.dirtyBytes += s.length + spanBytes
	if b.dirtyBytes > len(b.tensor.Bytes())/2 {
		b.origin, b.dirty = weak.Pointer[tensor.Tensor]{}, nil
	}
}

// revertTo makes the buffer equal to a value, if that is its origin and no call is using it.
func (b *buffer) revertTo(value Value) bool {
	origin := b.origin.Value()
	if b.pins > 0 || origin == nil || value != Value(origin) {
		return false
	}
	for _, s := range b.dirty {
		copy(b.tensor.Bytes()[s.start:], origin.Bytes()[s.start:][:s.length])
	}
	b.dirty, b.dirtyBytes = b.dirty[:0], 0
	return true
}
