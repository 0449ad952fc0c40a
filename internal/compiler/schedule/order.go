package schedule

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Order leaves a function as it is unless another order has a lower peak.
var Order = &ir.Pass{
	Name: "order-for-memory", Optional: true,
	Doc: "Orders a function's ops so that fewer bytes of activations are alive at once.",
	Run: func(env *ir.Env, m ir.Module) error {
		for fn := range m.Funcs() {
			if fn.Body().Last() == nil || !env.Allowed() {
				continue
			}
			g, order := graphOf(fn.Body())
			if best := g.bestOrder(order); !slices.Equal(best, order) {
				g.apply(best)
				if err := env.Rewrote("reorder", fn.Loc); err != nil {
					return err
				}
			}
		}
		return nil
	},
}

func (g *graph) bestOrder(given sequence) sequence {
	best, needs := given, g.dependencies()
	for _, order := range []sequence{g.onDemand(needs), g.greedyOrder(needs)} {
		if g.peak(order) < g.peak(best) {
			best = order
		}
	}
	return best
}

// dependencies returns the nodes that must run before each: those that it reads, and the last with an effect.
func (g *graph) dependencies() [][]int {
	needs, effect := make([][]int, len(g.nodes)), -1
	for i, n := range g.nodes {
		for _, tensor := range n.reads {
			needs[i] = append(needs[i], g.makers[tensor])
		}
		if !n.op.IsPure() {
			needs[i], effect = append(needs[i], effect), i
		}
		slices.Sort(needs[i])
		needs[i] = slices.DeleteFunc(slices.Compact(needs[i]), func(maker int) bool { return maker < 0 })
	}
	return needs
}

// onDemand runs each node just before its first reader, and of a node's operands the one with the longest
// history first, so that the others need not wait through it.
func (g *graph) onDemand(needs [][]int) (order sequence) {
	depths, needed := make([]int, len(needs)), make([]bool, len(needs))
	for i := range needs {
		for _, before := range needs[i] {
			depths[i], needed[before] = max(depths[i], depths[before]+1), true
		}
	}
	var stack []int
	for i := range slices.Backward(needs) {
		if !needed[i] {
			stack = append(stack, i)
		}
	}
	opened, done := make([]bool, len(needs)), make([]bool, len(needs))
	for len(stack) > 0 {
		top := stack[len(stack)-1]
		if !opened[top] {
			opened[top] = true
			byDepth := func(a, b int) int { return cmp.Or(depths[a]-depths[b], b-a) }
			stack = append(stack, slices.SortedFunc(slices.Values(needs[top]), byDepth)...)
			continue
		}
		if stack = stack[:len(stack)-1]; !done[top] {
			done[top], order = true, append(order, top)
		}
	}
	return order
}

// window bounds the ready nodes among which greedyOrder chooses, so that a wide graph takes linear time.
const window = 64

// greedyOrder always runs the ready node that leaves the fewest bytes alive.
func (g *graph) greedyOrder(needs [][]int) (order sequence) {
	readers, waiting, followers := make([]int, len(g.tensors)), make([]int, len(needs)), make([][]int, len(needs))
	var ready []int
	for _, tensor := range g.results {
		readers[tensor]++
	}
	for i, n := range slices.Backward(g.nodes) {
		for _, tensor := range n.reads {
			readers[tensor]++
		}
		for _, before := range needs[i] {
			followers[before] = append(followers[before], i)
		}
		if waiting[i] = len(needs[i]); waiting[i] == 0 {
			ready = append(ready, i)
		}
	}
	growth := func(i int) (bytes int64) {
		for _, tensor := range g.nodes[i].writes {
			bytes += g.bytes[tensor]
		}
		for _, tensor := range g.nodes[i].reads {
			if readers[tensor] == 1 {
				bytes -= g.bytes[tensor]
			}
		}
		return bytes
	}
	for len(ready) > 0 {
		best := len(ready) - 1
		for i := best - 1; i >= max(len(ready)-window, 0); i-- {
			if growth(ready[i]) < growth(ready[best]) {
				best = i
			}
		}
		next := ready[best]
		order, ready = append(order, next), slices.Delete(ready, best, best+1)
		for _, tensor := range g.nodes[next].reads {
			readers[tensor]--
		}
		for _, follower := range followers[next] {
			if waiting[follower]--; waiting[follower] == 0 {
				ready = append(ready, follower)
			}
		}
	}
	return order
}
