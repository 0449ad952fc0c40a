package memory

import "sync"

// pooledScratch is the most scratch memory that is used again. More goes back to the system at once.
const pooledScratch = 1 << 20

var scratchPool = sync.Pool{New: func() any { return new(aligned(pooledScratch, CacheLine)) }}

// WithScratch calls use with memory that may hold anything, and must not outlive the call. It leaves no garbage.
func WithScratch(size int, use func([]byte)) error {
	if size <= pooledScratch {
		scratch := scratchPool.Get().(*[]byte)
		defer scratchPool.Put(scratch)
		use((*scratch)[:size:size])
		return nil
	}
	region, err := NewRegion(size)
	if err != nil {
		return err
	}
	defer region.Close()
	use(region.Bytes())
	return nil
}
