package schedule

import (
	"cmp"
	"context"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Fitted reports what a memory budget changed.
type Fitted struct {
	Peak, PeakBefore int64
	// Flops is the arithmetic before, and ExtraFlops what recomputing adds to it.
	Flops, ExtraFlops int64
}

// Fitter lowers a block's peak step by step. Its steps do not depend on the budget, so a peak that it has
// reached once is a budget that it can meet.
type Fitter struct {
	*graph
	order sequence
	costs []cost.Cost
	first Fitted
}

// NewFitter starts from a block's own order. It leaves the block as it is.
func NewFitter(block *ir.Block) *Fitter {
	f := &Fitter{}
	f.graph, f.order = graphOf(block)
	for _, n := range f.nodes {
		f.costs = append(f.costs, cost.Of(n.op))
	}
	f.first = Fitted{PeakBefore: f.peak(f.order), Flops: f.work(f.order).Flops}
	return f
}

// Fit makes a block keep within a budget.
func Fit(ctx context.Context, block *ir.Block, budget int64) (Fitted, error) {
	f := NewFitter(block)
	given := f.order
	if !f.Lower(ctx, budget) {
		return f.Fitted(), cmp.Or(ctx.Err(), f.OutOfReach(budget, f.Fitted().Peak))
	}
	fitted := f.Fitted()
	if !slices.Equal(given, f.order) {
		f.apply(f.order)
	}
	return fitted, nil
}

// OutOfReach refuses a budget, at the op where the peak is.
func (f *Fitter) OutOfReach(budget, best int64) error {
	var where diag.Location
	if alive := f.alive(f.order); len(f.order) > 0 {
		where = f.nodes[f.order[min(slices.Index(alive, slices.Max(alive)), len(f.order)-1)]].op.Loc
	}
	wanted := humanize.IBytes(uint64(budget))
	found := humanize.IBytes(uint64(best))
	return diag.Limit.At(where,
		"a memory budget of %s is out of reach: the best peak found is %s, at this node", wanted, found).
		Fix("give --memory-budget %d or more, or make the inputs smaller", best)
}

// Fitted describes the order as it is now.
func (f *Fitter) Fitted() Fitted {
	now := f.first
	now.Peak, now.ExtraFlops = f.peak(f.order), f.work(f.order).Flops-now.Flops
	return now
}

// Block returns a copy of the block in the order as it is now. The block must read nothing from outside.
func (f *Fitter) Block() *ir.Block {
	block, mapping := ir.NewBlock(ir.Types(f.block.Args())...), ir.Mapping{}
	mapping.Bind(f.block.Args(), block.Args())
	f.rebuilt(block, mapping, f.order)
	return block
}

func (f *Fitter) work(order sequence) (total cost.Cost) {
	for _, n := range order {
		total = total.Plus(f.costs[n])
	}
	return total
}

const (
	// mostCandidates bounds the tensors that are weighed in one step, and deepest how far back one is recomputed.
	mostCandidates, deepest = 48, 6
	// mostGrowth bounds the ops that run, as a multiple of those in the block.
	mostGrowth = 4
)

// Lower goes on until the peak is within a budget, and reports whether it got there.
func (f *Fitter) Lower(ctx context.Context, budget int64) bool {
	if f.peak(f.order) > budget && len(f.order) == len(f.nodes) {
		f.order = f.bestOrder(f.order)
	}
	for f.peak(f.order) > budget {
		if ctx.Err() != nil || len(f.order) > mostGrowth*len(f.nodes) || !f.improve() {
			return false
		}
	}
	return true
}

// improve drops one tensor that waits through a crowded step, and computes it again for its next reader.
// It takes the one that clears the most bytes from all crowded steps for the work that it adds.
func (f *Fitter) improve() bool {
	alive := f.alive(f.order)
	peak, spans := slices.Max(alive), f.spans(f.order)
	crowding := func(alive []int64) (excess float64) {
		for _, bytes := range alive {
			if over := float64(bytes) - 0.75*float64(peak); over > 0 {
				excess += over * over
			}
		}
		return excess
	}
	step, before, work := slices.Index(alive, peak), crowding(alive), f.work(f.order)
	var best sequence
	most := 0.0
	for _, waiting := range f.waitingAt(step, spans) {
		for depth, length := 0, 0; depth <= deepest; depth++ {
			order := f.recomputed(waiting, step, depth, spans)
			after, added := f.alive(order), f.work(order)
			worth := (before - crowding(after)) / float64(1+max(added.Flops+added.Bytes-work.Flops-work.Bytes, 0))
			if slices.Max(after) <= peak && worth > most {
				best, most = order, worth
			}
			if len(order) == length {
				break
			}
			length = len(order)
		}
	}
	if best != nil {
		f.order = best
	}
	return best != nil
}

// repeatable reports whether a tensor's op can run again. One with an effect, or that reads state, cannot.
func (f *Fitter) repeatable(tensor int) bool {
	return f.makers[tensor] >= 0 && f.nodes[f.makers[tensor]].op.IsPure()
}

// waitingAt returns the largest tensors that are alive in a step which has no use for them.
func (f *Fitter) waitingAt(step int, spans []span) (waiting []span) {
	for _, s := range spans {
		liveAcross := s.first < step && step < s.last && f.bytes[s.tensor] > 0
		if liveAcross && f.repeatable(s.tensor) && !slices.Contains(f.nodes[f.order[step]].reads, s.tensor) {
			waiting = append(waiting, s)
		}
	}
	slices.SortStableFunc(waiting, func(a, b span) int { return cmp.Compare(f.bytes[b.tensor], f.bytes[a.tensor]) })
	return waiting[:min(len(waiting), mostCandidates)]
}

// recomputed returns the order in which a tensor is made again for its first reader after a step. So are
// the operands that are gone by then, this many levels back; any others are kept until then.
func (f *Fitter) recomputed(waiting span, step, depth int, spans []span) sequence {
	for step++; step < len(f.order) && !slices.Contains(f.nodes[f.order[step]].reads, waiting.tensor); {
		step++
	}
	there := map[int]bool{}
	for _, s := range spans {
		if s.first < step && step <= s.last {
			there[s.tensor] = true
		}
	}
	var chain sequence
	var add func(tensor, depth int)
	add = func(tensor, depth int) {
		n := f.nodes[f.makers[tensor]]
		for _, operand := range n.reads {
			if depth > 0 && !there[operand] && f.repeatable(operand) {
				add(operand, depth-1)
			}
		}
		for _, result := range n.writes {
			there[result] = true
		}
		chain = append(chain, f.makers[tensor])
	}
	add(waiting.tensor, depth)
	return f.pruned(slices.Concat(f.order[:step], chain, f.order[step:]))
}

// pruned drops the runs of pure ops whose results nothing reads any longer.
func (f *Fitter) pruned(order sequence) (kept sequence) {
	wanted := make([]bool, len(f.tensors))
	for _, tensor := range f.results {
		wanted[tensor] = true
	}
	for _, i := range slices.Backward(order) {
		n := f.nodes[i]
		if !slices.ContainsFunc(n.writes, func(tensor int) bool { return wanted[tensor] }) && n.op.IsPure() {
			continue
		}
		for _, tensor := range n.writes {
			wanted[tensor] = false
		}
		for _, tensor := range n.reads {
			wanted[tensor] = true
		}
		kept = append(kept, i)
	}
	slices.Reverse(kept)
	return kept
}
