package runtime

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// cachedPrograms bounds a model's compiled programs, besides the last one that each cluster used.
const cachedPrograms = 256

type cacheKey struct {
	cluster *cluster
	inputs  string
}

// cache holds the programs that were used most recently.
type cache struct {
	mutex     sync.Mutex
	programs  *simplelru.LRU[cacheKey, *program]
	compiling map[cacheKey]chan struct{} // Each is closed when its compilation ends, well or not.
}

func newCache() *cache {
	return &cache{programs: diag.Must(simplelru.NewLRU[cacheKey, *program](cachedPrograms, nil)), compiling: map[cacheKey]chan struct{}{}}
}

// get returns a program. Of the callers that miss it together one compiles, and the others wait. If that
// one fails, perhaps because its own call was cancelled, the next tries.
func (c *cache) get(ctx context.Context, key cacheKey, compile func() *program) *program {
	for {
		p, done, mine := c.claim(key)
		if p != nil {
			return p
		}
		if mine {
			defer func() { c.finish(key, p) }()
			p = compile()
			return p
		}
		select {
		case <-done:
		case <-ctx.Done():
			diag.Throw(ctx.Err())
		}
	}
}

func (c *cache) claim(key cacheKey) (p *program, done chan struct{}, mine bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if p, ok := c.programs.Get(key); ok {
		return p, nil, false
	}
	if done := c.compiling[key]; done != nil {
		return nil, done, false
	}
	c.compiling[key] = make(chan struct{})
	return nil, nil, true
}

func (c *cache) finish(key cacheKey, p *program) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if p != nil {
		c.programs.Add(key, p)
	}
	close(c.compiling[key])
	delete(c.compiling, key)
}

func (c *cache) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.programs.Purge()
}
