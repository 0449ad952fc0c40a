package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Nest is a loop nest. For each index of its outer loops, which are independent, it combines Term over
// the inner loops, starting from the identity of Combine, and then stores a result.
//
// In a finished plan no loop is empty, there is at least one outer loop, the last of them is the one
// along which the stores lie closest, and there are inner loops just when there is a Term.
type Nest struct {
	located
	Dims     []int // The sizes of the outer loops, then of the inner ones.
	Outer    int
	Operands []View
	Term     *Expr
	Combine  *ir.Def
	Store    Store
	// Variable lists the loops whose trip counts a Demand or an Attention sets. Of the inner loops
	// only the first can be one.
	Variable []int
}

// Store writes a value for each index of the outer loops.
type Store struct {
	View
	Value *Expr
}

// Inner returns the sizes of the inner loops.
func (n *Nest) Inner() []int { return n.Dims[n.Outer:] }

// Exprs returns every part of the nest's expressions.
func (n *Nest) Exprs() []*Expr { return Order(n.Store.Value, n.Term) }

// Views returns the operands and then the view of the store.
func (n *Nest) Views() []View { return append(slices.Clip(n.Operands), n.Store.View) }

// view returns one of Views.
func (n *Nest) view(index int) View {
	if index < len(n.Operands) {
		return n.Operands[index]
	}
	return n.Store.View
}

// Product reports whether the nest sums products of two operands, as a matrix product or a convolution
// does, and which they are.
func (n *Nest) Product() (a, b int, ok bool) {
	if n.Term == nil || n.Combine != stablehlo.Add || n.Term.Op != stablehlo.Mul {
		return 0, 0, false
	}
	x, y := unwidened(n.Term.Args[0]), unwidened(n.Term.Args[1])
	return x.Operand, y.Operand, x.Kind == Load && y.Kind == Load && x.Operand != y.Operand
}

func unwidened(e *Expr) *Expr {
	if e.Op == stablehlo.Convert && e.Type == tensor.Int32 && isInteger(e.Args[0].Type) {
		return e.Args[0]
	}
	return e
}

// Flops counts the arithmetic of a sum of products, at 2 for each multiply-add. Other nests have none.
func (n *Nest) Flops() int64 {
	if _, _, ok := n.Product(); !ok {
		return 0
	}
	return 2 * int64(dense.Count(n.Dims))
}

// Identity returns the scalar that a reduction starts from.
func Identity(combine *ir.Def, dtype tensor.DType) *tensor.Tensor {
	elem := ir.ElemOf(dtype)
	if combine == stablehlo.Mul {
		return literal(dtype, 1).Value
	}
	if elem.IsFloat() {
		infinities := map[*ir.Def]float64{stablehlo.Max: math.Inf(-1), stablehlo.Min: math.Inf(1)}
		return literal(dtype, infinities[combine]).Value
	}
	low, high := elem.IntRange()
	bits := map[*ir.Def]int64{stablehlo.Max: low, stablehlo.Min: int64(high), stablehlo.And: -1}
	return dense.FromNumbers(dtype, []int64{bits[combine]})
}

// load returns an expression that reads a view, which becomes an operand if it is not one.
func (n *Nest) load(v View) *Expr {
	if c := v.Buffer.Constant; c != nil && c.Splat() != nil && computable(c.Type()) {
		return &Expr{Kind: Literal, Type: v.Buffer.Type, Value: c.Splat()}
	}
	index := slices.IndexFunc(n.Operands, v.equal)
	if index < 0 {
		index = len(n.Operands)
		n.Operands = append(n.Operands, v)
	}
	return &Expr{Kind: Load, Type: v.Buffer.Type, Operand: index}
}

// rebuild replaces each load by what load gives for its view, and keeps only the operands still read.
func (n *Nest) rebuild(load func(View) *Expr) {
	old := n.Operands
	n.Operands = make([]View, 0, len(old)+2)
	s := substituting(func(e *Expr) *Expr { return load(old[e.Operand]) })
	n.Term = s.of(n.Term)
	n.Store.Value = s.of(n.Store.Value)
}

