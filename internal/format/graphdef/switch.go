package graphdef

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// emitControlFlow handles the nodes of TF1's loops and branches, and reports whether n is one.
func (b *body) emitControlFlow(n *node) bool {
	switch {
	case n.kind == loopStart:
		b.startLoop(n.loop)
	case n.kind == loopEnd:
		b.endLoop(n.loop)
	case n.kind == "Enter": // The loop's start gave it its value.
	case n.kind == "Exit":
		b.emitExit(n)
	case n.kind == "LoopCond":
		b.emitLoopCond(n)
	case n.kind == "Switch":
		b.emitSwitch(n)
	case n.kind == "Merge" && n.loop != nil:
		b.emitCarried(n)
	case n.kind == "Merge":
		b.emitMerge(n)
	case n.kind == "ControlTrigger": // It runs whether its inputs are alive or dead.
		_, alive := b.gather(n.inputs)
		b.place(n, alive[:alive.innermostLoop()+1])
	default:
		return false
	}
	return true
}

var (
	switchPorts = map[string]int{"output_false": 0, "output_true": 1}
	mergePorts  = map[string]int{"output": 0, "value_index": 1}
)

// emitSwitch adds no op: both outputs are the input, each under one more condition.
func (b *body) emitSwitch(n *node) {
	data, alive := b.gather(n.inputs)
	b.require(n, len(data) == 2, "a Switch needs two inputs")
	b.place(n, alive)
	passed := data[0]
	if n.Op != "RefSwitch" {
		passed = value{Value: b.readFor(n, passed)}
	}
	n.outputs, n.offsets = []value{passed, passed}, switchPorts
	if data[1].loopCond {
		n.outputs[0].path = alive
		n.outputs[1].path = alive.with(condition{loop: alive[alive.innermostLoop()].loop, holds: true})
		return
	}
	pred := b.readFor(n, data[1])
	if _, seen := b.switches[pred]; !seen {
		b.switches[pred] = diag.Node(n.Name)
	}
	n.outputs[0].path = alive.with(condition{pred: pred})
	n.outputs[1].path = alive.with(condition{pred: pred, holds: true})
}

// alternative is one input of a Merge.
type alternative struct {
	value
	position int32
}

func (b *body) emitMerge(n *node) {
	data, _ := b.gather(n.inputs)
	b.require(n, len(data) > 0, "a Merge needs an input")
	shared, alternatives := data[0].path, make([]alternative, len(data))
	for i, v := range data {
		alternatives[i] = alternative{v, int32(i)}
		for len(shared) > len(v.path) || !slices.Equal(shared, v.path[:len(shared)]) {
			shared = shared[:len(shared)-1]
		}
	}
	// Its inputs' branches must stay open for the Merges that follow it.
	n.after = slices.DeleteFunc(n.after, func(source *node) bool {
		return !slices.Contains(n.inputs, edge{node: b.graph.byName[source.Name], index: control})
	})
	b.place(n, shared)
	merged, owner := b.merge(n, alternatives, shared)
	n.merged, n.offsets = owner, mergePorts
	for _, v := range merged {
		n.outputs = append(n.outputs, value{Value: v, path: shared})
	}
}

// merge returns whichever alternative is alive, given that at holds, and its position if that is read.
func (b *body) merge(n *node, alternatives []alternative, at path) ([]*ir.Value, *conditional) {
	in, where := b.scopeOf(at), diag.Node(n.Name)
	if i := slices.IndexFunc(alternatives, func(a alternative) bool { return len(a.path) == len(at) }); i >= 0 {
		values := []*ir.Value{b.read(alternatives[i].value, in, where)}
		if n.secondUsed {
			values = append(values, b.constant(ir.ConstantOf(tensor.Scalar(alternatives[i].position)), where))
		}
		return values, nil
	}
	pred := alternatives[0].path[len(at)].pred
	var sides [2][]alternative
	for _, a := range alternatives {
		if c := a.path[len(at)]; c.pred == pred && pred != nil {
			sides[side(c.holds)] = append(sides[side(c.holds)], a)
		}
	}
	if len(sides[0]) == 0 || len(sides[1]) == 0 || len(sides[0])+len(sides[1]) != len(alternatives) {
		diag.Throw(diag.Unsupported.Errorf("the inputs of this Merge are not the two sides of one condition").
			Fix("build the branch with tf.cond"))
	}
	var yields [2][]*ir.Value
	for i, holds := range []bool{true, false} {
		var inner *conditional
		if yields[i], inner = b.merge(n, sides[i], at.with(condition{pred: pred, holds: holds})); inner != nil {
			inner.close()
		}
	}
	c := b.conditionalOn(pred, in)
	results := make([]*ir.Value, len(yields[0]))
	for i := range results {
		results[i] = c.yield(yields[0][i], yields[1][i])
	}
	return results, c
}
