package runner

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/ir"
)

// storedProgram is an entry of the cache. It holds no machine code: that is generated again, from a plan whose
// bounds are checked again.
type storedProgram struct {
	plan    *plan.Plan
	results []*ir.Type
	weights []storedWeights
}

// storedWeights are a part of another entry.
type storedWeights struct {
	form
	entry        cache.Key
	offset, size int
}

func (s *storedProgram) code(codec *cache.Codec) {
	c := plan.Codec{Codec: codec}
	c.Plan(s.plan)
	cache.List(codec, &s.results, c.Type)
	cache.List(codec, &s.weights, func(w *storedWeights) {
		c.Constant(&w.constant)
		c.Text(&w.layout)
		c.Key(&w.entry)
		c.Int(&w.offset, &w.size)
	})
}

// needs comes first in a program's entry, so that another thread can fetch it while the plan is read. Only speed
// rests on it.
type needs struct {
	workspace int
	entries   []cache.Key
}

func (n *needs) code(c *cache.Codec) {
	c.Int(&n.workspace)
	cache.List(c, &n.entries, c.Key)
}

// mostFetched bounds the workspace that is made ahead. The run's threads share the page faults of a larger one.
const mostFetched = 32 << 20

// fetch holds the weights until the function that it returns is called, which waits for it.
func (d *Device) fetch(n needs) (wait func()) {
	var held []*Blob
	var fetching sync.WaitGroup
	if d.target.Threads > 1 && len(n.entries) > 0 {
		fetching.Go(func() {
			if n.workspace > ownWorkspace && n.workspace <= mostFetched {
				d.workspaces.Prepare(n.workspace)
			}
			held = dense.Map(n.entries, d.fromDisk)
		})
	}
	return func() {
		fetching.Wait()
		runtime.KeepAlive(held)
	}
}

// UseCache implements backend.CachingDevice.
func (d *Device) UseCache(dir *cache.Dir) { d.disk = dir }

// programKey adds all that a plan and its layouts depend on.
func (d *Device) programKey(key cache.Key) cache.Key {
	return key.With(d.target.Name, d.target.Threads, d.target.Cache)
}

// CompileAndStore implements backend.CachingDevice.
func (d *Device) CompileAndStore(ctx context.Context, fn ir.Func, key cache.Key) (_ backend.Program, err error) {
	defer diag.Catch(&err)
	defer d.trimDisk()
	stored := storedProgram{results: ir.Types(fn.Body().Returned())}
	l := d.newLinker(ctx)
	stored.plan = l.plan(fn, nil)
	l.used = &usedWeights{blobs: map[form]*Blob{}}
	p := l.finish(stored.plan)

	stored.weights = d.storeWeights(l.used)
	runtime.KeepAlive(p)
	needed := needs{workspace: p.workspaceSize()}
	for _, w := range stored.weights {
		if !slices.Contains(needed.entries, w.entry) {
			needed.entries = append(needed.entries, w.entry)
		}
	}
	if data, err := cache.Encode(func(c *cache.Codec) { needed.code(c); stored.code(c) }); err == nil {
		d.toDisk(d.programKey(key), data)
	}
	return p, nil
}

// storeWeights gathers in one entry those that have none of their own.
func (d *Device) storeWeights(used *usedWeights) (stored []storedWeights) {
	var small []form
	for form, blob := range used.blobs {
		if blob.entry == (cache.Key{}) {
			small = append(small, form)
		} else {
			stored = append(stored, storedWeights{form: form, entry: blob.entry, size: len(blob.data)})
		}
	}
	if len(small) == 0 {
		return stored
	}
	// In this order, the same weights always make the same entry.
	slices.SortFunc(small, func(a, b form) int { return bytes.Compare(used.blobs[a].data, used.blobs[b].data) })
	var gathered []byte
	parts := dense.Map(small, func(f form) storedWeights {
		part := storedWeights{form: f, offset: len(gathered), size: len(used.blobs[f].data)}
		gathered = inLines(append(gathered, used.blobs[f].data...))
		return part
	})
	entry := cache.KeyOf(gathered)
	d.toDisk(entry, gathered)
	for i := range parts {
		parts[i].entry = entry
	}
	return append(parts, stored...)
}

func inLines(data []byte) []byte {
	return append(data, make([]byte, memory.InLines(len(data))-len(data))...)
}

func (d *Device) toDisk(key cache.Key, data []byte) {
	d.disk.Put(key, data)
	d.diskGrew.Store(true)
}

func (d *Device) trimDisk() {
	if d.diskGrew.Swap(false) {
		d.disk.Trim()
	}
}

// Restore implements backend.CachingDevice.
func (d *Device) Restore(ctx context.Context, key cache.Key, inputs []*ir.Type) (backend.Program, []*ir.Type) {
	data, ok := d.disk.Read(d.programKey(key))
	if !ok {
		return nil, nil
	}
	var p *program
	stored := storedProgram{plan: &plan.Plan{}}
	err := guarded(func() {
		var needed needs
		rest := diag.Must(cache.Decode(data, needed.code))
		defer d.fetch(needed)()
		diag.Must(cache.Decode(rest, stored.code))
		stored.plan.Verify(inputs, stored.results)
		l := d.newLinker(ctx)
		l.restored = make(restoredWeights, len(stored.weights))
		for _, w := range stored.weights {
			l.restored[w.form] = w
		}
		p = l.finish(stored.plan)
	})
	if err != nil {
		return nil, nil
	}
	return p, stored.results
}

// restoredWeights finds the weights of a stored program.
type restoredWeights map[form]storedWeights

func (r restoredWeights) blob(f form, d *Device) *Blob {
	w, ok := r[f]
	diag.Require(ok, "a stored program lacks some weights")
	entry := d.fromDisk(w.entry)
	diag.Require(entry != nil, "the cache has lost some weights")
	return &Blob{data: entry.data[w.offset:][:w.size], owner: entry}
}
