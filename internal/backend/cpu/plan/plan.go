// Package plan turns a StableHLO function into steps over buffers, for any device that runs on the CPU.
//
// Reshapes, transposes, slices and broadcasts become views, and cost nothing. Nearly all arithmetic
// becomes one kind of step, the [Nest]: loops over strided views, with an optional reduction and an
// expression to finish each result. Padding is a larger buffer that the producer writes into, so a
// convolution or a pool is a plain nest too. Fusion then merges nests, and what is left of the
// temporary buffers is laid out in one arena.
package plan

import (
	"math"
	"sync"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Plan is a function as a list of steps.
type Plan struct {
	Steps     []Step
	ArenaSize int     // In bytes.
	Demand    *Demand // Nil unless the function is padded.

	inputs []*Buffer // Of a strip's shape.
}

// Target is what planning needs to know of a device.
type Target struct {
	// Name tells apart the devices that plan or pack differently.
	Name string
	// Class sorts nests by how the device runs them. Only nests of one class are fused, so that an op
	// which the device runs slowly does not take others with it.
	Class func(*Nest) int
	// Threads is how many share a step, and Lanes how many floats one instruction takes.
	Threads, Lanes int
	// Cache is the bytes of cache that a thread has to itself. With 0, nothing is run in strips.
	Cache int
	// InOrder means that no work may be put off past other work; see backend.InOrder.
	InOrder bool
	// Pairs means that products of int16 with constants are fast. ByteData is the type of the bytes whose
	// products with constant int8 are faster still, or 0.
	Pairs    bool
	ByteData tensor.DType
	// ByteWindows means that such products are fast in a depthwise convolution too; see Nest.IsDepthwise.
	ByteWindows bool
	// PairedColumns means that a product is fast if it HasPairs.
	PairedColumns bool
}

// Build plans a block whose shapes are static. The plan's inputs are the block's arguments and then
// the values, other than constants, that it captures. padding may be nil. Build throws if it cannot.
func Build(block *ir.Block, target Target, padding *backend.Padding) *Plan {
	recast(block)
	defer readAhead(block, target)()
	return build(block, target, padding)
}

// readAhead has another thread compute the small constants, which remember their contents. It returns the function
// that waits for that.
func readAhead(block *ir.Block, target Target) (wait func()) {
	var small []*ir.Constant
	for op := range block.Ops() {
		if op.Has(ir.ConstantLike) && target.Threads > 1 {
			if c := op.Out(0).Constant(); c != nil && c.Small() && c.Splat() == nil {
				small = append(small, c)
			}
		}
	}
	var reading sync.WaitGroup
	if len(small) > 0 {
		reading.Go(func() {
			_ = diag.Try(diag.Location{}, func() { // Whoever needs a constant that fails reports it.
				for _, c := range small {
					c.Must()
				}
			})
		})
	}
	return reading.Wait
}

func build(block *ir.Block, target Target, padding *backend.Padding) *Plan {
	p := &Plan{}
	steps := translate(block, target)
	steps = fuse(steps, target)
	if !target.InOrder {
		steps = findAttention(steps, target, padding)
	}
	if padding == nil { // A demand is traced through buffers that are written whole.
		prune(steps)
	}
	steps = narrowIntegers(steps, target)
	steps = arrange(steps)
	if padding != nil {
		p.Demand = analyzeDemand(steps, block.Returned(), *padding)
	}
	if padding != nil { // The rows that a call needs would lie in the first bands.
		p.Steps = formStrips(steps, target)
	} else {
		const longRun = 6 // A chain would cut it in pieces.
		steps = formBands(pairMatrices(steps, target), target, longRun, target.Cache)
		steps = formSlabs(steps, target)
		p.Steps = formBands(formStrips(steps, target), target, 2, math.MaxInt)
	}
	for _, step := range p.Steps {
		step.checkBounds()
	}
	p.ArenaSize = placeBuffers(p.Steps)
	return p
}

// Storage is where a buffer lives.
type Storage uint8

// The places.
const (
	Arena    Storage = iota // At Buffer.Place bytes into the arena.
	Input                   // The caller's input number Buffer.Place.
	Output                  // The caller's output number Buffer.Place.
	Constant                // In Buffer.Constant.
	Counting                // Nowhere: element i is the int32 i.
)

// Buffer is a run of elements. All its writers come before its readers.
type Buffer struct {
	Storage  Storage
	Place    int
	Type     tensor.DType
	Count    int
	Constant *ir.Constant
	Nibbles  bool     // Whether four bits hold each integer of a constant.
	Encoded  *Encoded // Set if a constant has a smaller form.
	// Next, unless it is 0, is the distance to the elements that will be wanted after those at hand.
	Next  int
	Frame Frame // Set if the buffer holds images in a border of zeros.

	narrow *Buffer // The same constant integers in a narrower type, if they were widened from one.
	slack  int     // The elements at its end that nothing writes.
}

// Frame describes padded images.
type Frame struct {
	Image, Line, Pixel int // The elements of each.
	// Lines before Top and from Bottom on are zeros, and so are such pixels.
	Top, Bottom, Left, Right int
}

// Size returns the buffer's bytes.
func (b *Buffer) Size() int { return b.Count * b.Type.Size() }

// Step is a *Nest, *Strips, *Attention, *Move, *Sort, *Check, *Control or *Evaluate.
type Step interface {
	// Location returns the nodes whose work the step does.
	Location() diag.Location
	buffers() (reads, writes []*Buffer)
	// checkBounds throws unless every access lies within its buffer. Generated code relies on it.
	checkBounds()
}

type located struct{ loc diag.Location }

func (l located) Location() diag.Location { return l.loc }
