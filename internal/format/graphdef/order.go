package graphdef

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// prune marks the nodes that roots need, and records their inputs. A fed tensor needs nothing.
func (b *body) prune(roots []edge) {
	var pending []int
	visit := func(e edge) {
		if !b.isFed(e) && b.nodes[e.node] == nil {
			b.nodes[e.node] = &node{
				Node:   b.graph.nodes[e.node],
				kind:   b.graph.kind(e.node),
				inputs: b.graph.inputs(e.node),
			}
			if n := b.nodes[e.node]; b.withGradients {
				n.inputs = append(n.inputs, b.captureEdges(n.Node)...)
			}
			pending = append(pending, e.node)
		}
	}
	for _, root := range roots {
		visit(root)
	}
	for len(pending) > 0 {
		next := b.nodes[pending[len(pending)-1]]
		pending = pending[:len(pending)-1]
		for _, input := range next.inputs {
			visit(input)
		}
	}
}

// isFed reports whether an edge has its value from outside the graph. Waiting for a placeholder that is
// fed is no wait.
func (b *body) isFed(e edge) bool {
	if e.index == control && isPlaceholder(b.graph.nodes[e.node]) {
		e.index = 0
	}
	return b.fed[e] != nil || b.known[e] != nil
}

// link specifies which nodes wait for which. A loop's cycles are cut, and two extra nodes bracket it: all
// that it reads comes before the first, and all that reads it after the second.
func (b *body) link() {
	for _, n := range b.nodes {
		if n == nil {
			continue
		}
		for _, input := range n.inputs {
			if b.isFed(input) {
				continue
			}
			source := b.nodes[input.node]
			source.secondUsed = source.secondUsed || input.index == 1 || input.port == "value_index"
			if n.kind == "Merge" && source.kind == "NextIteration" {
				n.next = source
			} else {
				n.after = append(n.after, source)
			}
		}
	}
	loops := map[string]*loop{}
	for _, n := range b.nodes {
		if n != nil && n.kind == "Enter" {
			frame := string(tfproto.Find(n.Attr, "frame_name").GetS())
			if loops[frame] == nil {
				loops[frame] = newLoop(n, frame)
			}
			n.loop = loops[frame]
			n.loop.enters = append(n.loop.enters, n)
			n.loop.start.after, n.after = append(n.loop.start.after, n.after...), []*node{n.loop.start}
		}
	}
	for _, n := range b.nodes {
		if n != nil && n.next != nil {
			n.loop = b.source(n, "Enter").loop
			n.loop.end.after = append(n.loop.end.after, n, n.next)
		}
	}
	for _, n := range b.nodes {
		if n != nil && n.kind == "Exit" {
			n.loop = b.source(b.source(n, "Switch"), "Merge").loop
			b.require(n, n.loop != nil, "this Exit does not leave a loop")
			n.loop.end.after, n.after = append(n.loop.end.after, n.after...), []*node{n.loop.end}
		}
	}
}

// source returns the node of a given kind that feeds n, as TensorFlow's loops are always built.
func (b *body) source(n *node, kind string) *node {
	for _, source := range n.after {
		for steps := 0; source.kind == "Identity" && len(source.after) > 0 && steps < len(b.nodes); steps++ {
			source = source.after[0]
		}
		if source.kind == kind {
			return source
		}
	}
	diag.Throw(diag.At(diag.Node(n.Name), "this %s is part of a loop, but no %s feeds it", n.kind, kind).
		Fix("feed and fetch only tensors that are outside loops"))
	return nil
}

// sorted returns the needed nodes, each after those it waits for, and otherwise in the file's order.
func (b *body) sorted() []*node {
	var order, stack []*node
	for _, root := range b.nodes {
		if root != nil && !root.visited {
			root.visited, stack = true, append(stack, root)
		}
		for len(stack) > 0 {
			top := stack[len(stack)-1]
			if top.waited == len(top.after) {
				top.placed, order, stack = true, append(order, top), stack[:len(stack)-1]
				continue
			}
			first := top.after[top.waited]
			top.waited++
			if !first.visited {
				first.visited, stack = true, append(stack, first)
			} else {
				b.require(first, first.placed, "this node depends on itself")
			}
		}
	}
	return order
}
