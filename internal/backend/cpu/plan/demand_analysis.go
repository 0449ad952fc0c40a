package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/ir"
)

// demandAnalysis builds a Demand. It meets all the readers of a buffer before any of its writers.
type demandAnalysis struct {
	*Demand
	fills   fills
	readers map[*Buffer][]reader
	counts  int // How many loops have been traced.
}

// reader is one view of a buffer. Without loops, it may read any element.
type reader struct {
	*tracedLoops
	view  View
	masks []bound
}

// analyzeDemand marks the loops of finished steps whose trip counts vary, and splits loops where that lets them.
func analyzeDemand(steps []Step, results []*ir.Value, padding backend.Padding) *Demand {
	a := &demandAnalysis{
		Demand:  &Demand{masks: map[int]int{}, byStep: map[Step]*tracedLoops{}, periods: map[*Buffer][]period{}},
		readers: map[*Buffer][]reader{},
	}
	for _, place := range padding.Masks {
		a.masks[place] = a.newExtent()
	}
	a.fills = findFills(steps, a.isMask)
	a.addCaller(steps, results, padding.Axes)
	for _, step := range slices.Backward(steps) {
		switch step := step.(type) {
		case *Nest:
			a.addNest(step)
		case *Attention:
			a.addAttention(step)
		case *Move:
			a.addMove(step)
		default:
			reads, _ := step.buffers()
			a.readWhole(reads...)
		}
	}
	return a.Demand
}

func (a *demandAnalysis) newExtent() int {
	a.extents++
	return a.extents - 1
}

func (a *demandAnalysis) isMask(b *Buffer) bool {
	_, listed := a.masks[b.Place]
	return listed && b.Storage == Input
}

func (a *demandAnalysis) readWhole(buffers ...*Buffer) {
	for _, buffer := range buffers {
		a.readers[buffer] = append(a.readers[buffer], reader{})
	}
}

func (a *demandAnalysis) read(loops *tracedLoops, view View, masks []bound) {
	a.readers[view.Buffer] = append(a.readers[view.Buffer], reader{tracedLoops: loops, view: view, masks: masks})
}

// addCaller has the caller read each result with a loop for each axis.
func (a *demandAnalysis) addCaller(steps []Step, results []*ir.Value, paddedAxes [][]int) {
	outputs := map[int]*Buffer{}
	for _, step := range steps {
		_, writes := step.buffers()
		for _, buffer := range writes {
			if buffer.Storage == Output {
				outputs[buffer.Place] = buffer
			}
		}
	}
	for place, result := range results {
		loops := &tracedLoops{dims: result.Shape()}
		for _, axis := range paddedAxes[place] {
			loops.bounds = append(loops.bounds, bound{loop: axis})
		}
		a.results = append(a.results, loops)
		if buffer := outputs[place]; buffer != nil {
			a.read(loops, wholeOf(buffer, loops.dims).View, nil)
		}
	}
}

func (a *demandAnalysis) trace(step Step, dims []int, written View) *tracedLoops {
	loops := &tracedLoops{dims: dims, at: a.counts}
	for _, p := range a.periodsOf(written.Buffer) {
		offset, strides, ok := withinPeriod(written, dims, p.length)
		if stride := slices.Max(strides); ok && stride > 0 {
			slowest := bound{loop: slices.Index(strides, stride), extent: p.extent, offset: offset, stride: stride}
			loops.bounds = append(loops.bounds, slowest)
		}
	}
	a.counts += len(dims)
	a.loops = append(a.loops, loops)
	a.byStep[step] = loops
	return loops
}

func (a *demandAnalysis) addNest(n *Nest) {
	for _, p := range a.periodsOf(n.Store.Buffer) {
		n.splitAtPeriod(p.length)
	}
	loops := a.trace(n, n.Dims, n.Store.View)
	if mask := a.fills.maskOfTerms(n); mask != nil {
		loops.terms = &bound{loop: n.Outer, extent: a.masks[mask.Place], stride: 1}
	}
	for d := range n.Dims {
		if loops.varies(d) {
			n.Variable = append(n.Variable, d)
		}
	}
	for operand, guards := range n.guards(a.isMask) {
		var masks []bound
		for _, guard := range guards {
			masks = append(masks, a.maskBounds(n.Operands[guard])...)
		}
		a.read(loops, n.Operands[operand], masks)
	}
}

func (a *demandAnalysis) addMove(m *Move) {
	if m.ShiftsTo {
		reads, _ := m.buffers()
		a.readWhole(reads...)
		return
	}
	loops := a.trace(m, slices.Concat(m.Positions, m.Box), m.To)
	a.readWhole(m.From.Buffer)
	for _, start := range m.Starts {
		a.read(loops, start.Index.withStrides(start.Index.Strides, zeros(len(m.Box))), nil)
	}
}

