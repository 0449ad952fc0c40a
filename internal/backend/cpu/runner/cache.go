package runner

import (
	"hash/crc32"
	"runtime"
	"sync"
	"weak"
)

// Cache shares values by key for as long as something else holds them, so it needs no bound. The zero
// value is ready to use.
type Cache[T any] struct {
	building [64]sync.Mutex // By a hash of the key.
	entries  sync.Map       // Of string to weak.Pointer[T].
}

// Get returns the value for a key, building it if there is none.
func (c *Cache[T]) Get(key string, build func() *T) *T {
	if value := c.find(key); value != nil {
		return value
	}
	building := &c.building[crc32.ChecksumIEEE([]byte(key))%uint32(len(c.building))]
	building.Lock()
	defer building.Unlock()
	if value := c.find(key); value != nil {
		return value
	}
	value := build()
	if value == nil {
		return nil
	}
	entry := weak.Make(value)
	c.entries.Store(key, entry)
	runtime.AddCleanup(value, func(key string) { c.entries.CompareAndDelete(key, entry) }, key)
	return value
}

func (c *Cache[T]) find(key string) *T {
	if entry, ok := c.entries.Load(key); ok {
		return entry.(weak.Pointer[T]).Value()
	}
	return nil
}
