// Package limit bounds what a model may ask of the process that hosts it. The limits travel in a context.
package limit

import (
	"cmp"
	"context"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Limits bound a model. A field that is zero has its default, which is well above any real model's needs.
type Limits struct {
	// Size is the most bytes in a model's file, and in all of its weights. The default is 16 GiB.
	Size int64
	// Memory is the most bytes in one tensor, and in the temporary values of one call. The default is 8 GiB.
	Memory int64
	// Ops is the most ops in a model, once each call has its own copy of its function. The default is 2 million.
	Ops int
	// Rank is the most dimensions in a tensor. The default is 32.
	Rank int
	// Nesting is the most loops and branches within one another. The default is 32.
	Nesting int
}

// Context carries limits. Unlike context.WithValue, it can live in memory that is used again.
type Context struct {
	context.Context
	Limits Limits
}

type key struct{}

// Value implements context.Context.
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return &c.Limits
	}
	return c.Context.Value(k)
}

// With returns a context with these limits.
func With(ctx context.Context, limits Limits) context.Context { return &Context{ctx, limits} }

// Of returns a context's limits, with the defaults filled in.
func Of(ctx context.Context) (l Limits) {
	if ctx != nil {
		if given, ok := ctx.Value(key{}).(*Limits); ok {
			l = *given
		}
	}
	return Limits{
		Size: min(cmp.Or(l.Size, 16<<30), math.MaxInt), Memory: min(cmp.Or(l.Memory, 8<<30), math.MaxInt),
		Ops: cmp.Or(l.Ops, 2_000_000), Rank: cmp.Or(l.Rank, 32), Nesting: cmp.Or(l.Nesting, 32),
	}
}

// Exceeded returns the refusal of something that is past the limit with this flag's name.
func Exceeded(name, format string, args ...any) error {
	return diag.Limit.Errorf(format, args...).
		Fix("if the model is sound, raise --max-%s, or use WithLimits in Go", name)
}

func checkBytes(name, what string, bytes float64, most int64) {
	if bytes > float64(most) {
		needed := humanize.IBytes(uint64(min(bytes, math.MaxInt64)))
		allowed := humanize.IBytes(uint64(most))
		diag.Throw(Exceeded(name, "%s would take %s, more than the limit of %s", what, needed, allowed))
	}
}

// CheckSize throws if a part of the stored model is too large.
func CheckSize(ctx context.Context, what string, bytes int64) {
	checkBytes("size", what, float64(bytes), Of(ctx).Size)
}

// CheckMemory throws if something that a call needs is too large.
func CheckMemory(ctx context.Context, what string, bytes int64) {
	checkBytes("memory", what, float64(bytes), Of(ctx).Memory)
}

// Bytes returns the memory that a tensor of a type takes at least, if it has any elements. It cannot overflow.
func Bytes(t *ir.Type) float64 {
	bytes := float64(max(t.DType().Size(), 1))
	if t.Elem() == ir.String {
		bytes = 16
	}
	for _, size := range t.Shape() {
		bytes *= float64(max(size, 1))
	}
	return bytes
}

// Held returns the bytes of a tensor's elements.
func Held(t *tensor.Tensor) int64 {
	bytes := int64(len(t.Bytes()))
	if t.DType() == tensor.String {
		for _, text := range dense.Values[string](t) {
			bytes += int64(len(text))
		}
	}
	return bytes
}

// CheckTypes throws if a value's rank, or what is known of its size, is too large.
func CheckTypes(l Limits, values []*ir.Value) {
	for _, value := range values {
		t := value.Type()
		if t.Rank() > l.Rank {
			diag.Throw(Exceeded("rank", "a tensor has %d dimensions, more than the limit of %d", t.Rank(), l.Rank))
		}
		if t.Ranked() && Bytes(t) > float64(l.Memory) && t.Count() != 0 {
			checkBytes("memory", "a tensor of "+t.Describe(), Bytes(t), l.Memory)
		}
	}
}

// Check refuses a module that is past a limit.
func Check(ctx context.Context, m ir.Module) (err error) {
	var at *ir.Op
	defer func() {
		if at != nil {
			err = diag.Locate(at.Loc, err)
		}
	}()
	defer diag.Catch(&err)
	l, ops := Of(ctx), 0
	var check func(block *ir.Block, depth int)
	check = func(block *ir.Block, depth int) {
		if depth > l.Nesting {
			diag.Throw(Exceeded("nesting", "loops and branches lie more than %d deep", l.Nesting))
		}
		CheckTypes(l, block.Args())
		for at = range block.Ops() {
			if ops++; ops > l.Ops {
				diag.Throw(Exceeded("ops", "the model has more than %d ops", l.Ops))
			}
			CheckTypes(l, at.Results())
			for _, region := range at.Regions() {
				check(region, depth+1)
			}
		}
	}
	check(m.Body(), -1)
	return nil
}
