package runtime

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/capacity"
	"github.com/tensorlathe/lathe/tensor"
)

const (
	// exactShapes is how many shapes of a cluster get programs of their own before any is padded.
	exactShapes = 2
	// maxVariants bounds the attempts at a padded program for one cluster.
	maxVariants = 64
	// maxOversize is how much larger than it needs a capacity may be, for a call to do without a new program.
	maxOversize = 8
	// maxVarying is the largest size that gets a capacity.
	maxVarying = 1 << 24
)

// variation finds out which sizes of a cluster's inputs vary, and holds the padded programs for them.
type variation struct {
	// variants only grows, and a call takes the first that fits. So a shape keeps its program, and with it its
	// rounding.
	variants atomic.Pointer[[]*variant]

	mutex  sync.Mutex
	form   string // Of the inputs that the rest describes.
	first  []int
	varies []bool
	shapes int
}

// variant is an attempt at a program for some capacities.
type variant struct {
	form              string
	sizes, capacities []int // Where a capacity is 0, a call must have the size.
	ahead             bool  // It was asked for ahead of traffic, and serves any call that fits.
	program           *paddedProgram
}

// describe sets the frame's sizes to the numbers of some inputs that may vary, and its form to all else about them.
func (c *cluster) describe(f *frame, inputs []*tensor.Tensor) {
	f.form, f.sizes = f.form[:0], f.sizes[:0]
	for i, input := range inputs {
		f.form = append(f.form, byte(input.DType()), byte(input.Rank()))
		for axis := range input.Rank() {
			f.sizes = append(f.sizes, input.Dim(axis))
		}
		switch {
		case !slices.Contains(c.deciding, i):
		case capacity.HasSizes(input):
			f.form = append(f.form, byte(input.Len()))
			f.sizes = append(f.sizes, dense.Ints(input)...)
		default:
			f.form = append(f.form, input.Bytes()...)
		}
	}
}

// padded returns the padded program for a call that has no exact one, or nil. It binds the frame to it.
func (c *cluster) padded(f *frame, inputs []*tensor.Tensor) *paddedProgram {
	c.describe(f, inputs)
	tried := c.variation.list()
	if v := choose(tried, f); v != nil {
		return v.program
	}
	varies := c.variation.observe(string(f.form), f.sizes, f.ahead)
	if varies == nil {
		return nil
	}
	example := c.exampleOf(f, inputs)
	wanted := &variant{form: string(f.form), sizes: slices.Clone(f.sizes), ahead: f.ahead}
	wanted.capacities = capacitiesFor(example.inputs, varies)
	for slices.Max(wanted.capacities) > 0 && len(tried) < maxVariants && !slices.ContainsFunc(tried, wanted.repeats) {
		known := len(tried)
		c.engine.compilations.await(f.host.Context, &c.variation, func(ctx context.Context) {
			if variants := c.variation.list(); len(variants) == known {
				c.addVariant(ctx, variants, wanted, example)
			}
		})
		tried = c.variation.list()
		if v := choose(tried, f); v != nil {
			return v.program
		}
	}
	return nil
}

func (c *cluster) addVariant(ctx context.Context, variants []*variant, wanted *variant, e example) {
	added := *wanted
	if added.program = c.compilePadded(ctx, e.inputs, wanted.capacities); added.program == nil {
		// Wrong inputs fail here too, and must not be held against the capacities.
		c.compileExact(ctx, e)
	}
	c.variation.variants.Store(new(append(slices.Clip(variants), &added)))
}

func (v *variation) list() []*variant {
	if variants := v.variants.Load(); variants != nil {
		return *variants
	}
	return nil
}

// observe notes a new shape. It returns which sizes have varied, or nil if it is too early to pad.
func (v *variation) observe(form string, sizes []int, ahead bool) []bool {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.first == nil || v.form != form {
		v.form, v.first, v.varies, v.shapes = form, slices.Clone(sizes), make([]bool, len(sizes)), 0
	}
	for i, size := range sizes {
		v.varies[i] = v.varies[i] || size != v.first[i]
	}
	v.shapes++
	if !slices.Contains(v.varies, true) || v.shapes <= exactShapes && !ahead {
		return nil
	}
	return slices.Clone(v.varies)
}

// choose returns the first variant that serves the frame's call, or that was refused for calls like it.
func choose(variants []*variant, f *frame) *variant {
	for _, v := range variants {
		if v.fits(f) && (v.program == nil || v.program.function.Bind(&f.binding, f.sizes)) {
			return v
		}
	}
	return nil
}

func (v *variant) fits(f *frame) bool {
	if v.form != string(f.form) || f.ahead && !v.ahead {
		return false
	}
	oversize := 1
	if v.program != nil && v.program.function.Skips {
		oversize = maxOversize
	}
	for i, size := range f.sizes {
		switch capacity := v.capacities[i]; {
		case capacity == 0:
			if size != v.sizes[i] {
				return false
			}
		case size < 0 || size > capacity:
			return false
		case v.ahead && v.program != nil:
		case size <= 1 || isOversized(capacity, size, oversize):
			return false
		}
	}
	return true
}

// isOversized counts doublings, so the little more that long rows get does not count against them.
func isOversized(capacity, size, factor int) bool {
	return bits.Len(uint(capacity)) > bits.Len(uint(factor*capacityFor(size, leastCapacity)))
}

// repeats reports whether another variant was made from the same call.
func (v *variant) repeats(other *variant) bool {
	return v.form == other.form && v.ahead == other.ahead && slices.Equal(v.sizes, other.sizes)
}

// capacitiesFor returns a capacity for each size that varies, and 0 for the others. Sizes of 0 and 1 get none: they
// broadcast, and allow other kernels.
func capacitiesFor(inputs []capacity.Input, varies []bool) (capacities []int) {
	for _, input := range inputs {
		first := len(capacities)
		for i, size := range capacity.AppendSizes(nil, input) {
			isLength := input.Value != nil && i < len(input.Shape)
			if !varies[first+i] || size <= 1 || size > maxVarying || isLength {
				capacities = append(capacities, 0)
				continue
			}
			least := leastCapacity
			if i == 0 && input.Value == nil && hasCostlyRows(input.Shape, varies[first:]) {
				least = 2
			}
			capacities = append(capacities, capacityFor(size, least))
		}
	}
	return capacities
}

// hasCostlyRows reports whether unused capacity in a batch would take much memory.
func hasCostlyRows(shape []int, varies []bool) bool {
	const manyElements = 4096
	return slices.Contains(varies[1:len(shape)], true) || dense.Count(shape[1:]) >= manyElements
}

const leastCapacity = 16

// capacityFor doubles. Long rows get a little more, or their starts would all share a few sets of the cache.
func capacityFor(size, least int) int {
	const long, extra = 256, 16
	if size > long {
		size -= extra
	}
	capacity := max(least, 1<<bits.Len(uint(size-1)))
	if capacity >= long {
		capacity += extra
	}
	return capacity
}
