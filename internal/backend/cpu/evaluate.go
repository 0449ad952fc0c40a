package cpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/backend/plan"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// evaluator emits a nest's expressions for the cells of one tile.
type evaluator struct {
	*generator
	at       position
	pointers map[rowOf]vec.S // For streams with tables.
	loaded   map[address]vec.V

	// The cell at hand, the index of its term from where the pointers stand, and its values so far.
	cell   cell
	tap    []int
	values map[*plan.Expr]vec.V
}

type rowOf struct {
	*stream
	row int
}

type address struct {
	base   vec.S
	offset int
	vec.Access
}

func (g *generator) newEvaluator(at position) *evaluator {
	return &evaluator{generator: g, at: at, pointers: map[rowOf]vec.S{}, loaded: map[address]vec.V{}, values: map[*plan.Expr]vec.V{}}
}

func (e *evaluator) moveTo(c cell, tap []int) {
	e.cell, e.tap = c, tap
	clear(e.values)
}

// pointer returns the register from which a stream reaches a row.
func (e *evaluator) pointer(st *stream, row int) vec.S {
	if st.table == nil {
		return e.at[st]
	}
	if e.pointers[rowOf{st, row}] == 0 {
		e.pointers[rowOf{st, row}] = e.b.Indexed(e.at[st], e.tables[st], row)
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
	v := e.views[view]
	a := address{e.pointer(v.stream, e.cell.row), v.distance(e.cell, e.tap), vec.Access{Lanes: int32(e.cell.lanes), Size: int32(v.size), Stride: int32(v.lane), Sign: v.sign}}
	if v.panel != 0 || v.lane == 0 && view < len(e.Operands) && e.style != across {
		a.Lanes = int32(e.Lanes) // All the lanes are there to read, so cells of any width can share them.
	}
	return a
}

func (e *evaluator) load(view int, dtype tensor.DType) vec.V {
	a, b := e.address(view), e.b
	if e.loaded[a] != 0 {
		return e.loaded[a]
	}
	var v vec.V
	switch {
	case e.views[view].counting:
		v = b.Binary(vec.OpIntAdd, b.Splat(b.Offset(a.base, a.offset)), b.Binary(vec.OpIntMul, b.LaneIndex(), b.Int(a.Stride)))
	case dtype == tensor.Bool:
		v = b.Binary(vec.OpIntGreater, b.Load(a.base, a.offset, a.Access), b.Int(0))
	default:
		v = b.Load(a.base, a.offset, a.Access)
	}
	e.loaded[a] = v
	return v
}

func (e *evaluator) loadAt(a address) vec.V {
	if e.loaded[a] == 0 {
		e.loaded[a] = e.b.Load(a.base, a.offset, a.Access)
	}
	return e.loaded[a]
}

func (e *evaluator) value(expr *plan.Expr) vec.V {
	if v := e.values[expr]; v != 0 {
		return v
	}
	var v vec.V
	switch product, addend := contracted(expr); {
	case expr.Kind == plan.Load:
		v = e.load(expr.Operand, expr.Type)
	case expr.Kind == plan.Literal:
		v = e.b.Bits(laneBits(expr.Value))
	case expr.Kind == plan.Reduced || expr == e.biased:
		v = e.cell.sum
	case expr.InRange && expr.Args[0].Op == stablehlo.RoundEven && expr.Type != tensor.Float32:
		v = e.b.Unary(vec.OpRoundToInt, e.value(expr.Args[0].Args[0]))
	case product != nil && expr.Op == stablehlo.Add:
		v = e.b.MulAdd(e.value(product.Args[0]), e.value(product.Args[1]), e.value(addend))
	case product != nil:
		v = e.b.MulSub(e.value(product.Args[0]), e.value(product.Args[1]), e.value(addend))
	default:
		args := make([]vec.V, len(expr.Args))
		for i, arg := range expr.Args {
			args[i] = e.value(arg)
		}
		v = operatorFor(expr)(e.b, args, e.cell.lanes)
	}
	e.values[expr] = v
	return v
}

// contracted returns the parts of a sum or a difference whose product need not be rounded: where the plan
// says so, and in polynomials. Elsewhere models rely on that rounding, as when a·b - a·b must be 0.
func contracted(e *plan.Expr) (product, addend *plan.Expr) {
	isHornerStep := func(e *plan.Expr) bool {
		return e.Op == stablehlo.Add && e.Args[0].Op == stablehlo.Mul && e.Args[1].Kind == plan.Literal
	}
	switch {
	case e.Type != tensor.Float32:
	case e.Contracts && e.Args[1].Op == stablehlo.Mul:
		return e.Args[1], e.Args[0]
	case e.Contracts && e.Op == stablehlo.Add && e.Args[0].Op == stablehlo.Mul:
		return e.Args[0], e.Args[1]
	case isHornerStep(e):
		if x, sum := e.Args[0].Args[0], e.Args[0].Args[1]; isHornerStep(sum) && slices.Contains(sum.Args[0].Args, x) || isHornerStep(x) && slices.Contains(x.Args[0].Args, sum) {
			return e.Args[0], e.Args[1]
		}
	}
	return nil, nil
}

// finish makes a cell's stores.
func (e *evaluator) finish(c cell) {
	e.moveTo(c, nil)
	clear(e.loaded) // Loading again costs less than holding a register that the sums need.
	for i, store := range e.Stores {
		v := e.value(store.Value)
		if store.Value.Type == tensor.Bool {
			v = e.b.And(v, e.b.Int(1))
		}
		a := e.address(len(e.Operands) + i)
		e.b.Store(a.base, a.offset, a.Access, v)
	}
}

// accumulate takes one term into a cell's sum.
func (e *evaluator) accumulate(c cell, tap []int) {
	e.moveTo(c, tap)
	if e.group > 1 {
		e.accumulateGroup(c)
		return
	}
	partial := e.style == across && c.lanes < e.Lanes
	if term := e.Term; e.Combine == stablehlo.Add && term.Op == stablehlo.Mul && term.Type == tensor.Float32 && !partial {
		e.b.Accumulate(c.sum, e.value(term.Args[0]), e.value(term.Args[1]))
		return
	}
	term := e.value(e.Term)
	if partial {
		term = e.b.Select(e.b.Binary(vec.OpIntGreater, e.b.Int(int32(c.lanes)), e.b.LaneIndex()), term, e.b.Bits(e.identity()))
	}
	e.b.Assign(c.sum, e.combine(c.sum, term))
}

func (g *generator) identity() uint32 { return laneBits(plan.Identity(g.Combine, g.Term.Type)) }

func (g *generator) combine(x, y vec.V) vec.V {
	return operatorFor(combination(g.Nest))(g.b, []vec.V{x, y}, g.Lanes)
}
