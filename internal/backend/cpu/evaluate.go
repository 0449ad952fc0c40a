package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// evaluator emits a nest's expressions for the cells of one tile.
type evaluator struct {
	*generator
	at          position
	pointers    map[rowOf]vec.S // For streams with tables.
	loaded      []loaded
	parameters  []blockParameters // By vector of columns, where weights are decoded.
	nibbleTable vec.V             // If set, the float that each nibble stands for.
	transposed  map[int][]vec.V   // By operand and row; see loadTransposed.

	// The cell at hand, and the index of its term from where the pointers stand.
	cell cell
	tap  []int
}

type loaded struct {
	address
	value value
}

type rowOf struct {
	*stream
	row int
}

// address has no more fields and bytes than Go keeps in registers.
type address struct {
	base vec.S
	// as is 0 for the memory itself. For weights it may be 1 + the vector of columns that was decoded from it, and for a
	// window how many lines are loaded as one group.
	as     int32
	offset int
	vec.Access
}

func (a address) load(b *vec.Builder, dtype tensor.DType) value {
	if isWide(dtype) {
		return b.LoadWide(a.base, a.offset, a.Access)
	}
	return value{Low: fromMemory(b, b.Load(a.base, a.offset, a.Access), dtype)}
}

func (a address) store(b *vec.Builder, dtype tensor.DType, v value) {
	if isWide(dtype) {
		b.StoreWide(a.base, a.offset, a.Access, v)
		return
	}
	b.Store(a.base, a.offset, a.Access, toMemory(b, v.Low, dtype))
}

func (g *generator) newEvaluator(at position) *evaluator {
	return &evaluator{generator: g, at: at}
}

func (e *evaluator) moveTo(c cell, tap []int) {
	e.cell, e.tap = c, tap
	e.epoch++
}

// pointer returns the register from which a stream reaches a row.
func (e *evaluator) pointer(st *stream, row int) vec.S {
	if st.table == nil {
		return e.at[st.index]
	}
	if e.pointers == nil {
		e.pointers = map[rowOf]vec.S{}
	}
	if e.pointers[rowOf{st, row}] == 0 {
		e.pointers[rowOf{st, row}] = e.b.Indexed(e.at[st.index], e.tables[st.index], row)
	}
	return e.pointers[rowOf{st, row}]
}

// distance returns how far a cell's term lies from a view's pointer.
func (v access) distance(c cell, tap []int) int {
	offset := v.offset + c.row*v.row + v.columnOffset(c.column)
	for d, index := range tap {
		offset += index * v.inner[d]
	}
	return offset
}

func (e *evaluator) address(view int) address {
	return e.addressIn(e.views[view], view < len(e.Operands))
}

func (e *evaluator) addressIn(v access, reads bool) address {
	a := address{
		base:   e.pointer(v.stream, e.cell.row),
		offset: v.distance(e.cell, e.tap),
		Access: vec.Strided(e.cell.lanes, v.size, v.lane),
	}
	a.Format = v.format
	if v.panel != 0 || v.lane == 0 && reads && e.style != across {
		a.Lanes = int32(e.Lanes) // All the lanes are there to read, so cells of any width can share them.
	}
	return a
}

func (e *evaluator) load(view int, dtype tensor.DType) value {
	if e.decodes() && view == e.compact.operand {
		return value{Low: e.decodedWeights()}
	}
	if rows := e.transposed[view]; rows != nil {
		return value{Low: fromMemory(e.b, rows[e.cell.row], dtype)}
	}
	a, b := e.address(view), e.b
	v := e.find(a)
	switch {
	case v.Low != 0:
		return v
	case e.views[view].counting:
		first := b.Splat(b.Offset(a.base, a.offset))
		v.Low = b.IntAdd(first, b.IntMul(b.LaneIndex(), b.Int(a.Stride)))
	default:
		if next := e.views[view].next; next != 0 && a.Adjacent() && a.offset%cacheLine == 0 {
			b.Prefetch(a.base, a.offset+next)
		}
		v = a.load(b, dtype)
	}
	e.loaded = append(e.loaded, loaded{a, v})
	return v
}

// find returns what was loaded from an address, or the zero value.
func (e *evaluator) find(a address) value {
	for i := len(e.loaded) - 1; i >= 0; i-- {
		if l := &e.loaded[i]; l.offset == a.offset && l.address == a {
			return l.value
		}
	}
	return value{}
}

func (e *evaluator) loadAt(a address) vec.V {
	v := e.find(a)
	if v.Low == 0 {
		v.Low = e.b.Load(a.base, a.offset, a.Access)
		e.loaded = append(e.loaded, loaded{a, v})
	}
	return v.Low
}

func (e *evaluator) constant(bits uint64, dtype tensor.DType) value {
	if isWide(dtype) {
		return e.b.WideBits(bits)
	}
	return value{Low: e.b.Bits(uint32(bits))}
}

func (e *evaluator) value(n *node) value {
	if n.epoch == e.epoch {
		return n.value
	}
	switch {
	case n.emit != nil:
		var args [3]value
		for _, i := range n.deepestFirst[:len(n.args)] {
			args[i] = e.value(n.args[i])
		}
		n.value = n.emit(e.b, args, e.cell.lanes)
	case n.Kind == plan.Load:
		n.value = e.load(n.Operand, n.Type)
	case n.Kind == plan.Literal:
		n.value = e.constant(n.bits, n.Type)
	default:
		n.value = e.cell.sum
		n.value.Low = rounded(e.b, n.value.Low, n.Type)
	}
	n.epoch = e.epoch
	return n.value
}

// finish makes a cell's stores.
func (e *evaluator) finish(c cell) {
	e.moveTo(c, nil)
	e.loaded = e.loaded[:0] // Loading again costs less than holding a register that the sums need.
	v := e.value(e.stored)
	to := e.address(len(e.Operands))
	to.Format = e.storeFormat
	to.store(e.b, e.Store.Value.Type, v)
}

// accumulate takes one term into a cell's sum.
func (e *evaluator) accumulate(c cell, tap []int) {
	e.moveTo(c, tap)
	if e.paired {
		e.accumulatePair(c)
		return
	}
	if e.group > 1 {
		e.accumulateGroup(c)
		return
	}
	partial := e.style == across && c.lanes < e.Lanes
	sumsProducts := e.Combine == stablehlo.Add && e.Term.Op == stablehlo.Mul && e.Term.Type == tensor.Float32
	if sumsProducts && !partial {
		e.b.Accumulate(c.sum.Low, e.value(e.term.args[0]).Low, e.value(e.term.args[1]).Low)
		return
	}
	term := e.value(e.term)
	if partial {
		term = e.withIdentityFrom(c.lanes, term)
	}
	sum := e.combine(c.sum, term)
	e.b.Assign(c.sum.Low, sum.Low)
	if sum.High != 0 {
		e.b.Assign(c.sum.High, sum.High)
	}
}

func (e *evaluator) withIdentityFrom(lane int, term value) value {
	live := e.b.IntGreater(e.b.Int(int32(lane)), e.b.LaneIndex())
	identity := e.constant(e.identity, e.Term.Type)
	if isWide(e.Term.Type) {
		return e.b.SelectWide(live, term, identity)
	}
	return value{Low: e.b.Select(live, term.Low, identity.Low)}
}

func (g *generator) combine(x, y value) value { return g.combiner(g.b, [3]value{x, y}, g.Lanes) }
