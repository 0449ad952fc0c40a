package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

// blockParameters are the zeros and scales of one vector of columns, for the terms at hand. Either may be 0.
type blockParameters struct{ zeros, scales vec.V }

// decodes reports whether the kernel at hand decodes weights.
func (g *generator) decodes() bool { return g.compact != nil && g.compact.ahead == g.onlyDecodes }

// generateDecoder writes the kernel that decodes a call's columns ahead. It takes the call's own arguments.
func generateDecoder(s *schedule, b *vec.Builder) {
	g := &generator{schedule: s, b: b, onlyDecodes: true}
	at := g.readPointers()
	var cells []cell
	for column := 0; column < s.tileColumns; column += s.Lanes {
		cells = append(cells, cell{column: column, lanes: s.Lanes})
	}
	b.Loop(b.Sum(b.Arg(argFullColumnTiles), b.Arg(argNarrowColumnTiles)), func() {
		r := g.newReducer(at, 1, cells, []int{s.compact.operand})
		r.run(func(c cell, tap []int) {
			r.moveTo(c, tap)
			to := r.address(s.compact.operand)
			b.Store(to.base, to.offset, to.Access, r.decodedWeights())
		})
		for _, st := range r.streams {
			b.Advance(at[st.index], st.columnOffset(s.tileColumns))
		}
	})
}

// loadParameters reads the zeros and scales where the pointers stand.
func (r *reducer) loadParameters() {
	load := func(operand int) vec.V {
		if operand < 0 {
			return 0
		}
		dtype := r.Operands[operand].Buffer.Type
		items := r.address(operand).load(r.b, dtype).Low
		if isFloat(dtype) {
			return items
		}
		return r.b.Unary(vec.OpToFloat, items)
	}
	if r.compact.nibbles && r.group == 1 && r.Lanes == 1<<4 {
		r.nibbleTable = r.b.Unary(vec.OpToFloat, extended(r.b, r.b.LaneIndex(), 4, isSigned(r.compact.dtype)))
	}
	r.parameters = r.parameters[:0]
	for _, c := range r.cells {
		if c.row == 0 {
			r.moveTo(c, nil)
			r.parameters = append(r.parameters, blockParameters{load(r.compact.zeros), load(r.compact.scales)})
		}
	}
}

// decodedWeights returns the weights of the cell and the term at hand, as whole lanes.
func (e *evaluator) decodedWeights() vec.V {
	a := e.addressIn(e.compact.packed, true)
	vector := e.cell.column / e.Lanes
	key := a
	key.as = int32(1 + vector)
	if known := e.find(key); known.Low != 0 {
		return known.Low
	}
	weights := e.loadAt(a)
	high := vector%2 == 1
	switch {
	case e.group == 1:
		weights = e.scaled(e.storedFloats(weights, high), e.parameters[vector])
	case e.compact.nibbles:
		weights = e.nibble(weights, high)
	}
	e.loaded = append(e.loaded, loaded{key, value{Low: weights}})
	return weights
}

// nibble returns one half of each byte that was loaded.
func (e *evaluator) nibble(x vec.V, high bool) vec.V {
	b := e.b
	switch {
	case e.group == 4 && high:
		return b.And(x, b.Bits(0xf0f0f0f0))
	case e.group == 4:
		return b.And(b.ShiftLeft(x, 4), b.Bits(0xf0f0f0f0))
	case e.group == 2 && high:
		return b.ShiftRightPairs(x, 4)
	case e.group == 2:
		return b.ShiftRightPairs(b.ShiftLeft(x, 12), 12)
	case high:
		return b.ShiftRight(x, 4)
	}
	return extended(b, x, 4, isSigned(e.compact.dtype))
}

// storedFloats returns the numbers that were loaded, or one half of them if they are nibbles.
func (e *evaluator) storedFloats(x vec.V, high bool) vec.V {
	switch dtype := e.compact.dtype; {
	case isFloat(dtype):
		return fromMemory(e.b, x, dtype)
	case e.nibbleTable != 0 && high:
		return e.b.Binary(vec.OpLookUp, e.nibble(x, high), e.nibbleTable)
	case e.nibbleTable != 0:
		return e.b.Binary(vec.OpLookUp, x, e.nibbleTable)
	case e.compact.nibbles:
		x = e.nibble(x, high)
	}
	return e.b.Unary(vec.OpToFloat, x)
}

// scaled rounds as decoding the whole constant would, so that the products are the same.
func (e *evaluator) scaled(x vec.V, p blockParameters) vec.V {
	if p.zeros != 0 {
		x = e.b.Sub(x, p.zeros)
	}
	if p.scales != 0 {
		x = e.b.Mul(x, p.scales)
	}
	return x
}
