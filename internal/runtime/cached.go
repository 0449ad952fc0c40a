package runtime

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Cache is where a model's programs are kept on disk.
type Cache struct {
	*cache.Dir
	// Model identifies the module, with its weights. If it is zero, only packed weights are kept.
	Model cache.Key
}

// start returns the device, which is given the cache if it can use one.
func (c Config) start() (device backend.Device, caching backend.CachingDevice) {
	device = diag.Must(c.Device.start(c.Threads))
	caching, ok := device.(backend.CachingDevice)
	if !ok || c.Cache.Dir == nil {
		return device, nil
	}
	caching.UseCache(c.Cache.Dir)
	return device, caching
}

// identity returns the key of one of the module's own signatures, or zero if its programs are not kept.
func (e *engine) identity(signature string) cache.Key {
	if e.caching == nil || e.config.Cache.Model == (cache.Key{}) || e.config.MemoryBudget > 0 {
		return cache.Key{}
	}
	return e.config.Cache.Model.With(signature, e.limits)
}

// identify returns the key of a signature's next cluster. The model decides its ops and constants. Their wiring is
// in the key too, so that nothing rests on the passes' giving the same order each time.
func (p *planner) identify(body *ir.Block, inputs, outputs []*ir.Value) cache.Key {
	if p.identity == (cache.Key{}) {
		return cache.Key{}
	}
	text, numbers := slices.Clone(p.identity[:]), map[*ir.Value]int{}
	for _, register := range p.registersOf(slices.Concat(inputs, outputs)) {
		text = binary.AppendUvarint(text, uint64(register))
	}
	note := func(values []*ir.Value) {
		for _, v := range values {
			if numbers[v] == 0 {
				numbers[v] = len(numbers) + 1
			}
			text = binary.AppendUvarint(text, uint64(numbers[v]))
		}
	}
	note(body.Args())
	for outer := range body.Ops() {
		for op := range outer.Walk() {
			text = append(append(text, op.Name()...), op.Loc.Node...)
			note(op.Operands())
			note(op.Results())
		}
	}
	p.identity = cache.KeyOf(text)
	return p.identity
}

func (c *cluster) isStored() bool { return c.identity != cache.Key{} }

// restore adds an exact program from the disk to those in memory, if it can.
func (c *cluster) restore(ctx context.Context, e example) bool {
	if !c.isStored() {
		return false
	}
	var inputs []*ir.Type
	for i, arg := range c.body.Args() {
		if !slices.Contains(c.deciding, i) {
			inputs = append(inputs, arg.Type().WithShape(e.inputs[i].Shape...))
		}
	}
	restored, results := c.engine.caching.Restore(ctx, c.identity.With(e.key), inputs)
	if restored == nil || len(results) != len(c.out) {
		return false
	}
	p := &program{Program: restored, key: []byte(e.key), results: results}
	c.engine.programs.Add(cacheKey{cluster: c, inputs: e.key}, p)
	return true
}

func (c *cluster) compileAndStore(ctx context.Context, fn ir.Func, e example) backend.Program {
	compiled, err := c.engine.caching.CompileAndStore(ctx, fn, c.identity.With(e.key))
	return diag.Must(compiled, diag.Unsupported.Wrap(err))
}
