package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Strips runs a chain of nests a few lines at a time, so that what they hand one another stays in the
// cache. Where threads share the strips, each computes again the lines that it shares with its neighbours. Otherwise see
// carry.go. Bands and slabs are strips too.
type Strips struct {
	located
	// Shapes are the plans of the strips: often a first, a last and one for all between. Their inputs
	// are parts of Outside, and their arenas hold the lines at hand.
	Shapes  []*Plan
	Strips  []Strip
	Outside []*Buffer
	Written int // So many of those come first, and are written. The first is a chain's result.
}

// Strip is one run of a shape.
type Strip struct {
	Shape  int
	Starts []int // The element of each outside buffer at which the shape's input starts.
}

func (s *Strips) buffers() (reads, writes []*Buffer) {
	return s.Outside[s.Written:], s.Outside[:s.Written]
}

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
	carries []carry
}

// cut divides the last nest: its first loops one iteration at a time, and the next by size iterations.
type cut struct{ loop, size int }

func (c *chain) count(by cut) int {
	return dense.Count(c.last.Dims[:by.loop]) * dense.CeilDiv(c.last.Dims[by.loop], by.size)
}

// strip returns the parts of the nests that one strip needs, and what they read. before is that of the strip before.
func (c *chain) strip(by cut, index int, before map[*Buffer]interval) ([]*Nest, map[*Buffer]interval) {
	each := dense.CeilDiv(c.last.Dims[by.loop], by.size)
	first := index % each * by.size
	last := c.last.part(by.loop, first, min(by.size, c.last.Dims[by.loop]-first))
	for d, index := range digits(index/each, c.last.Dims[:by.loop]) {
		last = last.part(d, index, 1)
	}
	parts, read := []*Nest{last}, make(map[*Buffer]interval, buffersPerNest*len(c.earlier))
	last.reach(read, last.Operands...)
	for _, n := range slices.Backward(c.earlier) {
		wanted, ok := read[n.Store.Buffer]
		if had, isCarried := c.carried(n.Store.Buffer, read, before); isCarried {
			wanted.low = had.high + 1
		}
		if !ok || wanted.count() == 0 {
			continue
		}
		if part := n.clipped(wanted); part != nil {
			parts = append(parts, part)
			part.reach(read, part.Operands...)
		}
	}
	slices.Reverse(parts)
	return parts, read
}

// buffersPerNest is typical: its results, and its weights or its bias.
const buffersPerNest = 2

// reachOf returns what some nests reach of each buffer.
func reachOf(nests []*Nest) map[*Buffer]interval {
	reached := make(map[*Buffer]interval, buffersPerNest*len(nests))
	for _, n := range nests {
		n.reach(reached, n.Operands...)
		n.reach(reached, n.Store.View)
	}
	return reached
}

// reach extends the intervals by what some of the nest's views reach.
func (n *Nest) reach(intervals map[*Buffer]interval, views ...View) {
	for _, view := range views {
		low, high := view.Extent(n.Dims)
		more := interval{low, high}
		if before, ok := intervals[view.Buffer]; ok {
			more = more.union(before)
		}
		intervals[view.Buffer] = more
	}
}

// Limits that keep a chain's code and its tables small.
const maxShapes, maxStrips = 6, 1 << 14

func (c *chain) cutUp(by cut, room int) *Strips {
	isInside := func(buffer *Buffer) bool { return c.inside[buffer] }
	strips, copiers := c.allStrips(by)
	return inStrips(slices.Concat(c.earlier, []*Nest{c.last}, copiers), isInside, strips, room)
}

// inStrips returns nil if the strips of some nests have too many shapes, or one of them needs more memory than room.
func inStrips(nests []*Nest, isInside func(*Buffer) bool, strips [][]*Nest, room int) *Strips {
	s := &Strips{located: nests[len(nests)-1].located}
	note := func(buffer *Buffer) {
		if !isInside(buffer) && inMemoryOfCall(buffer) && !slices.Contains(s.Outside, buffer) {
			s.Outside = append(s.Outside, buffer)
		}
	}
	for _, n := range nests {
		note(n.Store.Buffer)
	}
	s.Written = len(s.Outside)
	for _, n := range nests {
		for _, operand := range n.Operands {
			note(operand.Buffer)
		}
	}
	shapes, numbers := map[string]int{}, map[any]int{}
	for _, parts := range strips {
		reached := reachOf(parts)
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
			if within.count() == v.Buffer.Count {
				window.Frame = v.Buffer.Frame
			}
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
		part = part.clone() // A nest that cannot be cut is a part of every strip.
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
