package plan

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Costs for choosing chains, in cycles of a core.
const (
	farByteCost   = 0.22   // Moving a byte to or from a cache that cores share.
	exposed       = 0.15   // The share of the shorter of arithmetic and waiting that does not hide behind the longer.
	carryByteCost = 0.25   // Handing a byte from one strip to the next.
	stripCost     = 1000   // Starting a nest.
	meetingCost   = 10_000 // Threads waiting for one another after a nest.
	tileTailCost  = 3      // The results' worth of time that a product loses at the end of its rows.
	maxChained    = 6      // Buffers inside a chain.
	// A strip runs whole if any of it is needed, so padding is skipped only where strips are many.
	minVariableStrips = 12
)

// chainer finds the chains that are worth running in strips.
type chainer struct {
	*fuser
	costs map[*Expr]int // Of a nest's results, by the first.
}

func formStrips(steps []Step, target Target) []Step {
	if target.Cache == 0 {
		return steps
	}
	c := chainer{newFuser(steps, target), map[*Expr]int{}}
	// best[i] is what the first i steps can save, and the last chain on the way to that.
	best := make([]choice, len(steps)+1)
	for place, step := range steps {
		best[place+1] = choice{saving: best[place].saving}
		// Padding along an inner axis would be in every strip.
		if n, ok := step.(*Nest); !ok || !n.canRunInParts() || slices.ContainsFunc(n.Variable, isNotFirst) {
			continue
		}
		for _, option := range c.chainsTo(place) {
			if option.saving += best[option.members[0]].saving; option.saving > best[place+1].saving {
				best[place+1] = option
			}
		}
	}
	for place := len(steps) - 1; place >= 0; place-- {
		chosen := best[place+1]
		if chosen.chain == nil {
			continue
		}
		if strips := chosen.cutUp(chosen.cut, target.Cache); strips != nil {
			for _, member := range chosen.members {
				c.set(member, nil)
			}
			c.set(place, strips)
			place = chosen.members[0]
		}
	}
	return c.ordered()
}

// choice is a chain with its best cut.
type choice struct {
	*chain
	cut
	members []int // Places, in order.
	saving  float64
}

// chainsTo grows a chain backwards, buffer by buffer, and returns the lengths at which it saves time.
func (c chainer) chainsTo(place int) (choices []choice) {
	members, inside := []int{place}, map[*Buffer]bool{}
	for len(inside) < maxChained {
		buffer := c.nextInside(members, inside)
		if buffer == nil {
			break
		}
		inside[buffer] = true
		members = slices.Sorted(slices.Values(slices.AppendSeq(members, maps.Keys(c.writers[buffer]))))
		best := choice{chain: c.chainOf(members, inside), members: members}
		for _, by := range best.cuts(c.target) {
			if saving := c.saving(best.chain, by); saving > best.saving {
				best.cut, best.saving = by, saving
			}
		}
		if len(choices) > 0 && best.saving < choices[len(choices)-1].saving/2 {
			break // What a longer chain computes twice only grows.
		}
		if best.saving > 0 {
			choices = append(choices, best)
		}
	}
	return choices
}

// nextInside returns the large buffer that was written last of those which only the members read.
func (c chainer) nextInside(members []int, inside map[*Buffer]bool) (next *Buffer) {
	latest := -1
	for _, member := range members {
		for _, operand := range c.steps[member].(*Nest).Operands {
			buffer := operand.Buffer
			isLarge := buffer.Storage == Arena && buffer.Size() >= c.leastInside()
			if !isLarge || inside[buffer] || len(c.writers[buffer]) > maxCopies {
				continue
			}
			ok, written := true, -1
			for reader := range c.readers[buffer] {
				ok = ok && slices.Contains(members, reader)
			}
			for writer := range c.writers[buffer] {
				n, isNest := c.steps[writer].(*Nest)
				ok, written = ok && isNest && n.canRunInParts(), max(written, writer)
			}
			if ok && written > latest {
				next, latest = buffer, written
			}
		}
	}
	return next
}

// leastInside returns the bytes of the smallest buffer that is worth keeping in a thread's cache.
func (c chainer) leastInside() int {
	if c.target.Threads > 1 {
		return c.target.Cache / 32
	}
	return c.target.Cache / 4
}

func (c chainer) chainOf(members []int, inside map[*Buffer]bool) *chain {
	var nests []*Nest
	for _, member := range members {
		nests = append(nests, c.steps[member].(*Nest))
	}
	last, earlier := nests[len(nests)-1].clone(), nests[:len(nests)-1]
	// A pointwise nest sees images as one long run of rows. The nests before it know where their lines end.
	for _, n := range slices.Backward(earlier) {
		if n.Outer > 2 && n.Term != nil {
			for d := 0; d < n.Outer-2 && d == last.cuttable()-1; d++ {
				if last.Dims[d] <= n.Dims[d] || last.Dims[d]%n.Dims[d] != 0 {
					break
				}
				last.split(d, last.Dims[d]/n.Dims[d])
			}
			break
		}
	}
	ch := &chain{last: last, earlier: earlier, inside: maps.Clone(inside)}
	ch.carries = ch.carriesOf(c.target)
	return ch
}

