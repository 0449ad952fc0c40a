// Package schedule decides when a block's ops run, so that few activations are alive at once. It reorders
// them, repeats some in place of keeping their results, and lays the results out in one arena.
//
// A tensor is alive from the op that gives it through the last that reads it. Constants do not count, and
// a dynamic dimension counts as 1.
package schedule

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/ir"
)

// graph is a block's steps and tensors, by number.
type graph struct {
	block   *ir.Block
	nodes   []node
	tensors []*ir.Value
	bytes   []int64
	// makers holds the node that gives each tensor, or -1 for an argument.
	makers  []int
	results []int
}

type node struct {
	op            *ir.Op
	reads, writes []int
	inner         int64 // The peak within its regions.
}

// sequence lists nodes in the order in which they run. One may come several times, and a reader then
// takes the latest result.
type sequence []int

func graphOf(block *ir.Block) (*graph, sequence) {
	g, numbers := &graph{block: block}, map[*ir.Value]int{}
	define := func(values []*ir.Value, maker int) (defined []int) {
		for _, v := range values {
			numbers[v], defined = len(g.tensors), append(defined, len(g.tensors))
			g.tensors = append(g.tensors, v)
			g.bytes = append(g.bytes, v.Type().LeastBytes())
			g.makers = append(g.makers, maker)
		}
		return defined
	}
	find := func(values []*ir.Value) (found []int) {
		for _, v := range values {
			if number, ok := numbers[v]; ok {
				found = append(found, number)
			}
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	define(block.Args(), -1)
	var order sequence
	for i, op := range cost.Steps(block) {
		n := node{op: op, reads: find(op.Reads()), writes: define(op.Results(), i)}
		for _, region := range op.Regions() {
			n.inner = max(n.inner, Peak(region))
		}
		g.nodes, order = append(g.nodes, n), append(order, i)
	}
	g.results = find(block.Returned())
	return g, order
}

// span is the steps, from first through last, in which one result of a tensor is alive.
type span struct{ tensor, first, last int }

func (g *graph) spans(order sequence) (spans []span) {
	latest := make([]int, len(g.tensors))
	for tensor := range g.block.Args() {
		latest[tensor], spans = len(spans), append(spans, span{tensor, 0, 0})
	}
	for step, n := range order {
		for _, tensor := range g.nodes[n].reads {
			spans[latest[tensor]].last = step
		}
		for _, tensor := range g.nodes[n].writes {
			latest[tensor], spans = len(spans), append(spans, span{tensor, step, step})
		}
	}
	for _, tensor := range g.results {
		spans[latest[tensor]].last = len(order)
	}
	return spans
}

// alive returns the bytes in use during each step, and at the end.
func (g *graph) alive(order sequence) []int64 {
	bytes := make([]int64, len(order)+2)
	for _, s := range g.spans(order) {
		bytes[s.first] += g.bytes[s.tensor]
		bytes[s.last+1] -= g.bytes[s.tensor]
	}
	for step := range len(order) {
		bytes[step+1] += bytes[step]
	}
	for step, n := range order {
		bytes[step] += g.nodes[n].inner
	}
	return bytes[:len(order)+1]
}

func (g *graph) peak(order sequence) int64 { return slices.Max(g.alive(order)) }

// Alive returns the bytes of activations in use during each of a block's steps.
func Alive(block *ir.Block) []int64 {
	g, order := graphOf(block)
	return g.alive(order)[:len(order)]
}

// Peak returns the most bytes of activations that are alive at once.
func Peak(block *ir.Block) int64 {
	g, order := graphOf(block)
	return g.peak(order)
}

// rebuilt fills an empty block with copies of the ops in this order. Each constant comes before its first reader.
func (g *graph) rebuilt(into *ir.Block, mapping ir.Mapping, order sequence) {
	add := func(op *ir.Op) {
		for _, v := range op.Reads() {
			if mapping[v] == nil && v.Block() == g.block && v.Producer() != nil {
				into.Insert(v.Producer().Clone(mapping), nil)
			}
		}
		into.Insert(op.Clone(mapping), nil)
	}
	for _, n := range order {
		add(g.nodes[n].op)
	}
	add(g.block.Last())
}

// apply gives the block itself this order. The graph is spent afterwards.
func (g *graph) apply(order sequence) {
	old, fresh := slices.Collect(g.block.Ops()), ir.NewBlock()
	g.rebuilt(fresh, ir.Mapping{}, order)
	for _, op := range slices.Backward(old) {
		op.Erase()
	}
	for op := range fresh.Ops() {
		g.block.Insert(op, nil)
	}
}
