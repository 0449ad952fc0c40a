package graphdef

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The kinds of the two nodes that bracket a loop. No op's name has a space.
const (
	loopStart = "loop start"
	loopEnd   = "loop end"
)

// loop is a TF1 frame on its way to being a WhileRegion.
type loop struct {
	start, end *node
	enters     []*node
	carried    []*node // Its Merges.
	op         *ir.Op
	regions    [2]*scope // The test, and the body, which sees the test's values until the loop is finished.
	cond       *ir.Value
}

func newLoop(enter *node, frame string) *loop {
	l := &loop{}
	named := &tfproto.Node{Name: strings.TrimSuffix(frame, "/while_context")}
	if frame == "" {
		named = enter.Node
	}
	l.start = &node{Node: named, kind: loopStart, loop: l}
	l.end = &node{Node: named, kind: loopEnd, loop: l, after: []*node{l.start}}
	return l
}

func (l *loop) inTest() path { return l.start.path.with(condition{loop: l}) }

func (b *body) startLoop(l *loop) {
	var alive path
	for _, enter := range l.enters {
		data, its := b.gather(enter.inputs)
		b.require(enter, len(data) == 1, "an Enter needs one input")
		enter.outputs, alive = data, alive.union(its)
	}
	b.place(l.start, alive)
	outer := l.start.scope
	l.regions[0] = b.newScope(outer)
	l.regions[1] = b.newScope(l.regions[0])
	for _, enter := range l.enters {
		entered := &enter.outputs[0]
		if enter.Op == "RefEnter" && tfproto.Find(enter.Attr, "is_constant").GetB() {
			entered.Value = b.reach(entered.Value, outer)
		} else {
			*entered = value{Value: b.read(*entered, outer, diag.Node(enter.Name))}
		}
		entered.path, enter.path = l.inTest(), l.inTest()
	}
	l.op = outer.add(ir.State{
		Def:     tf.WhileRegion,
		Regions: []*ir.Block{l.regions[0].block, l.regions[1].block},
		Loc:     diag.Node(l.start.Name),
	})
	b.loops = append(b.loops, l)
}

// emitCarried makes a Merge of an Enter and a NextIteration a value that the loop carries.
func (b *body) emitCarried(n *node) {
	l := n.loop
	typ := ir.Unranked(b.source(n, "Enter").outputs[0].Elem())
	l.carried = append(l.carried, n)
	l.op.AddResult(typ)
	l.regions[1].block.AddArg(typ)
	n.path, n.offsets = l.inTest(), mergePorts
	n.outputs = []value{{Value: l.regions[0].block.AddArg(typ), path: n.path}}
}

func (b *body) emitLoopCond(n *node) {
	data, alive := b.gather(n.inputs)
	inTest := len(alive) > 0 && alive[len(alive)-1].loop != nil && !alive[len(alive)-1].holds
	b.require(n, len(data) == 1 && inTest, "this LoopCond is not in the test of a loop")
	b.place(n, alive)
	l := alive[len(alive)-1].loop
	l.cond = b.read(data[0], n.scope, diag.Node(n.Name))
	n.outputs = []value{{Value: l.cond, path: alive, loopCond: true}}
}

func (b *body) endLoop(l *loop) {
	diag.Require(l.cond != nil, "this loop has no LoopCond")
	test, loopBody := l.regions[0], l.regions[1]
	first, next := make([]*ir.Value, len(l.carried)), make([]*ir.Value, len(l.carried))
	for i, merge := range l.carried {
		given := merge.next.outputs[0]
		b.require(merge.next, given.path.innermostLoop() == len(given.path)-1, "this NextIteration is inside a branch")
		first[i], next[i] = b.source(merge, "Enter").outputs[0].Value, b.reach(given.Value, loopBody)
	}
	l.op.SetOperands(first)
	test.closeAll()
	loopBody.closeAll()
	test.add(ir.State{Def: tf.Yield, Operands: []*ir.Value{l.cond}, Loc: l.op.Loc})
	loopBody.add(ir.State{Def: tf.Yield, Operands: next, Loc: l.op.Loc})
}

func (b *body) emitExit(n *node) {
	data, _ := b.gather(n.inputs)
	l := n.loop
	isCarried := len(data) == 1 && data[0].Producer() == nil && data[0].Block() == l.regions[0].block
	b.require(n, isCarried, "this Exit does not give a value that its loop carries")
	n.path, n.scope = l.start.path, l.start.scope
	n.outputs = []value{{Value: l.op.Out(data[0].Index()), path: n.path}}
}

// copyTestIntoBody gives the body its own arguments, and its own copy of what it reads of the test.
func (l *loop) copyTestIntoBody() {
	test, loopBody := l.regions[0].block, l.regions[1].block
	needed := map[*ir.Op]bool{}
	need := func(values []*ir.Value) {
		for _, v := range values {
			needed[v.Producer()] = true
		}
	}
	need(loopBody.Captures())
	for op := test.Last(); op != nil; op = op.Prev() {
		if needed[op] {
			need(op.Reads())
		}
	}
	mapping, first := ir.Mapping{}, loopBody.First()
	mapping.Bind(test.Args(), loopBody.Args())
	for op := range test.Ops() {
		if !needed[op] {
			continue
		}
		if !op.IsPure() && !op.Is(tf.ReadVariableOp) && op.Def.Registered() {
			name := op.Def.ShortName()
			diag.Throw(diag.Unsupported.At(op.Loc, "both the test and the body of a loop use this %s, "+
				"which has state", name).
				Fix("make its result a loop variable"))
		}
		loopBody.Insert(op.Clone(mapping), first)
	}
	for op := range loopBody.Walk() {
		for i, operand := range op.Operands() {
			if mapped := mapping.Of(operand); mapped != operand {
				op.SetIn(i, mapped)
			}
		}
	}
}
