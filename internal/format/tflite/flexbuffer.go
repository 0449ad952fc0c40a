package tflite

import (
	"bytes"
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// TFLite's custom ops keep their options in FlexBuffers, as maps of numbers. The Go
// runtime of FlatBuffers lacks this part of the format.

// The types of values. A type byte holds one of these, above two bits that give a width.
const (
	signed, unsigned, float                         = 1, 2, 3
	indirectSigned, indirectUnsigned, indirectFloat = 6, 7, 8
	mapping, boolean                                = 9, 26
)

type flexBuffer []byte

// FlexNumbers returns the entries of a map that are numbers or booleans.
func FlexNumbers(data []byte) (entries map[string]float64, err error) {
	defer diag.Catch(&err)
	b := flexBuffer(data)
	rootWidth, packed := b.index(len(b)-1, 1), b.index(len(b)-2, 1)
	diag.Require(packed>>2 == mapping, "its options are not a FlexBuffer map")
	values, width := b.follow(len(b)-2-rootWidth, rootWidth), 1<<(packed&3)
	keys := b.follow(values-3*width, width)
	keyWidth := b.index(values-2*width, width)
	count := b.index(values-width, width)
	entries = map[string]float64{}
	for i := range count {
		key, _, _ := bytes.Cut(b[b.follow(keys+i*keyWidth, keyWidth):], []byte{0})
		if number, ok := b.number(values+i*width, width, b.index(values+count*width+i, 1)); ok {
			entries[string(key)] = number
		}
	}
	return entries, nil
}

func (b flexBuffer) number(at, width, packed int) (float64, bool) {
	switch kind := packed >> 2; kind {
	case indirectSigned, indirectUnsigned, indirectFloat:
		return b.number(b.follow(at, width), 1<<(packed&3), (kind-indirectSigned+signed)<<2)
	case signed:
		return float64(int64(b.bits(at, width)<<(64-8*width)) >> (64 - 8*width)), true
	case unsigned, boolean:
		return float64(b.bits(at, width)), true
	case float:
		if width == 4 {
			return float64(math.Float32frombits(uint32(b.bits(at, width)))), true
		}
		return math.Float64frombits(b.bits(at, 8)), true
	}
	return 0, false
}

func (b flexBuffer) bits(at, width int) (value uint64) {
	diag.Require(at >= 0 && width >= 1 && width <= 8 && at+width <= len(b), "its options are cut short")
	for i, part := range b[at : at+width] {
		value |= uint64(part) << (8 * i)
	}
	return value
}

func (b flexBuffer) index(at, width int) int { return int(min(b.bits(at, width), math.MaxInt32)) }

// follow returns where an offset, which counts backward, leads.
func (b flexBuffer) follow(at, width int) int {
	target := at - b.index(at, width)
	diag.Require(target >= 0, "its options are cut short")
	return target
}
