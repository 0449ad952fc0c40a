package lathe

import (
	"context"
	"io/fs"
	"math"
	"sync"

	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/handle"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
)

// WithMappedFiles has Load leave the weights in the model's files, and read each when it is compiled in. The model
// starts sooner, and holds one copy of its weights instead of two.
//
// The files may be deleted, or replaced by renaming others, but must not be written to while the model is open. If
// one is, a call that still needs it fails with [ErrDamaged].
func WithMappedFiles() Option {
	return newOption("WithMappedFiles", loading, func(s *settings) { s.mapped = true })
}

// WithCache has Load keep plans and packed weights in a folder, which it creates if need be. Later loads of the same
// model start sooner, and processes share the memory of its weights. It implies [WithMappedFiles].
//
// Any number of models and processes may share the folder, and it may be emptied at any time. An entry that is
// damaged, or that another build of lathe wrote, is made again. Only the CPU and Portable devices use it.
func WithCache(folder string) Option {
	return newOption("WithCache", loading, func(s *settings) {
		diag.Require(folder != "", "the cache's folder has no name")
		s.cacheFolder, s.mapped = folder, true
	})
}

// WithCacheLimit bounds the bytes in the folder of [WithCache]. The default is 4 GiB. The entries that were used
// longest ago go first.
func WithCacheLimit(bytes int64) Option {
	return newOption("WithCacheLimit", loading, func(s *settings) {
		diag.Require(bytes > 0, "a cache's limit must be at least 1 byte, not %d", bytes)
		s.cacheLimit = bytes
	})
}

// loadCached takes over the file. It leaves it unread if the cache has the model's outline.
func loadCached(ctx context.Context, file *format.File, chosen settings) *Model {
	err := diag.Try(diag.Location{}, func() {
		chosen.Config.Cache.Dir = diag.Must(cache.Open(chosen.cacheFolder, chosen.cacheLimit))
		chosen.Config.Cache.Model = cache.Key(diag.Must(file.Digest())).With(chosen.reading)
	})
	if err != nil {
		file.Close()
		diag.Throw(err)
	}
	kept := chosen.Config.Cache
	key := kept.Model.With("outline", chosen.Config.Device.String(), chosen.Config.MemoryBudget, limit.Of(ctx))
	if m := outlined(ctx, key, file, chosen); m != nil {
		return m
	}
	m := load(ctx, file, chosen)
	// Other files might have changed, or be gone by the time that they were needed.
	if len(m.keys) > 1 || len(m.refused) > 0 || !m.isLoneFile {
		return m
	}
	if outline := m.running().Signature(m.keys[0]).Outline(ctx); outline != nil {
		entry := outlineEntry{Outline: *outline, stated: m.stated[m.keys[0]], metadata: m.metadata}
		if data, err := cache.Encode(entry.code); err == nil {
			kept.Put(key, data)
			kept.Trim()
		}
	}
	return m
}

type outlineEntry struct {
	runtime.Outline
	stated   statedPorts
	metadata tflite.StoredMetadata
}

func (e *outlineEntry) code(c *cache.Codec) {
	e.Code(c)
	c.Text(&e.metadata.Entry)
	c.Text(&e.metadata.Signature)
	cache.List(c, &e.metadata.Inputs, c.Text)
	cache.List(c, &e.metadata.Outputs, c.Text)
	cache.List(c, &e.metadata.Files, func(file *tflite.PackedFile) {
		c.Text(&file.Name)
		c.Text(&file.Contents)
	})
	for _, ports := range []*[]inputs.Input{&e.stated.inputs, &e.stated.outputs} {
		cache.List(c, ports, func(port *inputs.Input) { // The outline has its type.
			scale := math.Float32bits(port.Scale)
			c.Text(&port.Name)
			c.Int(&port.ZeroPoint)
			cache.Enum(c, &scale)
			if c.Reading() {
				port.Scale = math.Float32frombits(scale)
			}
		})
	}
}

// outlined returns a model that starts from its outline, or nil if the cache has none.
func outlined(ctx context.Context, key cache.Key, file *format.File, chosen settings) *Model {
	data, ok := chosen.Config.Cache.Read(key)
	if !ok {
		return nil
	}
	var entry outlineEntry
	if _, err := cache.Decode(data, entry.code); err != nil {
		return nil
	}
	stub, err := runtime.NewStub(ctx, &entry.Outline, chosen.Config)
	if err != nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	d := &deferred{stub: stub, file: file}
	d.load = func() *runtime.Model {
		stub.Seal()
		return load(ctx, file, chosen).running()
	}
	return &Model{
		modelHandle: handle.NewDeferredModel(d.whole),
		keys:        []string{stub.Signature.Key},
		stated:      map[string]statedPorts{stub.Signature.Key: entry.stated},
		metadata:    entry.metadata,
		deferred:    d,
	}
}

// deferred is a model that is read only once something is asked of it that its stub cannot do.
type deferred struct {
	stub *runtime.Stub
	file *format.File
	load func() *runtime.Model

	once   sync.Once
	loaded *runtime.Model
	err    error
}

// whole throws if the model cannot be read.
func (d *deferred) whole() *runtime.Model {
	d.once.Do(func() { d.err = diag.Unsupported.Try(diag.Location{}, func() { d.loaded = d.load() }) })
	return diag.Must(d.loaded, d.err)
}

func (d *deferred) close() error {
	d.once.Do(func() {
		d.err = diag.Errorf("the model is closed: %w", fs.ErrClosed)
		d.file.Close()
	})
	if d.loaded != nil {
		d.loaded.Close()
	}
	return d.stub.Close()
}
