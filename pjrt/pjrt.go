// Package pjrt runs models on XLA's devices, such as GPUs and TPUs, through a PJRT plugin:
//
//	model, err := lathe.Load(ctx, "saved_model", lathe.WithDevice(pjrt.Device("xla_cuda_plugin.so")))
//
// It needs no cgo, but a program that imports it is linked dynamically. A plugin is native code that runs
// with all the rights of the process: load only one that you trust.
package pjrt

import (
	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/xla"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/runtime"
)

// Option adjusts [Device] or [List].
type Option struct{ set func(*xla.Config) }

const maxReplicas = 1024

// WithReplicas spreads each batch over this many of the plugin's devices. The results are those that one
// device would give, even where a model mixes the items of a batch. A batch that does not divide evenly runs
// on one device.
func WithReplicas(count int) Option {
	return Option{func(c *xla.Config) {
		diag.Require(count >= 1 && count <= maxReplicas,
			"a model can have 1 to %d replicas, not %d", maxReplicas, count)
		c.Replicas = count
	}}
}

// WithClientOption passes one of the plugin's own options to it, such as a GPU's "memory_fraction".
func WithClientOption[T string | int64 | float32 | bool](name string, value T) Option {
	return Option{func(c *xla.Config) { c.Options[name] = value }}
}

func configure(path string, options []Option) (config xla.Config, err error) {
	defer diag.Catch(&err)
	config = xla.Config{Path: path, Options: map[string]any{}}
	for _, option := range options {
		if option.set != nil {
			option.set(&config)
		}
	}
	return config, nil
}

// Device returns the device of the plugin whose shared library is at path. The plugin is loaded with the
// first model, so it is [lathe.Load] that reports one that is missing or unfit.
func Device(path string, options ...Option) lathe.Device {
	config, err := configure(path, options)
	return runtime.NewDevice("pjrt:"+path, func(int) (backend.Device, error) {
		if err != nil {
			return nil, err
		}
		return xla.Open(config)
	})
}

// Description is one of a plugin's devices.
type Description struct {
	ID       int    `json:"id"`
	Platform string `json:"platform"` // Such as "cpu", "cuda" or "tpu".
	Kind     string `json:"kind"`     // The model of the hardware.
}

// List returns the devices of a plugin that this process can use.
func List(path string, options ...Option) ([]Description, error) {
	config, err := configure(path, options)
	if err != nil {
		return nil, err
	}
	found, err := xla.Devices(config)
	var descriptions []Description
	for _, device := range found {
		descriptions = append(descriptions, Description(device))
	}
	return descriptions, err
}
