package graphdef

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// In a TF1 graph a node runs when all its inputs are alive, and a Switch keeps one of its two outputs
// dead. So each node has a path: the conditions under which it runs. Nodes are added to the region that
// their path leads to, and regions are made as they are first needed.

// condition is that a predicate has a value, or that a loop is in its test (false) or its body (true).
type condition struct {
	pred  *ir.Value
	loop  *loop
	holds bool
}

// path lists conditions, outermost first. It is never changed in place.
type path []condition

func (p path) with(c condition) path {
	if slices.Contains(p, c) {
		return p
	}
	return append(slices.Clip(p), c)
}

func (p path) union(other path) path {
	if len(other) > len(p) {
		p, other = other, p
	}
	for _, c := range other {
		p = p.with(c)
	}
	return p
}

// innermostLoop returns the position of the last condition that is a loop's, or -1.
func (p path) innermostLoop() int {
	i := len(p) - 1
	for i >= 0 && p[i].loop == nil {
		i--
	}
	return i
}

// scope is a block that is being filled.
type scope struct {
	block  *ir.Block
	parent *scope
	owner  *conditional // Set for a branch.
	open   map[*ir.Value]*conditional
	opened []*conditional
}

func (b *body) newScope(parent *scope) *scope {
	s := &scope{block: ir.NewBlock(), parent: parent, open: map[*ir.Value]*conditional{}}
	b.scopes[s.block] = s
	return s
}

func (s *scope) add(state ir.State) *ir.Op {
	op := ir.NewOp(state)
	s.block.Insert(op, nil)
	return op
}

func (s *scope) encloses(other *scope) bool {
	for other != nil && other != s {
		other = other.parent
	}
	return other == s
}

func (s *scope) closeAll() {
	for _, c := range s.opened {
		c.close()
	}
	s.opened = nil
}

// conditional is an IfRegion. It stays out of its block, open to more nodes, until something outside
// waits for it. Later nodes on the same predicate go to a new one.
type conditional struct {
	op       *ir.Op
	pred     *ir.Value
	parent   *scope
	branches [2]*scope // Then and else.
	yields   [2][]*ir.Value
	exported map[*ir.Value]*ir.Value
}

func side(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

func (c *conditional) close() {
	if c.parent.open[c.pred] != c {
		return
	}
	delete(c.parent.open, c.pred)
	c.branches[0].closeAll()
	c.branches[1].closeAll()
	c.parent.block.Insert(c.op, nil)
}

func (c *conditional) yield(then, otherwise *ir.Value) *ir.Value {
	c.yields[0], c.yields[1] = append(c.yields[0], then), append(c.yields[1], otherwise)
	return c.op.AddResult(ir.Unranked(then.Elem()))
}

// export makes a branch's value a result. What the other branch gives for it is never read.
func (c *conditional) export(v *ir.Value, from *scope) *ir.Value {
	if c.exported[v] == nil {
		values, other := [2]*ir.Value{v, v}, side(from != c.branches[0])
		fake := ir.State{Def: tf.FakeParam, Results: []*ir.Type{ir.Unranked(v.Elem())}, Loc: c.op.Loc}
		values[other] = c.branches[other].add(fake).Out(0)
		c.exported[v] = c.yield(values[0], values[1])
	}
	return c.exported[v]
}

func (b *body) conditionalOn(pred *ir.Value, in *scope) *conditional {
	if c := in.open[pred]; c != nil {
		return c
	}
	c := &conditional{pred: pred, parent: in, exported: map[*ir.Value]*ir.Value{}}
	for i := range c.branches {
		c.branches[i] = b.newScope(in)
		c.branches[i].owner = c
	}
	c.op = ir.NewOp(ir.State{
		Def: tf.IfRegion, Operands: []*ir.Value{b.reach(pred, in)}, Loc: b.switches[pred],
		Regions: []*ir.Block{c.branches[0].block, c.branches[1].block},
	})
	in.open[pred], in.opened, b.conditionals = c, append(in.opened, c), append(b.conditionals, c)
	return c
}

func (b *body) scopeOf(p path) *scope {
	s, last := b.root, p.innermostLoop()
	if last >= 0 {
		s = p[last].loop.regions[side(!p[last].holds)]
	}
	for _, c := range p[last+1:] {
		s = b.conditionalOn(c.pred, s).branches[side(c.holds)]
	}
	return s
}

// reach returns a value as a scope sees it, passing it out of the branches that hide it.
func (b *body) reach(v *ir.Value, to *scope) *ir.Value {
	for from := b.scopes[v.Block()]; !from.encloses(to); from = from.parent {
		diag.Require(from.owner != nil, "one of its inputs leaves a loop without an Exit")
		from.owner.close()
		v = from.owner.export(v, from)
	}
	return v
}

// finishRegions ends every region, now that none can gain a result.
func (b *body) finishRegions() {
	for _, c := range slices.Backward(b.conditionals) {
		if len(c.op.Results()) == 0 && c.branches[0].block.First() == nil && c.branches[1].block.First() == nil {
			c.op.Erase()
			continue
		}
		for i, branch := range c.branches {
			branch.add(ir.State{Def: tf.Yield, Operands: c.yields[i], Loc: c.op.Loc})
		}
	}
	for _, l := range slices.Backward(b.loops) {
		l.copyTestIntoBody()
	}
}
