package runtime

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Outline describes a signature that is one cluster and has no state. That is enough to run its stored programs,
// with no need to read the model.
type Outline struct {
	key             string
	inputs, outputs []string
	args, results   []*ir.Type
	fresh           []bool

	cluster  cache.Key
	deciding []int
	// The registers of the signature, and those of its cluster.
	outer, inner ports
	registers    int
}

// Outline returns nil if the signature has none.
func (s *Signature) Outline(ctx context.Context) *Outline {
	p, err := s.prepare(ctx)
	if err != nil || len(p.body.steps) != 1 || len(p.resources) > 0 {
		return nil
	}
	c, ok := p.body.steps[0].action.(*cluster)
	isConstant := func(v host.Value) bool { return v != nil }
	if !ok || !c.isStored() || slices.ContainsFunc(p.registers, isConstant) {
		return nil
	}
	return &Outline{
		key: s.Key, inputs: s.Inputs, outputs: s.Outputs, args: s.InputTypes(), results: p.results, fresh: p.fresh,
		cluster: c.identity, deciding: c.deciding,
		outer: ports{in: p.body.args, out: p.body.results}, inner: c.ports, registers: len(p.registers),
	}
}

// Code writes or reads the outline.
func (o *Outline) Code(c *cache.Codec) {
	c.Text(&o.key)
	cache.List(c, &o.inputs, c.Text)
	cache.List(c, &o.outputs, c.Text)
	for _, types := range []*[]*ir.Type{&o.args, &o.results} {
		cache.List(c, types, func(typ **ir.Type) { codeType(c, typ) })
	}
	cache.List(c, &o.fresh, func(fresh *bool) { c.Bool(fresh) })
	c.Key(&o.cluster)
	for _, list := range []*[]int{&o.deciding, &o.outer.in, &o.outer.out, &o.inner.in, &o.inner.out} {
		c.Ints(list)
	}
	c.Int(&o.registers)
	diag.Require(o.registers <= len(o.outer.in)+len(o.inner.out), "an outline has too many registers")
}

func codeType(c *cache.Codec, typ **ir.Type) {
	var dtype tensor.DType
	var shape []int
	var ranked bool
	if !c.Reading() {
		dtype, shape, ranked = (*typ).DType(), (*typ).Shape(), (*typ).Ranked()
		diag.Require(dtype != 0 && (*typ).Elem() == ir.ElemOf(dtype), "a port is not a plain tensor")
	}
	cache.Enum(c, &dtype)
	c.Ints(&shape)
	c.Bool(&ranked)
	switch {
	case !c.Reading():
	case ranked:
		*typ = ir.Tensor(ir.ElemOf(dtype), shape...)
	default:
		*typ = ir.Unranked(ir.ElemOf(dtype))
	}
}

// Stub is a model made from an outline. It serves the calls that it has programs for, and compiles nothing.
type Stub struct {
	*Model
	Signature *Signature

	cluster *cluster
	sealed  atomic.Bool
}

// NewStub starts the device.
func NewStub(ctx context.Context, o *Outline, config Config) (s *Stub, err error) {
	defer diag.Catch(&err)
	blockOf := func(args []*ir.Type) *ir.Block {
		block := ir.NewBlock()
		for _, typ := range args {
			block.AddArg(typ)
		}
		block.Insert(ir.NewOp(ir.State{Def: ir.Return}), nil)
		return block
	}
	types := make([]*ir.Type, o.registers)
	for i, register := range o.outer.in {
		types[register] = o.args[i]
	}
	body := blockOf(dense.Pick(types, o.inner.in))
	c := &cluster{ports: o.inner, body: body, deciding: o.deciding, identity: o.cluster}
	_, fn := Alone(blockOf(o.args))

	c.engine = newEngine(config, limit.Of(ctx))
	s = &Stub{Model: &Model{engine: c.engine, store: host.NewStore(host.Snapshot{})}, cluster: c}
	s.Signature = newSignature(c.engine, saved.Signature{Key: o.key, Inputs: o.inputs, Outputs: o.outputs, Func: fn})
	s.Signature.prepared.Store(&prepared{
		results:   o.results,
		body:      &block{args: o.outer.in, results: o.outer.out, steps: []step{{action: c}}},
		registers: make([]host.Value, o.registers),
		fresh:     o.fresh,
	})
	return s, nil
}

// Serves reports whether the stub has a program for some inputs. It keeps any that it has.
func (s *Stub) Serves(ctx context.Context, inputs map[string]*tensor.Tensor) bool {
	if s.caching == nil || s.acquire() != nil {
		return false
	}
	defer func() { _ = s.release() }()
	p, c := s.Signature.prepared.Load(), s.cluster
	f := p.begin(ctx, s.engine)
	defer p.end(f)
	for i, name := range s.Signature.Inputs {
		if inputs[name] == nil {
			return false
		}
		f.values[p.body.args[i]] = inputs[name]
	}
	if c.cached(c.keyOf(f)) != nil {
		return true
	}
	if s.sealed.Load() || s.programs.Len() >= cachedPrograms/2 {
		return false
	}
	err := diag.Try(diag.Location{}, func() {
		e := c.exampleOf(f, f.inputs)
		s.compilations.await(ctx, cacheKey{cluster: c, inputs: e.key}, func(ctx context.Context) {
			if c.cached([]byte(e.key)) == nil && !c.restore(ctx, e) {
				s.Seal()
			}
		})
	})
	return err == nil && c.cached(f.key) != nil
}

// Seal has the stub look for no more programs, since the whole model is at hand.
func (s *Stub) Seal() { s.sealed.Store(true) }
