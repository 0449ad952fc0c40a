package plan

import "slices"

// With one thread, strips run in order. Each then copies aside the lines that the next one shares with it, which costs
// far less than summing them again.

// carry holds the shared lines of a buffer inside a chain.
type carry struct {
	of, in *Buffer
	load   *Expr // The same in all copies, so that strips can share a shape.
}

// carriesOf returns one for each buffer inside that a reduction writes.
func (c *chain) carriesOf(target Target) (carries []carry) {
	if target.Threads > 1 || len(c.last.Variable) > 0 { // A padded program skips strips.
		return nil
	}
	for _, n := range c.earlier {
		buffer := n.Store.Buffer
		if n.Term != nil && !slices.ContainsFunc(carries, func(other carry) bool { return other.of == buffer }) {
			carries = append(carries, carry{buffer, &Buffer{Type: buffer.Type}, &Expr{Kind: Load, Type: buffer.Type}})
		}
	}
	return carries
}

// carriesOver reports whether the strips of a cut hand lines on. Those that are pieces of a line do not.
func (c *chain) carriesOver(by cut) bool {
	return len(c.carries) > 0 && (by.loop == 0 || by.loop+2 < c.last.Outer)
}

// carried returns the start of what a strip reads of a buffer, if the strip before had it.
func (c *chain) carried(buffer *Buffer, read, before map[*Buffer]interval) (interval, bool) {
	wanted, isRead := read[buffer]
	had, wasRead := before[buffer]
	if !isRead || !wasRead || wanted.low < had.low || wanted.low > had.high {
		return interval{}, false
	}
	isCarried := slices.ContainsFunc(c.carries, func(k carry) bool { return k.of == buffer })
	return interval{wanted.low, min(wanted.high, had.high)}, isCarried
}

// copies returns the nests that set some lines aside and that fetch them.
func (k carry) copies(lines interval, at located) (out, back *Nest) {
	k.in.Count = max(k.in.Count, lines.count())
	copier := func(to, from View) *Nest {
		return &Nest{located: at, Dims: []int{lines.count()}, Outer: 1, Operands: []View{from}, Store: Store{to, k.load}}
	}
	there, aside := View{k.of, lines.low, []int{1}}, View{k.in, 0, []int{1}}
	return copier(aside, there), copier(there, aside)
}

// allStrips returns the parts of each strip, with the copies between them, and a copy for each carry that is used.
func (c *chain) allStrips(by cut) (strips [][]*Nest, copiers []*Nest) {
	var before map[*Buffer]interval
	for index := range c.count(by) {
		parts, read := c.strip(by, index, before)
		for _, k := range c.carries {
			lines, ok := c.carried(k.of, read, before)
			if !ok {
				continue
			}
			isFirst := k.in.Count == 0
			out, back := k.copies(lines, c.last.located)
			strips[index-1], parts = append(strips[index-1], out), slices.Insert(parts, 0, back)
			if isFirst {
				copiers = append(copiers, out)
			}
		}
		if strips = append(strips, parts); c.carriesOver(by) {
			before = read
		}
	}
	return strips, copiers
}
