package memory

import (
	"slices"
	"sync"
	"time"
)

const (
	// idleTime is how long a pool keeps a region that nobody takes.
	idleTime = time.Second
	// keptBytes is the largest region that it keeps even so, for traffic that is slow but steady.
	keptBytes = 64 << 20
)

// Pool lends regions, and shrinks when they are idle. Their contents are whatever the last user left.
type Pool struct {
	// Limit is the most idle regions.
	Limit int

	mutex    sync.Mutex
	idle     []pooled // The last to be returned comes last.
	sweeping bool
}

type pooled struct {
	*Region
	stale bool // It has not been taken since the last sweep.
}

// Get returns a region of at least a size.
func (p *Pool) Get(size int) (*Region, error) {
	if r := p.take(size); r != nil {
		return r, nil
	}
	return NewRegion(size)
}

// Prepare has a region of a size ready for Get, with its pages faulted in where the system can.
func (p *Pool) Prepare(size int) {
	r, err := p.Get(size)
	if err != nil {
		return // Get will report it.
	}
	populate(r.data[:size])
	p.Put(r)
}

func (p *Pool) take(size int) *Region {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, r := range slices.Backward(p.idle) {
		if len(r.data) >= size {
			p.idle = slices.Delete(p.idle, i, i+1)
			return r.Region
		}
	}
	p.dropOldest(min(len(p.idle), 1)) // The new region can do its work too.
	return nil
}

func (p *Pool) dropOldest(count int) {
	for _, r := range p.idle[:count] {
		r.Close()
	}
	p.idle = slices.Delete(p.idle, 0, count)
}

// Put takes a region back.
func (p *Pool) Put(r *Region) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, pooled{Region: r})
	p.dropOldest(max(len(p.idle)-p.Limit, 0))
	p.scheduleSweep()
}

// surplus returns how many of the oldest idle regions are not kept for good.
func (p *Pool) surplus() int {
	if last := len(p.idle) - 1; last >= 0 && len(p.idle[last].data) <= keptBytes {
		return last
	}
	return len(p.idle)
}

func (p *Pool) scheduleSweep() {
	if !p.sweeping && p.surplus() > 0 {
		p.sweeping = true
		time.AfterFunc(idleTime, p.sweep)
	}
}

func (p *Pool) sweep() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	stale := 0
	for stale < p.surplus() && p.idle[stale].stale {
		stale++
	}
	p.dropOldest(stale)
	for i := range p.idle {
		p.idle[i].stale = true
	}
	p.sweeping = false
	p.scheduleSweep()
}

// Close frees the idle regions.
func (p *Pool) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.dropOldest(len(p.idle))
}
