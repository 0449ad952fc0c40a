package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Bounds on a fused nest, which keep kernels small and fusion linear.
const (
	maxOperands = 12
	maxExprs    = 256
	maxCopies   = 16 // How many nests one may be fused into.
	// minRun is the fewest adjacent results for which a reduction's vector code still pays.
	minRun = 16
)

// fuser merges nests. A step that was merged away leaves nil in its place.
type fuser struct {
	target           Target
	steps            []Step
	readers, writers map[*Buffer]map[int]bool // Of the arena's buffers.
	slots            []slot
	classes          map[*Nest]int
}

// slot is when a step runs: at the place of the last step that it absorbed, and in its old order
// among others that absorbed the same one.
type slot struct{ place, rank int }

func fuse(steps []Step, target Target) []Step {
	f := newFuser(steps, target)
	for place := len(steps) - 1; place >= 0; place-- {
		f.intoReaders(place)
	}
	f = newFuser(f.ordered(), target)
	for place := range len(f.steps) {
		f.intoWriters(place)
	}
	return f.ordered()
}

func newFuser(steps []Step, target Target) *fuser {
	f := &fuser{
		target:  target,
		steps:   make([]Step, len(steps)),
		classes: map[*Nest]int{},
		readers: map[*Buffer]map[int]bool{},
		writers: map[*Buffer]map[int]bool{},
	}
	for place, step := range steps {
		f.slots = append(f.slots, slot{place: place})
		f.set(place, step)
	}
	return f
}

func (f *fuser) set(place int, step Step) {
	if old := f.steps[place]; old != nil {
		f.index(old, func(places map[int]bool) { delete(places, place) })
	}
	if f.steps[place] = step; step != nil {
		f.index(step, func(places map[int]bool) { places[place] = true })
	}
}

func (f *fuser) index(step Step, change func(map[int]bool)) {
	update := func(index map[*Buffer]map[int]bool, buffers []*Buffer) {
		for _, buffer := range buffers {
			if buffer.Storage != Arena {
				continue
			}
			if index[buffer] == nil {
				index[buffer] = map[int]bool{}
			}
			change(index[buffer])
		}
	}
	reads, writes := step.buffers()
	update(f.readers, reads)
	update(f.writers, writes)
}

func (f *fuser) ordered() []Step {
	places := slices.DeleteFunc(dense.Iota(len(f.steps)), func(place int) bool { return f.steps[place] == nil })
	slices.SortFunc(places, f.earlier)
	return dense.Pick(f.steps, places)
}

func (f *fuser) earlier(a, b int) int {
	return cmp.Or(cmp.Compare(f.slots[a].place, f.slots[b].place), cmp.Compare(f.slots[a].rank, f.slots[b].rank))
}

// mayWait reports whether the step at one place may be put off until a later one.
func (f *fuser) mayWait(from, until int) bool {
	return !f.target.InOrder || !slices.ContainsFunc(f.steps[from+1:until], func(step Step) bool { return step != nil })
}

// elementwise returns the step at a place if it is a nest with no reduction.
func (f *fuser) elementwise(place int) (*Nest, bool) {
	n, ok := f.steps[place].(*Nest)
	return n, ok && n.isElementwise()
}

// classOf remembers each nest's class. Fusion changes only copies.
func (f *fuser) classOf(n *Nest) int {
	class, known := f.classes[n]
	if !known {
		class = f.target.Class(n)
		f.classes[n] = class
	}
	return class
}

// partners returns copies of the nests at some places, if the steps there can all be merged with n.
func (f *fuser) partners(n *Nest, places map[int]bool) (map[int]*Nest, bool) {
	if len(places) > maxCopies {
		return nil, false
	}
	nests := map[int]*Nest{}
	for place := range places {
		other, ok := f.steps[place].(*Nest)
		if !ok || !n.isCopy() && !other.isCopy() && f.classOf(other) != f.classOf(n) {
			return nil, false
		}
		nests[place] = other.clone()
	}
	return nests, true
}

func (n *Nest) isElementwise() bool { return n.Term == nil }

func (n *Nest) isCopy() bool { return n.isElementwise() && n.Store.Value.Kind == Load }

func (n *Nest) withinBounds() bool {
	return len(n.Operands) <= maxOperands && len(n.Exprs()) <= maxExprs
}

// intoReaders has an elementwise nest computed where its results are read, if that repeats no work.
func (f *fuser) intoReaders(place int) {
	producer, ok := f.elementwise(place)
	if !ok {
		return
	}
	out := producer.Store.View
	if out.Buffer.Storage != Arena || len(f.writers[out.Buffer]) != 1 || !out.covers(producer.Dims) {
		return
	}
	readers, ok := f.partners(producer, f.readers[out.Buffer])
	for reader := range readers {
		ok = ok && (producer.isCopy() || producer.isFree() || f.mayWait(place, reader))
	}
	if !ok {
		return
	}
	reads := 0
	for _, reader := range readers {
		reads += reader.elementsRead(out.Buffer)
		if reads > out.Buffer.Count && !producer.isFree() || !reader.inline(producer) {
			return
		}
	}
	f.set(place, nil)
	for place, reader := range readers {
		f.set(place, reader)
	}
}

