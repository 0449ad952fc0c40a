package runner

import (
	"sync"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ref finds a buffer's memory in a call.
type Ref struct {
	storage     plan.Storage
	place, size int
	blob        *Blob
}

// Fixed returns the memory of a constant, which is the same in all calls, or else nil.
func (r Ref) Fixed() []byte {
	if r.blob == nil {
		return nil
	}
	return r.blob.data
}

// Blob is constant memory that programs share.
type Blob struct {
	data  []byte
	owner any       // What keeps data alive, if that is outside Go's heap.
	entry cache.Key // Unless it is zero, data is this entry of the cache.
}

// Table returns constant memory that belongs to one step.
func Table(data []byte) Ref { return Ref{storage: plan.Constant, blob: &Blob{data: data}} }

// SharedTable is Table for memory that a key decides.
func (l *Linker) SharedTable(key string, build func() []byte) Ref {
	return Ref{storage: plan.Constant, blob: l.device.weights.Get(key, func() *Blob { return &Blob{data: build()} })}
}

// Ref returns the reference to a buffer, loading it if it is a constant.
func (l *Linker) Ref(b *plan.Buffer) Ref {
	if b.Storage != plan.Constant {
		return Ref{storage: b.Storage, place: b.Place, size: b.Size()}
	}
	return l.Weights(b.Constant, Layout{Size: b.Size()})
}

// Layout is a form of a constant in memory.
type Layout struct {
	Name string // It decides what Fill makes of a constant. It is empty for the constant as it is.
	Size int
	// Fill lays a piece of the constant out in zeroed memory. Pieces start at multiples of Unit; see Constant.Scan.
	Fill func(dst []byte, first int, piece *tensor.Tensor)
	Unit int
}

// Weights returns a constant in a layout. As long as some program of the device uses it, it is not made again.
func (l *Linker) Weights(c *ir.Constant, layout Layout) Ref {
	form := form{constant: c, layout: layout.Name}
	var blob *Blob
	if l.restored != nil {
		blob = l.restored.blob(form, l.device)
	} else {
		blob = l.device.weights.Get(c.ID()+layout.Name, func() *Blob { return l.makeBlob(c, layout) })
		l.used.add(form, blob)
	}
	diag.Assert(len(blob.data) >= layout.Size, "a constant has %d bytes of %d", len(blob.data), layout.Size)
	return Ref{storage: plan.Constant, blob: blob}
}

// weightBytes estimates the memory that packing a function's matrices and filters takes.
func weightBytes(fn ir.Func) (size int) {
	for op := range fn.Walk() {
		if !op.Is(stablehlo.DotGeneral, stablehlo.Convolution) {
			continue
		}
		weights := op.In(1)
		if widened := weights.From(stablehlo.Convert); widened != nil {
			weights = widened.In(0)
		}
		if c := weights.Constant(); c != nil && c.Splat() == nil {
			if e := c.Encoding(); e != nil {
				c = e.Stored
			}
			size += c.Type().Count() / 8 * c.Bits()
		}
	}
	return size
}

// ownEntry is the size from which weights are an entry of the cache, which all their programs share. A program's
// smaller ones are one entry together.
const ownEntry = 256 << 10

func (l *Linker) makeBlob(c *ir.Constant, layout Layout) (blob *Blob) {
	if l.device.disk != nil && layout.Size >= ownEntry {
		c.Borrow(func(contents *tensor.Tensor) { blob = l.device.throughDisk(contents, layout) })
		return blob
	}
	if layout.Fill == nil {
		if data, inMemory := c.Pinned(); inMemory {
			return &Blob{data: data, owner: c}
		}
	}
	data, region, err := l.slabs.Allocate(layout.Size)
	diag.Must(0, diag.Limit.Wrap(err))
	if layout.Fill == nil {
		c.CopyTo(data)
	} else {
		c.Scan(layout.Unit, func(first int, piece *tensor.Tensor) { layout.Fill(data, first, piece) })
	}
	return &Blob{data: data, owner: region}
}

// throughDisk returns the cache's mapping of some weights, which it adds if need be.
func (d *Device) throughDisk(contents *tensor.Tensor, layout Layout) *Blob {
	key := cache.KeyOf(contents.Bytes()).With(contents.DType(), layout.Name)
	if blob := d.fromDisk(key); blob != nil {
		return blob
	}
	region := diag.Must(memory.NewRegion(layout.Size))
	if layout.Fill == nil {
		copy(region.Bytes(), contents.Bytes())
	} else {
		layout.Fill(region.Bytes(), 0, contents)
	}
	d.toDisk(key, region.Bytes())
	if blob := d.fromDisk(key); blob != nil {
		region.Close()
		return blob
	}
	d.regions.Add(region)
	return &Blob{data: region.Bytes(), owner: region, entry: key}
}

func (d *Device) fromDisk(key cache.Key) *Blob {
	return d.mapped.Get(string(key[:]), func() *Blob {
		data, region := d.disk.Map(key)
		if region == nil {
			return nil
		}
		d.regions.Add(region)
		return &Blob{data: data, owner: region, entry: key}
	})
}

// form names a constant in a layout, within one plan.
type form struct {
	constant *ir.Constant
	layout   string
}

// usedWeights lists the weights of a program that is to be stored. A nil one lists nothing.
type usedWeights struct {
	mutex sync.Mutex
	blobs map[form]*Blob
}

func (u *usedWeights) add(f form, blob *Blob) {
	if u != nil {
		u.mutex.Lock()
		defer u.mutex.Unlock()
		u.blobs[f] = blob
	}
}
