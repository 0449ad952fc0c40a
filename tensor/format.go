package tensor

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

const (
	fullyPrinted = 200 // Larger tensors show only the ends of each dimension.
	edgeItems    = 3
)

// String formats the tensor for people, as in "float32[2,2] [[1 2] [3 4]]". Large tensors are abridged.
func (t *Tensor) String() string {
	if t == nil || !t.dtype.valid() {
		return "<no tensor>"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%v%v ", t.dtype, t.shape)
	if t.count == 0 {
		return text.String() + "[]"
	}
	t.format(&text, 0, 0)
	return text.String()
}

func (t *Tensor) format(text *strings.Builder, axis, index int) {
	if axis == len(t.shape) {
		text.WriteString(t.element(index))
		return
	}
	size := t.shape[axis]
	text.WriteByte('[')
	for i := 0; i < size; i++ {
		if i > 0 {
			text.WriteByte(' ')
		}
		if t.count > fullyPrinted && size > 2*edgeItems && i == edgeItems {
			text.WriteString("... ")
			i = size - edgeItems
		}
		t.format(text, axis+1, index*size+i)
	}
	text.WriteByte(']')
}

func (t *Tensor) element(index int) string {
	if t.dtype == String {
		return strconv.Quote(t.strings[index])
	}
	if half := t.dtype.info().Half; half != nil {
		return fmt.Sprint(half.Decode(binary.LittleEndian.Uint16(t.data[2*index:])))
	}
	return printers[t.dtype](t, index)
}

var printers = map[DType]func(*Tensor, int) string{
	Bool: sprint[bool], Int8: sprint[int8], Int16: sprint[int16], Int32: sprint[int32], Int64: sprint[int64],
	Uint8: sprint[uint8], Uint16: sprint[uint16], Uint32: sprint[uint32], Uint64: sprint[uint64],
	Float32: sprint[float32], Float64: sprint[float64], Complex64: sprint[complex64], Complex128: sprint[complex128],
}

func sprint[T Element](t *Tensor, index int) string {
	values, _ := Values[T](t) // The table pairs each type with its T.
	return fmt.Sprint(values[index])
}
