package memory

import (
	"slices"
	"sync"
	"weak"
)

// Owner closes, all at once, those of its regions that the collector has not. The zero value is ready to use.
type Owner struct {
	mutex   sync.Mutex
	regions []weak.Pointer[Region]
}

// Add gives the owner a region.
func (o *Owner) Add(r *Region) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if len(o.regions) == cap(o.regions) {
		o.regions = slices.DeleteFunc(o.regions, func(r weak.Pointer[Region]) bool { return r.Value() == nil })
	}
	o.regions = append(o.regions, weak.Make(r))
}

// Close closes the regions.
func (o *Owner) Close() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, r := range o.regions {
		if region := r.Value(); region != nil {
			region.Close()
		}
	}
	o.regions = nil
}

// Slabs hands out blocks that live about as long as one another, from a few regions.
type Slabs struct {
	Owner *Owner

	mutex sync.Mutex
	slab  *Region
	free  []byte
	given int
}

// Allocate returns zeroed memory that starts on a cache line. It is valid while its region is, if it has one.
func (s *Slabs) Allocate(size int) ([]byte, *Region, error) {
	const inHeap, leastSlab = hugePage / 8, 8 * hugePage
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.given += size; s.given < inHeap {
		return Allocate(size), nil, nil
	}
	if len(s.free) < InLines(size) {
		// Slabs grow, since each may leave most of a huge page unused.
		slab, err := NewRegion(InLines(max(leastSlab, size, min(2*s.given, 1<<30))))
		if err != nil {
			return nil, nil, err
		}
		s.Owner.Add(slab)
		s.slab, s.free = slab, slab.Bytes()
	}
	block := s.free[:size:size]
	s.free = s.free[InLines(size):]
	return block, s.slab, nil
}