// maskBounds returns where the loops of a view of a mask pass its last true element.
func (a *demandAnalysis) maskBounds(mask View) (bounds []bound) {
	if slices.Min(mask.Strides) < 0 {
		return nil
	}
	for d, stride := range mask.Strides {
		if stride > 0 {
			extent := a.masks[mask.Buffer.Place]
			bounds = append(bounds, bound{loop: d, extent: extent, offset: mask.Offset, stride: stride})
		}
	}
	return bounds
}

func (l *tracedLoops) varies(loop int) bool {
	return hasBound(l.bounds, loop) || l.terms != nil && l.terms.loop == loop
}

func hasBound(list []bound, loop int) bool {
	return slices.ContainsFunc(list, func(b bound) bool { return b.loop == loop })
}

// periodsOf returns the periods of which every reader of a buffer may leave half or more unread.
func (a *demandAnalysis) periodsOf(buffer *Buffer) []period {
	if periods, known := a.periods[buffer]; known {
		return periods
	}
	readers := a.readers[buffer]
	lengths := []int{buffer.Count}
	for _, r := range readers {
		lengths = append(lengths, r.view.Strides...)
	}
	slices.Sort(lengths)
	var periods []period
	for _, length := range slices.Compact(lengths) {
		readsMost := func(r reader) bool { return 2*r.leastReach(length) > length }
		if length <= 1 || slices.ContainsFunc(readers, readsMost) {
			continue
		}
		p := period{length: length, extent: a.newExtent()}
		for _, r := range readers {
			offset, strides, _ := withinPeriod(r.view, r.dims, length)
			r.reads = append(r.reads, read{extent: p.extent, offset: offset, strides: strides, masks: r.masks})
		}
		periods = append(periods, p)
	}
	a.periods[buffer] = periods
	return periods
}

// leastReach returns how far a reader reaches into each period if every loop that varies has one iteration.
func (r reader) leastReach(length int) int {
	if r.tracedLoops == nil {
		return length
	}
	last, strides, ok := withinPeriod(r.view, r.dims, length)
	if !ok {
		return length
	}
	for d, stride := range strides {
		if !r.varies(d) && !hasBound(r.masks, d) {
			last += (r.dims[d] - 1) * stride
		}
	}
	return last + 1
}

// withinPeriod returns a view's offset and strides modulo a period. It reports false if the view goes backwards, or
// runs from one period into the next.
func withinPeriod(v View, dims []int, length int) (offset int, strides []int, ok bool) {
	within := View{Offset: v.Offset % length, Strides: zeros(len(dims))}
	for d, stride := range v.Strides {
		if stride%length != 0 && dims[d] > 1 {
			within.Strides[d] = stride
		}
	}
	low, high := within.Extent(dims)
	return within.Offset, within.Strides, low == within.Offset && high < length
}

// splitAtPeriod splits the outer loop whose stores run through several periods, if there is one.
func (n *Nest) splitAtPeriod(length int) {
	for d, stride := range n.Store.Strides[:n.Outer] {
		if stride <= 0 || length%stride != 0 {
			continue
		}
		if inside := length / stride; inside > 1 && inside < n.Dims[d] && n.Dims[d]%inside == 0 {
			n.split(d, inside)
			return
		}
	}
}

// guards returns, for each operand, the masks among the operands without which its value is not used.
func (n *Nest) guards(isMask func(*Buffer) bool) [][]int {
	exprs := Order(n.Term, n.Store.Value)
	under := map[*Expr][]int{}
	use := func(e *Expr, guards []int) {
		if others, seen := under[e]; seen {
			guards = common(guards, others)
		}
		under[e] = guards
	}
	use(n.Store.Value, nil)
	byOperand, loaded := make([][]int, len(n.Operands)), make([]bool, len(n.Operands))
	for _, e := range slices.Backward(exprs) {
		for i, arg := range e.Args {
			if mask, ok := n.maskOfSelect(e, isMask); ok && i == 1 {
				use(arg, append(slices.Clone(under[e]), mask))
			} else {
				use(arg, under[e])
			}
		}
		if e.Kind == Reduced {
			use(n.Term, under[e])
		}
		if e.Kind != Load {
			continue
		}
		if loaded[e.Operand] {
			under[e] = common(under[e], byOperand[e.Operand])
		}
		byOperand[e.Operand], loaded[e.Operand] = under[e], true
	}
	return byOperand
}

func common(a, b []int) []int {
	return slices.DeleteFunc(slices.Clone(a), func(item int) bool { return !slices.Contains(b, item) })
}