// rewrite replaces each expression, after its arguments, by what change gives for it.
func (n *Nest) rewrite(change func(*Expr) *Expr) {
	var seen exprIndex
	var changed []*Expr
	var update func(*Expr) *Expr
	update = func(e *Expr) *Expr {
		if number := seen.find(e); number >= 0 {
			return changed[number]
		}
		updated := change(e.withArgs(update))
		seen.add(e)
		changed = append(changed, updated)
		return updated
	}
	if n.Term != nil {
		n.Term = update(n.Term)
	}
	n.Store.Value = update(n.Store.Value)
}

func (n *Nest) clone() *Nest {
	clone := *n
	clone.Operands = slices.Clone(n.Operands)
	return &clone
}

// restride changes the loops to dims, and each view's strides to match.
func (n *Nest) restride(dims []int, outer int, strides func([]int) []int) {
	n.Dims, n.Outer = dims, outer
	for i := range n.Operands {
		n.Operands[i].Strides = strides(n.Operands[i].Strides)
	}
	n.Store.Strides = strides(n.Store.Strides)
}

// split turns one loop into two, the second of which has this size.
func (n *Nest) split(d, size int) {
	outer := n.Outer
	if d < outer {
		outer++
	}
	dims := slices.Concat(n.Dims[:d], []int{n.Dims[d] / size, size}, n.Dims[d+1:])
	n.restride(dims, outer, func(strides []int) []int {
		return slices.Concat(strides[:d], []int{strides[d] * size}, strides[d:])
	})
}

// simplify orders the outer loops as a view lays them out, drops loops of one iteration, and joins
// neighbours that every view sees as one.
func (n *Nest) simplify(by View) {
	views := n.Views()
	dims, kept := make([]int, 0, len(n.Dims)), make([]int, 0, 16)
	continues := func(outer, inner int) bool {
		return !slices.ContainsFunc(views, func(v View) bool {
			return v.Strides[outer] != v.Strides[inner]*n.Dims[inner]
		})
	}
	keep := func(order []int) int {
		first := len(kept)
		for _, d := range order {
			last := len(kept) - 1
			switch {
			case n.Dims[d] == 1:
			case last >= first && continues(kept[last], d):
				dims[last], kept[last] = dims[last]*n.Dims[d], d
			default:
				dims, kept = append(dims, n.Dims[d]), append(kept, d)
			}
		}
		return len(kept)
	}
	outer := keep(by.outermostFirst(n.Outer))
	keep(dense.Iota(len(n.Dims))[n.Outer:])
	if len(kept) < len(n.Dims) || !slices.IsSorted(kept) {
		n.restride(dims, outer, func(strides []int) []int { return dense.Pick(strides, kept) })
	}
}

// complete adds the loops of one iteration that a finished nest needs.
func (n *Nest) complete() {
	before, after := 0, 0
	if n.Outer == 0 {
		before = 1
	}
	if n.Term != nil && len(n.Inner()) == 0 {
		after = 1
	}
	if before+after == 0 {
		return
	}
	dims := slices.Concat(slices.Repeat([]int{1}, before), n.Dims, slices.Repeat([]int{1}, after))
	n.restride(dims, n.Outer+before, func(strides []int) []int {
		return slices.Concat(zeros(before), strides, zeros(after))
	})
}

func (n *Nest) buffers() (reads, writes []*Buffer) {
	buffers := make([]*Buffer, len(n.Operands)+1)
	for i := range buffers {
		buffers[i] = n.view(i).Buffer
	}
	return slices.Clip(buffers[:len(n.Operands)]), buffers[len(n.Operands):]
}

func (n *Nest) checkBounds() {
	for i := range len(n.Operands) + 1 {
		n.view(i).checkBounds(n.Dims)
	}
}
