package plan

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
)

// Costs for choosing chains, in cycles of a core.
const (
	farByteCost  = 0.22 // Moving a byte to or from a cache that cores share.
	stripCost    = 400  // Starting a nest.
	tileTailCost = 3    // The results' worth of time that a product loses at the end of its rows.
	maxChained   = 8    // Buffers inside a chain.
)

// chainer finds the chains that are worth running in strips.
type chainer struct{ *fuser }

func formStrips(steps []Step, target Target) []Step {
	if target.Cache == 0 || target.Brief {
		return steps
	}
	c := chainer{newFuser(steps, target)}
	for place := len(steps) - 1; place >= 0; place-- {
		if n, ok := c.steps[place].(*Nest); ok && n.storesAlike() {
			c.chainTo(place)
		}
	}
	return c.ordered()
}

// chainTo grows a chain backwards, buffer by buffer, and keeps it at the length that saves most.
func (c chainer) chainTo(place int) {
	type choice struct {
		*chain
		cut
		members []int
	}
	var best choice
	members, inside, most := []int{place}, map[*Buffer]bool{}, 0.0
	for len(inside) < maxChained {
		buffer := c.nextInside(members, inside)
		if buffer == nil {
			break
		}
		inside[buffer] = true
		members = slices.Sorted(slices.Values(slices.AppendSeq(members, maps.Keys(c.writers[buffer]))))
		candidate := c.chainOf(members, inside)
		for _, by := range candidate.cuts() {
			if saving := candidate.saving(by, c.target); saving > most {
				best, most = choice{candidate, by, members}, saving
			}
		}
	}
	if best.chain == nil {
		return
	}
	if strips := best.cutUp(best.cut, c.target.Cache); strips != nil {
		for _, member := range best.members {
			c.set(member, nil)
		}
		c.set(place, strips)
	}
}

// nextInside returns the large buffer that was written last of those which only the members read.
func (c chainer) nextInside(members []int, inside map[*Buffer]bool) (next *Buffer) {
	latest := -1
	for _, member := range members {
		for _, operand := range c.steps[member].(*Nest).Operands {
			buffer := operand.Buffer
			if buffer.Storage != Arena || inside[buffer] || buffer.Size() < c.target.Cache/8 || len(c.writers[buffer]) > maxCopies {
				continue
			}
			ok, written := true, -1
			for reader := range c.readers[buffer] {
				ok = ok && slices.Contains(members, reader)
			}
			for writer := range c.writers[buffer] {
				n, isNest := c.steps[writer].(*Nest)
				ok, written = ok && isNest && n.storesAlike(), max(written, writer)
			}
			if ok && written > latest {
				next, latest = buffer, written
			}
		}
	}
	return next
}

func (c chainer) chainOf(members []int, inside map[*Buffer]bool) *chain {
	var nests []*Nest
	for _, member := range members {
		nests = append(nests, c.steps[member].(*Nest))
	}
	last, earlier := nests[len(nests)-1].clone(), nests[:len(nests)-1]
	// A pointwise nest sees images as one long run of rows. The nests before it know where their lines end.
	for _, n := range slices.Backward(earlier) {
		if n.Outer > 2 && (n.Term != nil || len(n.Stores) > 1) {
			for d := 0; d < n.Outer-2 && d == last.cuttable()-1 && last.Dims[d] > n.Dims[d] && last.Dims[d]%n.Dims[d] == 0; d++ {
				last.split(d, last.Dims[d]/n.Dims[d])
			}
			break
		}
	}
	return &chain{last, earlier, maps.Clone(inside)}
}

// cuts returns the ways to cut that are worth weighing.
func (c *chain) cuts() (cuts []cut) {
	for loop := range min(c.last.cuttable(), 2) {
		turns := c.last.Dims[loop]
		for parts := 2; ; parts += dense.CeilDiv(parts, 4) {
			by := cut{loop, dense.CeilDiv(turns, parts)}
			if turns == 1 || c.count(by) > maxStrips {
				break
			}
			if !slices.Contains(cuts, by) {
				cuts = append(cuts, by)
			}
			if by.size == 1 {
				break
			}
		}
	}
	return cuts
}

// saving estimates the cycles that strips save over whole nests.
func (c *chain) saving(by cut, target Target) float64 {
	count, each := c.count(by), dense.CeilDiv(c.last.Dims[by.loop], by.size)
	parts, reached := c.strip(by, (each-1)/2)
	weights, lines := 0, 0
	for buffer, within := range reached {
		if bytes := within.count() * buffer.Type.Size(); buffer.Storage == Constant {
			weights += bytes
		} else {
			lines += bytes
		}
	}
	var whole, strip float64
	for _, n := range append(slices.Clone(c.earlier), c.last) {
		whole += n.cycles(target)
	}
	for _, part := range parts {
		strip += part.cycles(target)
	}
	// Whole nests fetch each line of a buffer to write it, send it back, and fetch it to read it.
	room := float64(target.Cache)
	for buffer := range c.inside {
		whole += 2.5 * farByteCost * float64(buffer.Size()) * missed(2*float64(buffer.Size()), room)
	}
	strip += farByteCost * float64(weights+lines) * missed(float64(weights+lines), room)
	// The last strip of a run may be short, and the last turn of the threads may leave some idle.
	turns := float64(c.last.Dims[by.loop]) / float64(by.size) / float64(each) * float64(count)
	if target.Threads > 1 {
		turns = float64(dense.CeilDiv(count, target.Threads) * target.Threads)
	}
	return whole - strip*turns
}

// missed returns the share of some bytes, used again and again, that a cache does not keep.
func missed(bytes, room float64) float64 { return min(max((bytes/room-0.6)/0.8, 0), 1) }

// cycles estimates a nest's time when its data is near.
func (n *Nest) cycles(target Target) float64 {
	perResult, results := len(Order(n.Values()...)), dense.Count(n.Dims[:n.Outer])
	if n.Term != nil {
		perResult += dense.Count(n.Inner())
		results += tileTailCost * n.Dims[n.Outer-1]
	}
	return stripCost + float64(perResult)*float64(results)/float64(2*target.Lanes)
}