// isFree reports whether the nest only counts, which costs no more than reading its results would.
func (n *Nest) isFree() bool {
	return len(n.Exprs()) <= 2 && !slices.ContainsFunc(n.Operands, func(v View) bool { return v.Buffer != counting })
}

// elementsRead counts how often the nest reads an element of a buffer.
func (n *Nest) elementsRead(buffer *Buffer) (reads int) {
	count := func(dims []int, roots ...*Expr) {
		seen := map[int]bool{}
		for _, e := range Order(roots...) {
			if e.Kind == Load && n.Operands[e.Operand].Buffer == buffer && !seen[e.Operand] {
				seen[e.Operand] = true
				reads += dense.Count(dims)
			}
		}
	}
	count(n.Dims, n.Term)
	count(n.Dims[:n.Outer], n.Store.Value)
	return reads
}

// inline replaces n's loads of the producer's results by the producer's expression.
func (n *Nest) inline(producer *Nest) bool {
	out := producer.Store
	if a, b, ok := n.Product(); ok && (n.Operands[a].Buffer == out.Buffer || n.Operands[b].Buffer == out.Buffer) {
		return false // The devices' fastest code is for products of plain loads.
	}
	run := n.run()
	for operand, view := range n.Operands {
		if view.Buffer == out.Buffer {
			n.align(operand, producer.Dims)
		}
	}
	ok := true
	n.rebuild(func(v View) *Expr {
		if v.Buffer != out.Buffer {
			return n.load(v)
		}
		m, found := indexMapOf(v, n.Dims, producer.Dims)
		if !found {
			ok = false
			return n.load(v)
		}
		return substituting(func(e *Expr) *Expr { return n.load(m.carry(producer.Operands[e.Operand])) }).of(out.Value)
	})
	n.simplify(n.Store.View)
	n.loc = n.loc.With(producer.loc)
	return ok && n.withinBounds() && (n.isElementwise() || n.run() >= min(run, minRun))
}

// run returns how many adjacent results the last outer loop stores.
func (n *Nest) run() int {
	if n.Outer == 0 || n.Store.Strides[n.Outer-1] != 1 {
		return 1
	}
	return n.Dims[n.Outer-1]
}

// intoWriters has an elementwise nest finish the results of the nests that write one of its operands.
// It tries the operand that is ready last first, since the writers have to wait for the others.
func (f *fuser) intoWriters(place int) {
	consumer, ok := f.elementwise(place)
	if !ok {
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(consumer.Operands), func(v View) bool {
		return v.Buffer.Storage != Arena || len(f.readers[v.Buffer]) != 1 || len(f.writers[v.Buffer]) == 0 ||
			!v.covers(consumer.Dims) || consumer.elementsRead(v.Buffer) != v.Buffer.Count
	})
	lastWriter := func(v View) int { return slices.MaxFunc(slices.Collect(maps.Keys(f.writers[v.Buffer])), f.earlier) }
	slices.SortFunc(candidates, func(a, b View) int { return f.earlier(lastWriter(b), lastWriter(a)) })
	for _, operand := range candidates {
		writers, ok := f.partners(consumer, f.writers[operand.Buffer])
		epilogue := consumer.clone()
		epilogue.simplify(operand)
		for from, writer := range writers {
			ok = ok && f.mayWait(from, place) && writer.finishWith(epilogue)
		}
		if !ok {
			continue
		}
		f.set(place, nil)
		for rank, writer := range slices.SortedFunc(maps.Keys(writers), f.earlier) {
			f.set(writer, writers[writer])
			f.slots[writer] = slot{place, rank}
		}
		return
	}
}

// finishWith has n apply an epilogue, whose loops follow the buffer that n stores to, to its results.
func (n *Nest) finishWith(epilogue *Nest) bool {
	run := n.run()
	n.align(len(n.Operands), epilogue.Dims)
	before := n.Store
	m, ok := indexMapOf(before.View, n.Dims, epilogue.Dims)
	if !ok {
		return false
	}
	value := substituting(func(e *Expr) *Expr {
		if v := epilogue.Operands[e.Operand]; v.Buffer != before.Buffer {
			return n.load(m.carry(v))
		}
		return before.Value
	}).of(epilogue.Store.Value)
	n.Store = Store{View: m.carry(epilogue.Store.View), Value: value}
	n.loc = n.loc.With(epilogue.loc)
	n.rebuild(n.load)
	stillRuns := n.run() >= min(run, minRun)
	n.simplify(n.Store.View)
	return n.withinBounds() && (n.isElementwise() || stillRuns)
}
