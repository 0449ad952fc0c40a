package cache

import (
	"encoding/binary"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Codec writes an entry or reads one. Its methods take pointers, so that one function describes both ways. They
// throw at data that is no such entry.
type Codec struct {
	data    []byte
	at      int // How much of it has been read.
	reading bool
	room    []int // For the lists that are yet to be read.
}

// Encode returns what describe writes.
func Encode(describe func(*Codec)) (data []byte, err error) {
	defer diag.Catch(&err)
	var c Codec
	describe(&c)
	return c.data, nil
}

// Decode has describe read some data, and returns the rest.
func Decode(data []byte, describe func(*Codec)) (rest []byte, err error) {
	defer diag.Catch(&err)
	c := Codec{data: data, reading: true}
	describe(&c)
	return c.data[c.at:], nil
}

// Reading reports whether the codec sets what it is pointed at.
func (c *Codec) Reading() bool { return c.reading }

// Int codes integers.
func (c *Codec) Int(values ...*int) {
	for _, value := range values {
		if c.reading {
			*value = c.read()
		} else {
			c.data = binary.AppendVarint(c.data, int64(*value))
		}
	}
}

func (c *Codec) read() int {
	value, size := binary.Varint(c.data[c.at:])
	if size <= 0 {
		diag.Throwf("an entry ends too soon")
	}
	c.at += size
	return int(value)
}

// Enum codes an integer of another type.
func Enum[T ~int | ~uint8 | ~uint32](c *Codec, value *T) {
	number := int(*value)
	if c.Int(&number); c.reading {
		*value = T(number)
	}
}

// Bool codes booleans.
func (c *Codec) Bool(values ...*bool) {
	for _, value := range values {
		number := 0
		if *value {
			number = 1
		}
		if c.Int(&number); c.reading {
			*value = number != 0
		}
	}
}

// length codes a count of things that each take a byte at least.
func (c *Codec) length(count int) int {
	if c.Int(&count); c.reading && (count < 0 || count > len(c.data)-c.at) {
		diag.Throwf("an entry ends too soon")
	}
	return count
}

// Text codes a string.
func (c *Codec) Text(text *string) {
	count := c.length(len(*text))
	if c.reading {
		*text, c.at = string(c.data[c.at:][:count]), c.at+count
	} else {
		c.data = append(c.data, *text...)
	}
}

// Key codes a key.
func (c *Codec) Key(key *Key) {
	text := string(key[:])
	if c.Text(&text); c.reading {
		copy(key[:], text)
	}
}

// Ints codes a list of integers.
func (c *Codec) Ints(values *[]int) {
	if count := c.length(len(*values)); c.reading && count > 0 {
		if len(c.room) < count {
			const many = 512
			c.room = make([]int, max(count, many))
		}
		*values, c.room = c.room[:count:count], c.room[count:]
	}
	for i := range *values {
		c.Int(&(*values)[i])
	}
}

// List codes a list, with a function for an element. An empty one is read as nil.
func List[T any](c *Codec, list *[]T, element func(*T)) {
	if count := c.length(len(*list)); c.reading && count > 0 {
		*list = make([]T, count)
	}
	for i := range *list {
		element(&(*list)[i])
	}
}

// OneOf codes a value by its place in a list.
func OneOf[T comparable](c *Codec, value *T, choices []T) {
	place := slices.Index(choices, *value)
	c.Int(&place)
	if place < 0 || place >= len(choices) {
		diag.Throwf("an entry cannot hold %v", *value)
	}
	if c.reading {
		*value = choices[place]
	}
}

// Table codes pointers, so that each thing is written once. It can hold no cycle. The zero value is ready to use.
type Table[T any] struct {
	List    []*T
	numbers map[*T]int
}

// Code codes a pointer, which may be nil. fields codes what it points at.
func (t *Table[T]) Code(c *Codec, pointer **T, fields func(*T)) {
	const first, none = 0, -1
	number := none
	if *pointer != nil {
		number = t.numbers[*pointer]
	}
	switch c.Int(&number); {
	case number == none:
	case number != first && c.reading:
		diag.Require(number > 0 && number <= len(t.List), "an entry refers to what it lacks")
		*pointer = t.List[number-1]
	case number != first:
	case c.reading:
		*pointer = new(T)
		fields(*pointer)
		t.List = append(t.List, *pointer)
	default:
		fields(*pointer)
		if t.numbers == nil {
			t.numbers = map[*T]int{}
		}
		t.List = append(t.List, *pointer)
		t.numbers[*pointer] = len(t.List)
	}
}
