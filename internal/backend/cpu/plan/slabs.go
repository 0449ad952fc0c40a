package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// On a small image, strips would spend much of their time on the lines that they share. But a depthwise window or a pool
// treats each channel by itself, and the nest before it can make any of the channels alone. So such nests are cut into
// slabs of channels, which share nothing, and of which each needs only its own weights.

// channelRun is a nest with windows, the nests that write its image, and perhaps some that read its results.
type channelRun struct {
	nests    []*Nest // Their last outer loop is over the channels.
	image    *Buffer
	channels int
}

func formSlabs(steps []Step, target Target) []Step {
	if target.Cache == 0 {
		return steps
	}
	f := newFuser(steps, target)
	for place := range steps {
		r, first := f.channelRunAround(place)
		if r == nil {
			continue
		}
		if strips := r.cutUp(r.slabsFor(steps[place].(*Nest), target), target); strips != nil {
			last := first + len(r.nests) - 1
			for member := first; member < last; member++ {
				f.set(member, nil)
			}
			f.set(last, strips)
		}
	}
	return f.ordered()
}

// channelRunAround returns the run of the windows at a place, and where it starts. It is nil if they have none.
func (f *fuser) channelRunAround(place int) (r *channelRun, first int) {
	windows, ok := f.steps[place].(*Nest)
	if !ok || len(windows.Inner()) != 2 || windows.Outer < 3 || len(windows.Operands) == 0 {
		return nil, 0
	}
	image, channel := windows.Operands[0], windows.Outer-1
	writers := f.writers[image.Buffer]
	if image.Strides[channel] != 1 || len(writers) == 0 || len(f.readers[image.Buffer]) != 1 {
		return nil, 0
	}
	r, first = &channelRun{image: image.Buffer, channels: windows.Dims[channel]}, place-len(writers)
	for at := first; at <= place; at++ {
		if at < place && !writers[at] || !r.add(f.steps[at]) {
			return nil, 0
		}
	}
	for at := place + 1; f.readers[windows.Store.Buffer][at] && r.add(f.steps[at]); {
		at++
	}
	return r, first
}

// add reports whether a step could join the run. It can if a channel reaches only its own part of what the run writes.
func (r *channelRun) add(step Step) bool {
	n, ok := step.(*Nest)
	if !ok || n.Dims[n.Outer-1]%r.channels != 0 {
		return false
	}
	n = n.clone()
	n.split(n.Outer-1, r.channels)
	if !r.keepsToChannel(n, n.Store.View) {
		return false
	}
	for _, operand := range n.Operands {
		isWritten := slices.ContainsFunc(r.nests, func(writer *Nest) bool { return writer.Store.Buffer == operand.Buffer })
		if isWritten && !r.keepsToChannel(n, operand) {
			return false
		}
	}
	r.nests = append(r.nests, n)
	return true
}

// keepsToChannel reports whether a view reaches, for channel c, only elements that are c past a multiple of the channels.
func (r *channelRun) keepsToChannel(n *Nest, v View) bool {
	for d, stride := range v.Strides {
		if d != n.Outer-1 && n.Dims[d] > 1 && stride%r.channels != 0 {
			return false
		}
	}
	return v.Strides[n.Outer-1] == 1 && v.Offset%r.channels == 0
}

// slabsFor returns how many slabs pay, which may be none.
func (r *channelRun) slabsFor(windows *Nest, target Target) int {
	lines, shared := dense.Count(windows.Dims[:windows.Outer-2]), windows.Inner()[0]-1
	const linesPerShared = 2 // In a thread's strip.
	mostLines := linesPerShared * shared * max(target.Threads, 2)
	// Strips could run on through the next product with their results still on their core, unless all are needed first.
	if isPooled := r.nests[len(r.nests)-1].Store.Buffer != windows.Store.Buffer; isPooled || target.Threads == 1 {
		mostLines *= 2
	}
	if lines > mostLines {
		return 0
	}
	bytes, room := r.image.Size()+windows.Store.Buffer.Size(), target.Cache/2
	return target.Threads * dense.CeilDiv(bytes, room*target.Threads)
}

// cutUp returns nil if the slabs would be too few or too thin.
func (r *channelRun) cutUp(slabs int, target Target) *Strips {
	unit := target.Lanes
	if r.image.Type.Size() == 1 {
		unit *= 2 // A tile of bytes is that wide.
	}
	units := dense.CeilDiv(r.channels, unit)
	if slabs < 2 || units < 2*slabs {
		return nil
	}
	slab := func(index int) []*Nest {
		first, end := index*units/slabs*unit, min((index+1)*units/slabs*unit, r.channels)
		return r.slab(first, end-first)
	}
	isInside := func(b *Buffer) bool { return b == r.image }
	return inStrips(r.nests, isInside, dense.Map(dense.Iota(slabs), slab), target.Cache)
}

// slab returns the nests for some channels, with an image that holds no others.
func (r *channelRun) slab(first, count int) []*Nest {
	thin := func(elements int) int { return elements / r.channels * count }
	image := &Buffer{Type: r.image.Type, Count: thin(r.image.Count)}
	if f := r.image.Frame; f.Pixel == r.channels {
		f.Image, f.Line, f.Pixel = thin(f.Image), thin(f.Line), count
		image.Frame = f
	}
	return dense.Map(r.nests, func(n *Nest) *Nest {
		part := n.part(n.Outer-1, first, count)
		move := func(v *View) {
			if v.Buffer == r.image {
				*v = View{image, thin(v.Offset - first), dense.Map(v.Strides, thin)}
				v.Strides[n.Outer-1] = 1
			}
		}
		for i := range part.Operands {
			move(&part.Operands[i])
		}
		move(&part.Store.View)
		return part
	})
}