// cuts returns a few ways to cut near that at which a strip just fits the cache.
func (c *chain) cuts(target Target) (cuts []cut) {
	bytes := c.last.Store.Buffer.Size()
	for buffer := range c.inside {
		bytes += buffer.Size()
	}
	fewest := 2
	if len(c.last.Variable) > 0 {
		fewest = minVariableStrips
	}
	for _, strips := range []int{2, 3, 4, 6} {
		strips = max(dense.CeilDiv(strips*bytes, target.Cache), 2)
		by := cut{0, dense.CeilDiv(c.last.Dims[0], dense.CeilDiv(strips, target.Threads)*target.Threads)}
		if strips > c.last.Dims[0] && c.last.cuttable() > 1 {
			by = cut{1, dense.CeilDiv(c.last.Dims[1], dense.CeilDiv(strips, c.last.Dims[0]))}
		}
		count := c.count(by)
		possible := c.last.cuttable() > 0 && count >= fewest && count <= maxStrips
		if possible && !slices.Contains(cuts, by) {
			cuts = append(cuts, by)
		}
	}
	return cuts
}

// saving estimates the cycles that strips save over whole nests.
func (c chainer) saving(ch *chain, by cut) float64 {
	count, each := ch.count(by), dense.CeilDiv(ch.last.Dims[by.loop], by.size)
	parts, copying := ch.typicalStrip(by, each)
	touched := 0
	for buffer, within := range reachOf(parts) {
		touched += within.count() * buffer.Type.Size()
	}
	whole, strip, spilled := c.cycles(ch.last, c.far), copying, c.missed(touched)
	for _, n := range ch.earlier {
		whole += c.cycles(n, c.far)
	}
	for _, part := range parts {
		strip += c.cycles(part, func(buffer *Buffer) float64 {
			switch {
			case ch.inside[buffer]:
				return spilled
			case buffer.Storage == Constant: // The first strip fetches it for the others.
				return max(spilled, 1/float64(count))
			}
			return max(spilled, c.far(buffer))
		})
	}
	// The last strip of a run may be short, and the last round of the threads may leave some idle.
	slots := float64(ch.last.Dims[by.loop]) / float64(by.size) / float64(each) * float64(count)
	if threads := c.target.Threads; threads > 1 {
		slots = float64(dense.CeilDiv(count, threads) * threads)
		whole += float64(meetingCost * threads * len(ch.inside))
	}
	return whole - strip*slots
}

// typicalStrip returns one from the middle of a run of so many.
func (c *chain) typicalStrip(by cut, run int) (parts []*Nest, copying float64) {
	var before map[*Buffer]interval
	index := (run - 1) / 2
	if c.carriesOver(by) && index > 0 {
		_, before = c.strip(by, index-1, nil)
	}
	parts, read := c.strip(by, index, before)
	for _, k := range c.carries {
		if lines, ok := c.carried(k.of, read, before); ok {
			copying += 2*stripCost + carryByteCost*float64(lines.count()*k.of.Type.Size())
		}
	}
	return parts, copying
}

// far returns the share of a whole buffer that is not in a thread's cache when a nest wants it.
func (c chainer) far(buffer *Buffer) float64 {
	if buffer.Storage == Constant || c.target.Threads > 1 { // Another core has it, or had the memory last.
		return 1
	}
	return c.missed(2 * buffer.Size())
}

// missed returns the share of some bytes, used again and again, that the cache does not keep.
func (c chainer) missed(bytes int) float64 {
	return min(max((float64(bytes)/float64(c.target.Cache)-0.6)/0.8, 0), 1)
}

// cycles estimates a nest's time, given the share of each buffer that comes from afar.
func (c chainer) cycles(n *Nest, far func(*Buffer) float64) float64 {
	first := n.Store
	if c.costs[first.Value] == 0 {
		c.costs[first.Value] = Cost(n.Store.Value) + 1
	}
	perResult, results := c.costs[first.Value], dense.Count(n.Dims[:n.Outer])
	// A line that is written is fetched first, and sent back later.
	bytes := 1.5 * float64(results*first.Buffer.Type.Size()) * far(first.Buffer)
	for i, view := range n.Operands {
		if i == 0 || view.Buffer != n.Operands[i-1].Buffer {
			low, high := view.Extent(n.Dims)
			bytes += float64((high+1-low)*view.Buffer.Type.Size()) * far(view.Buffer)
		}
	}
	if n.Term != nil {
		perResult += dense.Count(n.Inner())
		results += tileTailCost * n.Dims[n.Outer-1]
	}
	arithmetic, waiting := float64(perResult)*float64(results)/float64(2*c.target.Lanes), farByteCost*bytes
	return stripCost + max(arithmetic, waiting) + exposed*min(arithmetic, waiting)
}

func isNotFirst(loop int) bool { return loop > 0 }
