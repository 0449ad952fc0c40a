package tflite

import (
	"bytes"
	"errors"
	"fmt"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

// damage is an error that no sound file gives.
type damage struct{ error }

func damagedf(format string, args ...any) { diag.Throw(damage{fmt.Errorf(format, args...)}) }

// IsDamage reports whether an error of Read shows that the file is damaged, and not just past what lathe reads.
func IsDamage(err error) bool { return errors.As(err, new(damage)) }

// table reads a flatbuffer's table by slot. The Go runtime of FlatBuffers has no verifier, so each read
// is checked here first. The zero table stands for one that is absent: all its slots are empty.
type table struct{ flatbuffers.Table }

func (t table) require(at, size uint64) {
	if at+size > uint64(len(t.Bytes)) {
		damagedf("a table points outside the file")
	}
}

// follow returns where the offset at a position leads. At least a word lies there.
func (t table) follow(at flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	t.require(uint64(at), 4)
	t.require(uint64(at)+uint64(t.GetUOffsetT(at)), 4)
	return t.Indirect(at)
}

func (t table) tableAt(at flatbuffers.UOffsetT) table {
	found := table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.follow(at)}}
	vtable := flatbuffers.UOffsetT(flatbuffers.SOffsetT(found.Pos) - found.GetSOffsetT(found.Pos))
	t.require(uint64(vtable), 4)
	t.require(uint64(vtable), (uint64(t.GetVOffsetT(vtable))+1)&^1)
	return found
}

// field returns where a slot's value of this size lies, or 0 if the slot is empty.
func (t table) field(slot, size int) flatbuffers.UOffsetT {
	if t.Bytes == nil {
		return 0
	}
	offset := t.Offset(flatbuffers.VOffsetT(4 + 2*slot))
	if offset == 0 {
		return 0
	}
	t.require(uint64(t.Pos)+uint64(offset), uint64(size))
	return t.Pos + flatbuffers.UOffsetT(offset)
}

// requireKnown refuses a table that has a field past the slots that lathe knows, which may change its meaning.
func (t table) requireKnown(known int, what string) {
	if t.Bytes == nil {
		return
	}
	vtable := flatbuffers.UOffsetT(flatbuffers.SOffsetT(t.Pos) - t.GetSOffsetT(t.Pos))
	count := (int(t.GetVOffsetT(vtable)) - 4) / 2
	for slot := known; slot < count; slot++ {
		diag.Require(t.field(slot, 1) == 0, "field %d of %s is newer than lathe", slot, what)
	}
}

type number interface {
	int8 | uint8 | uint16 | int32 | uint32 | int64 | uint64 | float32
}

func sizeOf[T number]() int { return len(dense.Bytes(make([]T, 1))) }

func scalar[T number](t table, slot int, fallback T) T {
	value := []T{fallback}
	if at := t.field(slot, sizeOf[T]()); at != 0 {
		copy(dense.Bytes(value), t.Bytes[at:])
	}
	return value[0]
}

// vector returns where a vector's items start, and their number.
func (t table) vector(slot, itemSize int) (start flatbuffers.UOffsetT, count int) {
	at := t.field(slot, 4)
	if at == 0 {
		return 0, 0
	}
	at = t.follow(at)
	t.require(uint64(at)+4, uint64(t.GetUint32(at))*uint64(itemSize))
	return at + 4, int(t.GetUint32(at))
}

// raw returns the bytes of a vector without copying them.
func (t table) raw(slot, itemSize int) []byte {
	start, count := t.vector(slot, itemSize)
	return t.Bytes[start:][:count*itemSize]
}

func numbers[T number](t table, slot int) []T {
	data := t.raw(slot, sizeOf[T]())
	values := make([]T, len(data)/sizeOf[T]())
	copy(dense.Bytes(values), data)
	return values
}

func ints[T number](t table, slot int) []int {
	var values []int
	for _, value := range numbers[T](t, slot) {
		values = append(values, int(value))
	}
	return values
}

func (t table) text(slot int) string { return string(bytes.TrimRight(t.raw(slot, 1), "\x00")) }

func (t table) child(slot int) table {
	if at := t.field(slot, 4); at != 0 {
		return t.tableAt(at)
	}
	return table{}
}

func (t table) children(slot int) []table {
	start, count := t.vector(slot, 4)
	children := make([]table, count)
	for i := range children {
		children[i] = t.tableAt(start + flatbuffers.UOffsetT(4*i))
	}
	return children
}

// offset is a place in a flatbuffer that is being built.
type offset = flatbuffers.UOffsetT

// builder writes a flatbuffer's tables by slot.
type builder struct{ *flatbuffers.Builder }

// slots holds a table's values by slot: nil or an offset of 0 for none, or else a scalar or an offset.
type slots map[int]any

// mostSlots is above the last slot of every table.
const mostSlots = operatorSlots

func (b builder) table(values slots) offset {
	b.StartObject(mostSlots)
	for slot := range mostSlots {
		switch value := values[slot].(type) {
		case nil:
			continue
		case offset:
			b.PrependUOffsetTSlot(slot, value, 0)
			continue
		case bool:
			b.PrependBool(value)
		case int8:
			b.PrependInt8(value)
		case int:
			diag.Require(int(int32(value)) == value, "%d does not fit TFLite's 32 bits", value)
			b.PrependInt32(int32(value))
		case int64:
			b.PrependInt64(value)
		case float32:
			b.PrependFloat32(value)
		}
		b.Slot(slot)
	}
	return b.EndObject()
}

// unlessZero leaves out a value that equals its slot's default.
func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func (b builder) int32s(values []int) offset {
	b.StartVector(4, len(values), 4)
	for i := len(values) - 1; i >= 0; i-- {
		diag.Require(int(int32(values[i])) == values[i], "%d does not fit TFLite's 32 bits", values[i])
		b.PrependInt32(int32(values[i]))
	}
	return b.EndVector(len(values))
}

func vectorOf[T any](b builder, values []T, size int, prepend func(T)) offset {
	b.StartVector(size, len(values), size)
	for i := len(values) - 1; i >= 0; i-- {
		prepend(values[i])
	}
	return b.EndVector(len(values))
}
