package lists

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// list is an immutable list that one call uses. Its elements are tensors, or in the gradients of nested
// control flow, lists and optional values. Filling a list in a loop must not copy it in each iteration, so its
// versions share slots: each slot is written once, and remembers by which version.
type list struct {
	*slots
	length, version int
	element         ir.Shape
	limit           int // The most elements that it may be pushed to, or -1.
}

type slots struct {
	items   []host.Value // Nil where not set.
	written []int
	newest  int
	pool    *host.BufferPool
	bytes   int64 // Of the items.
	counted int64 // The part of bytes that a container of the list has counted as its own.
}

// listOf returns a list whose elements are not set.
func listOf(pool *host.BufferPool, element ir.Shape, length int) *list {
	checkLength(length)
	items, written := host.Make[host.Value](pool, length), host.Make[int](pool, length)
	shared := host.New(pool, slots{items: items, written: written, pool: pool})
	return host.New(pool, list{slots: shared, length: length, element: element, limit: -1})
}

// HeldBytes implements host.List.
func (l *list) HeldBytes() int64 { return l.bytes + host.SlotBytes*int64(len(l.items)) }

func (l *list) at(index int) host.Value {
	if l.written[checkIndex(index, l.length)] > l.version {
		return nil
	}
	return l.items[index]
}

func (l *list) tensorAt(index int) *tensor.Tensor {
	if item := l.at(index); item != nil {
		return host.Tensor(item)
	}
	return nil
}

// all returns a copy of the elements.
func (l *list) all() []host.Value {
	items := host.Make[host.Value](l.pool, l.length)
	for i := range items {
		items[i] = l.at(i)
	}
	return items
}

func (l *list) tensors() []*tensor.Tensor {
	items := host.Make[*tensor.Tensor](l.pool, l.length)
	for i := range items {
		items[i] = l.tensorAt(i)
	}
	return items
}

// holding returns a list like l with other elements.
func (l *list) holding(items []host.Value) *list {
	held := listOf(l.pool, l.element, len(items))
	copy(held.items, items)
	held.limit = l.limit
	var previous host.Value
	for _, item := range items {
		held.bytes += sizeBeside(item, previous)
		previous = item
	}
	return held
}

// with returns the list with an element set, and made longer if need be.
func (l *list) with(index int, item host.Value) *list {
	if t, ok := item.(*tensor.Tensor); ok {
		checkElement(l.element, t)
	}
	next := host.New(l.pool, *l)
	next.length = max(l.length, checkLength(index+1))
	taken := func(item host.Value) bool { return item != nil }
	if l.version != l.newest || slices.ContainsFunc(l.items[min(index, l.length):min(index+1, len(l.items))], taken) {
		next.slots = l.holding(l.all()).slots
	}
	if grow := next.length - len(next.items); grow > 0 {
		next.items = append(next.items, make([]host.Value, grow)...)
		next.written = append(next.written, make([]int, grow)...)
	}
	next.newest++
	next.version = next.newest
	next.bytes += sizeBeside(item, next.items[max(index-1, 0)])
	next.items[index], next.written[index] = item, next.version
	return next
}

// resized returns the list cut, or extended by elements that are not set.
func (l *list) resized(length int) *list {
	if checkLength(length) > l.length {
		return l.holding(append(l.all(), make([]host.Value, length-l.length)...))
	}
	shorter := host.New(l.pool, *l)
	shorter.length = length
	return shorter
}
