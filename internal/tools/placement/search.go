package placement

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// problem is a block's ops, each with its options. A tensor goes to a device once, however many ops read it
// there, and goes from one device to another by way of the host.
type problem struct {
	targets []*Target
	block   *ir.Block
	ops     []*ir.Op
	options [][]option
}

// holders is the set of devices that have a tensor.
type holders = byte

const onHost holders = 1

// fetch returns the time that it takes a device to get a tensor, and who has it then.
func (p *problem) fetch(v *ir.Value, have holders, device int) (float64, holders) {
	if have>>device&1 == 1 {
		return 0, have
	}
	time := p.targets[device].transferTime(v)
	if have&onHost == 0 {
		time += p.targets[bits.TrailingZeros8(have)].transferTime(v)
	}
	return time, have | onHost | 1<<device
}

func activationsOf(op *ir.Op) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(op.Reads()), isWeights)
}

// time returns how long a run takes with these choices.
func (p *problem) time(choices []option) (total float64) {
	held := map[*ir.Value]holders{}
	read := func(op *ir.Op, device int) {
		for _, v := range activationsOf(op) {
			var time float64
			time, held[v] = p.fetch(v, cmp.Or(held[v], onHost), device)
			total += time
		}
	}
	for i, op := range p.ops {
		read(op, choices[i].target)
		for _, v := range op.Results() {
			held[v] = 1 << choices[i].target
		}
		total += choices[i].time
	}
	read(p.block.Last(), 0)
	return total
}

// partial is the cheapest way to place the ops so far that leaves the live tensors with these holders.
type partial struct {
	held   []holders
	time   float64
	choice option
	before *partial
}

// beam bounds the partial plans that are kept. The search is exact while there are no more.
const beam = 512

// cheapest is dynamic programming along the ops. All that the later ones depend on is where the live tensors are.
func (p *problem) cheapest() []option {
	steps, lastRead := append(slices.Clip(p.ops), p.block.Last()), map[*ir.Value]int{}
	for i, op := range steps {
		for _, v := range activationsOf(op) {
			lastRead[v] = i
		}
	}
	live := p.block.Args()
	plans := []*partial{{held: slices.Repeat([]holders{onHost}, len(live))}}
	for i, op := range steps {
		options, read := []option{{}}, activationsOf(op)
		if i < len(p.ops) {
			options = p.options[i]
		}
		all, places := slices.Concat(live, op.Results()), make([]int, len(read))
		for j, v := range read {
			places[j] = slices.Index(live, v)
		}
		var next []*partial
		best := map[string]*partial{}
		for _, before := range plans {
			for _, choice := range options {
				plan := &partial{nil, before.time + choice.time, choice, before}
				results := slices.Repeat([]holders{1 << choice.target}, len(op.Results()))
				held := slices.Concat(before.held, results)
				for j, place := range places {
					var time float64
					time, held[place] = p.fetch(read[j], held[place], choice.target)
					plan.time += time
				}
				for j, v := range all {
					if lastRead[v] > i {
						plan.held = append(plan.held, held[j])
					}
				}
				if rival := best[string(plan.held)]; rival == nil {
					best[string(plan.held)], next = plan, append(next, plan)
				} else if plan.time < rival.time {
					*rival = *plan
				}
			}
		}
		slices.SortStableFunc(next, func(a, b *partial) int { return cmp.Compare(a.time, b.time) })
		plans = next[:min(len(next), beam)]
		live = slices.DeleteFunc(all, func(v *ir.Value) bool { return lastRead[v] <= i })
	}
	choices := make([]option, len(p.ops))
	for i, plan := len(p.ops)-1, plans[0].before; i >= 0; i, plan = i-1, plan.before {
		choices[i] = plan.choice
	}
	return choices
}

// opByOp gives each op to the first target, after the host, that takes it as it is.
func (p *problem) opByOp() (choices []option) {
	for _, options := range p.options {
		taken := slices.IndexFunc(options, func(o option) bool { return o.target > 0 && o.form == nil })
		choices = append(choices, options[max(taken, 0)])
	}
	return choices
}

// grouped orders the ops so that a device goes on for as long as it has any that can run.
func (p *problem) grouped(choices []option) (order []int) {
	numbers, waiting, followers := map[*ir.Op]int{}, make([]int, len(p.ops)), make([][]int, len(p.ops))
	ready := make([][]int, len(p.targets)) // Each in the block's order.
	var effect *ir.Op
	for i, op := range p.ops {
		var needs []*ir.Op
		for _, v := range activationsOf(op) {
			needs = append(needs, v.Producer())
		}
		if !op.IsPure() {
			needs, effect = append(needs, effect), op
		}
		for _, before := range slices.DeleteFunc(needs, func(op *ir.Op) bool { return op == nil }) {
			waiting[i], followers[numbers[before]] = waiting[i]+1, append(followers[numbers[before]], i)
		}
		if numbers[op] = i; waiting[i] == 0 {
			ready[choices[i].target] = append(ready[choices[i].target], i)
		}
	}
	for device := 0; len(order) < len(p.ops); {
		if len(ready[device]) == 0 {
			for other, ops := range ready {
				if len(ops) > 0 && (len(ready[device]) == 0 || ops[0] < ready[device][0]) {
					device = other
				}
			}
		}
		next := ready[device][0]
		order, ready[device] = append(order, next), ready[device][1:]
		for _, i := range followers[next] {
			if waiting[i]--; waiting[i] == 0 {
				own := &ready[choices[i].target]
				at, _ := slices.BinarySearch(*own, i)
				*own = slices.Insert(*own, at, i)
			}
		}
	}
	return order
}

// changes counts how often a run in this order goes from one device to another, starting and ending on the host.
func changes(choices []option, order []int) (count int) {
	device := 0
	for _, i := range order {
		if choices[i].target != device {
			count, device = count+1, choices[i].target
		}
	}
	return count + min(device, 1)
}
