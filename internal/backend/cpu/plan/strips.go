package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Strips runs a chain of nests a few lines at a time, so that what they hand one another stays in the
// cache. Strips are independent: each computes again the lines that it shares with its neighbours.
type Strips struct {
	located
	// Shapes are the plans of the strips: often a first, a last and one for all between. Their inputs
	// are parts of Outside, and their arenas hold the lines at hand.
	Shapes  []*Plan
	Strips  []Strip
	Outside []*Buffer // The first is written, and the others are read.
}

// Strip is one run of a shape.
type Strip struct {
	Shape  int
	Starts []int // The element of each outside buffer at which the shape's input starts.
}

func (s *Strips) buffers() (reads, writes []*Buffer) { return s.Outside[1:], s.Outside[:1] }

func (s *Strips) checkBounds() {
	for _, strip := range s.Strips {
		for i, input := range s.Shapes[strip.Shape].inputs {
			if input != nil {
				View{s.Outside[i], strip.Starts[i], []int{1}}.checkBounds([]int{input.Count})
			}
		}
	}
}

// chain is a nest and the nests, in order, that work for it alone.
type chain struct {
	last    *Nest
	earlier []*Nest
	inside  map[*Buffer]bool // What those write.
}

// cut divides the last nest: its first loops one iteration at a time, and the next by size iterations.
type cut struct{ loop, size int }

func (c *chain) count(by cut) int {
	return dense.Count(c.last.Dims[:by.loop]) * dense.CeilDiv(c.last.Dims[by.loop], by.size)
}

// strip returns the parts of the nests that one strip needs, and what those reach of each buffer.
func (c *chain) strip(by cut, index int) ([]*Nest, map[*Buffer]interval) {
	each := dense.CeilDiv(c.last.Dims[by.loop], by.size)
	first := index % each * by.size
	last := c.last.part(by.loop, first, min(by.size, c.last.Dims[by.loop]-first))
	for d, index := range digits(index/each, c.last.Dims[:by.loop]) {
		last = last.part(d, index, 1)
	}
	var parts []*Nest
	read, reached := map[*Buffer]interval{}, map[*Buffer]interval{}
	add := func(part *Nest) {
		parts = append(parts, part)
		for i := range len(part.Operands) + 1 {
			view := part.view(i)
			low, high := view.Extent(part.Dims)
			if extend(reached, view.Buffer, interval{low, high}); i < len(part.Operands) {
				extend(read, view.Buffer, interval{low, high})
			}
		}
	}
	add(last)
	for _, n := range slices.Backward(c.earlier) {
		if wanted, ok := read[n.Store.Buffer]; ok {
			if part := n.clipped(wanted); part != nil {
				add(part)
			}
		}
	}
	slices.Reverse(parts)
	return parts, reached
}

func extend(intervals map[*Buffer]interval, buffer *Buffer, more interval) {
	if before, ok := intervals[buffer]; ok {
		more = more.union(before)
	}
	intervals[buffer] = more
}

// Limits that keep a chain's code and its tables small.
const maxShapes, maxStrips = 6, 1 << 14

// cutUp returns nil if the strips have too many shapes, or one of them needs more memory than room.
func (c *chain) cutUp(by cut, room int) *Strips {
	s := &Strips{located: c.last.located, Outside: []*Buffer{c.last.Store.Buffer}}
	for _, n := range append(slices.Clone(c.earlier), c.last) {
		for _, operand := range n.Operands {
			isOutside := !c.inside[operand.Buffer] && inMemoryOfCall(operand.Buffer)
			if isOutside && !slices.Contains(s.Outside, operand.Buffer) {
				s.Outside = append(s.Outside, operand.Buffer)
			}
		}
	}
	shapes, numbers := map[string]int{}, map[any]int{}
	for index := range c.count(by) {
		parts, reached := c.strip(by, index)
		key := shapeKey(parts, reached, numbers)
		if _, known := shapes[key]; !known {
			shapes[key], s.Shapes = len(s.Shapes), append(s.Shapes, s.shape(parts, reached))
			if len(shapes) > maxShapes || s.Shapes[len(s.Shapes)-1].ArenaSize > room {
				return nil
			}
		}
		strip := Strip{Shape: shapes[key]}
		for _, buffer := range s.Outside {
			strip.Starts = append(strip.Starts, reached[buffer].low)
		}
		s.Strips = append(s.Strips, strip)
	}
	return s
}

func inMemoryOfCall(buffer *Buffer) bool {
	return buffer.Storage != Constant && buffer.Storage != Counting
}

// shapeKey is the same for strips that differ only in where their buffers start.
func shapeKey(parts []*Nest, reached map[*Buffer]interval, numbers map[any]int) string {
	numberOf := func(pointer any) int {
		if numbers[pointer] == 0 {
			numbers[pointer] = len(numbers) + 1
		}
		return numbers[pointer]
	}
	key := make([]int, 0, 512)
	for _, part := range parts {
		key = append(append(key, numberOf(part.Store.Value), len(part.Dims), len(part.Operands)), part.Dims...)
		for i := range len(part.Operands) + 1 {
			view := part.view(i)
			if inMemoryOfCall(view.Buffer) {
				view.Offset -= reached[view.Buffer].low
			}
			key = append(append(key, numberOf(view.Buffer), view.Offset), view.Strides...)
		}
	}
	return string(dense.Bytes(key))
}

// shape turns the parts of one strip into a plan of their own.
func (s *Strips) shape(parts []*Nest, reached map[*Buffer]interval) *Plan {
	p := &Plan{inputs: make([]*Buffer, len(s.Outside))}
	windows := map[*Buffer]*Buffer{}
	move := func(v *View) {
		if !inMemoryOfCall(v.Buffer) {
			return
		}
		within := reached[v.Buffer]
		if windows[v.Buffer] == nil {
			window := &Buffer{Type: v.Buffer.Type, Count: within.count() + Slack}
			if place := slices.Index(s.Outside, v.Buffer); place >= 0 {
				window.Storage, window.Place, p.inputs[place] = Input, place, window
				if v.Buffer.slack == 0 {
					window.Count = within.count()
				}
			}
			windows[v.Buffer] = window
		}
		v.Buffer, v.Offset = windows[v.Buffer], v.Offset-within.low
	}
	for _, part := range parts {
		for i := range part.Operands {
			move(&part.Operands[i])
		}
		move(&part.Store.View)
		part.Variable = nil
		part.simplify(part.Store.View)
		part.complete()
		part.checkBounds()
		p.Steps = append(p.Steps, part)
	}
	p.ArenaSize = placeBuffers(p.Steps)
	return p
}
