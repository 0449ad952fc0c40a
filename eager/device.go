package eager

import (
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
	executor "github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/handle"
	"github.com/tensorlathe/lathe/tensor"
)

// Device holds tensors and runs ops on them. It is one of three: what [Open] starts, a [Parallel] one, or
// the one that records a function as it is traced.
type Device struct {
	name string

	ctx     context.Context
	model   *executor.Model
	kernels *lru.Cache[string, *kernel]
	active  activeTraces

	members []*Device
	trace   *trace
}

// keptKernels bounds the combinations of op, attributes and dtypes that a device has ready.
const keptKernels = 1024

// Open starts a device. Its options are [lathe.WithDevice], [lathe.WithThreads], [lathe.WithLimits] and
// [lathe.WithMemoryBudget], with the same defaults as for a model. Once ctx is cancelled, its ops end soon
// with that error.
func Open(ctx context.Context, options ...lathe.Option) (*Device, error) {
	model, err := handle.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return newDevice(ctx, model.Device().String(), model), nil
}

func newDevice(ctx context.Context, name string, model *executor.Model) *Device {
	return &Device{name: name, ctx: ctx, model: model, kernels: diag.Must(lru.New[string, *kernel](keptKernels))}
}

// String returns the device's name, such as "cpu" or "parallel(cpu, cpu)".
func (d *Device) String() string {
	if d == nil {
		return "no device"
	}
	if d.members == nil {
		return d.name
	}
	names := make([]string, len(d.members))
	for i, member := range d.members {
		names[i] = member.String()
	}
	return "parallel(" + strings.Join(names, ", ") + ")"
}

// Close releases the threads and the code of a device that Open started. Its tensors can still be read.
func (d *Device) Close() error {
	if d == nil || d.model == nil {
		return nil
	}
	d.kernels.Purge()
	return d.model.Close()
}

var errNoDevice error = diag.InvalidInput.Errorf("the device is nil, or was not opened")

func (d *Device) valid() bool {
	return d != nil && (d.model != nil || d.members != nil || d.trace != nil)
}

// From returns a handle that shares the elements of t, which must not change afterwards. On a parallel device
// each member has the same value, and in a trace it is a constant.
func (d *Device) From(t *tensor.Tensor) *Tensor {
	switch {
	case !d.valid():
		return failed(errNoDevice)
	case t == nil || t.DType() == 0:
		return failed(diag.InvalidInput.Errorf("the tensor is nil, or has no type"))
	case d.trace != nil:
		return d.trace.capture(d.trace.base.From(t))
	case d.members == nil:
		return &Tensor{device: d, value: t}
	}
	components := make([]*Tensor, len(d.members))
	for i, member := range d.members {
		components[i] = member.From(t)
	}
	return d.Pack(components...)
}

// New returns a tensor of the given shape on a device. It shares values, which must not change afterwards.
func New[T tensor.Element](d *Device, values []T, shape ...int) *Tensor {
	t, err := tensor.New(values, shape...)
	if err != nil {
		return failed(diag.InvalidInput.Wrap(err))
	}
	return d.From(t)
}
