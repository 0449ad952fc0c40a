package host

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// Spares is memory for values that end with their call. It is kept for the next call, which mostly asks for
// the same in the same order, and then allocates nothing. A nil *Spares allocates every time.
type Spares struct {
	tensors     []*tensor.Tensor
	used, bytes int

	lists stock[list]
	slots stock[slots]
	items stock[Value]
	rows  stock[*tensor.Tensor]
	ints  stock[int]
}

// Past these a call allocates, so that a long loop does not hold all that it ever made.
const maxSpareBytes, maxSpares = 16 << 20, 1 << 15

// stock hands out zeroed runs of one array, which grows between calls to what the last one wanted.
type stock[T any] struct {
	array  []T
	wanted int
}

func (s *stock[T]) take(count int) []T {
	if s.wanted += count; s.wanted > len(s.array) {
		return make([]T, count)
	}
	return s.array[s.wanted-count : s.wanted : s.wanted]
}

func (s *stock[T]) reset() {
	if wanted := min(s.wanted, maxSpares); wanted > len(s.array) {
		s.array = make([]T, wanted)
	} else {
		clear(s.array[:wanted])
	}
	s.wanted = 0
}

// Reset takes back all that was handed out.
func (s *Spares) Reset() {
	clear(s.tensors[s.used:])
	s.tensors, s.used, s.bytes = s.tensors[:s.used], 0, 0
	s.lists.reset()
	s.slots.reset()
	s.items.reset()
	s.rows.reset()
	s.ints.reset()
}

func (s *Spares) hasRoom(dtype tensor.DType, tensors, elements int) bool {
	return s != nil && dtype != tensor.String && s.used+tensors <= maxSpares && elements <= (maxSpareBytes-s.bytes)/dtype.Size()
}

// Tensor returns a tensor whose elements may be anything.
func (s *Spares) Tensor(dtype tensor.DType, shape []int) *tensor.Tensor {
	if !s.hasRoom(dtype, 1, dense.Count(shape)) {
		return dense.Zeros(dtype, shape...)
	}
	if s.used == len(s.tensors) {
		s.tensors = append(s.tensors, nil)
	}
	spare := &s.tensors[s.used]
	if *spare == nil || !dense.HasLayout(*spare, dtype, shape) {
		*spare = dense.Zeros(dtype, shape...)
	}
	s.used, s.bytes = s.used+1, s.bytes+len((*spare).Bytes())
	return *spare
}

// Copy returns a tensor equal to t.
func (s *Spares) Copy(t *tensor.Tensor) *tensor.Tensor {
	copied := s.Tensor(t.DType(), s.Shape(t))
	dense.Copy(copied, 0, t, 0, t.Len())
	return copied
}

// Shape is t.Shape.
func (s *Spares) Shape(t *tensor.Tensor) []int {
	shape := s.newInts(t.Rank())
	for axis := range shape {
		shape[axis] = t.Dim(axis)
	}
	return shape
}

func (s *Spares) newInts(count int) []int {
	if s == nil {
		return make([]int, count)
	}
	return s.ints.take(count)
}

func (s *Spares) newRows(count int) []*tensor.Tensor {
	if s == nil {
		return make([]*tensor.Tensor, count)
	}
	return s.rows.take(count)
}

func (s *Spares) newItems(count int) []Value {
	if s == nil {
		return make([]Value, count)
	}
	return s.items.take(count)
}

func (s *Spares) newSlots(count int) *slots {
	if s == nil {
		return &slots{items: make([]Value, count), written: make([]int, count)}
	}
	made := &s.slots.take(1)[0]
	made.items, made.written, made.spares = s.items.take(count), s.ints.take(count), s
	return made
}

func (s *Spares) newList(like list) *list {
	if s == nil {
		return new(like)
	}
	made := &s.lists.take(1)[0]
	*made = like
	return made
}
