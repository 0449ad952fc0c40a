package runner

import (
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
// bounds are checked again. After it, from the next cache line on, come its small weights.
type storedProgram struct {
	plan    *plan.Plan
	results []*ir.Type
	weights []storedWeights
}

// storedWeights are in an entry of their own, or else among the small ones.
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
	if d.target.Threads > 1 {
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

	var small []byte
	for form, blob := range l.used.blobs {
		w := storedWeights{form: form, entry: blob.entry}
		if blob.entry == (cache.Key{}) {
			w.offset, w.size = len(small), len(blob.data)
			small = inLines(append(small, blob.data...))
		}
		stored.weights = append(stored.weights, w)
	}
	runtime.KeepAlive(p)
	needed := needs{workspace: p.workspaceSize()}
	for _, w := range stored.weights {
		if w.entry != (cache.Key{}) {
			needed.entries = append(needed.entries, w.entry)
		}
	}
	if data, err := cache.Encode(func(c *cache.Codec) { needed.code(c); stored.code(c) }); err == nil {
		d.disk.Put(d.programKey(key), slices.Concat(inLines(data), small))
		d.diskGrew.Store(true)
	}
	return p, nil
}

func inLines(data []byte) []byte {
	return append(data, make([]byte, memory.InLines(len(data))-len(data))...)
}

func (d *Device) trimDisk() {
	if d.diskGrew.Swap(false) {
		d.disk.Trim()
	}
}

// Restore implements backend.CachingDevice.
func (d *Device) Restore(ctx context.Context, key cache.Key, inputs []*ir.Type) (backend.Program, []*ir.Type) {
	data, region := d.disk.Get(d.programKey(key))
	if region == nil {
		return nil, nil
	}
	var p *program
	stored := storedProgram{plan: &plan.Plan{}}
	err := guarded(func() {
		var needed needs
		rest := diag.Must(cache.Decode(data, needed.code))
		defer d.fetch(needed)()
		rest = diag.Must(cache.Decode(rest, stored.code))
		stored.plan.Verify(inputs, stored.results)
		l := d.newLinker(ctx)
		l.restored = &restoredWeights{
			small:  data[memory.InLines(len(data)-len(rest)):],
			region: region,
			byForm: map[form]storedWeights{},
		}
		for _, w := range stored.weights {
			l.restored.byForm[w.form] = w
		}
		p = l.finish(stored.plan)
	})
	if err != nil {
		region.Close()
		return nil, nil
	}
	d.regions.Add(region)
	return p, stored.results
}

// restoredWeights finds the weights of a stored program.
type restoredWeights struct {
	small  []byte
	region *memory.Region
	byForm map[form]storedWeights
}

func (r *restoredWeights) blob(f form, d *Device) *Blob {
	w, ok := r.byForm[f]
	diag.Require(ok, "a stored program lacks some weights")
	if w.entry == (cache.Key{}) {
		return &Blob{data: r.small[w.offset:][:w.size], owner: r.region}
	}
	blob := d.fromDisk(w.entry)
	diag.Require(blob != nil, "the cache has lost some weights")
	return blob
}
