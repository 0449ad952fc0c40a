// Package handle lets one public package reach what another's types hold, without exporting it.
//
// A public type embeds a struct of this package under an unexported alias. It thus gains an unexported method,
// which only the functions here can call, and the compiler checks each use.
package handle

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime"
)

// Model is embedded in a lathe.Model.
type Model struct{ running func() *runtime.Model }

// NewModel returns a handle on a loaded model.
func NewModel(running *runtime.Model) Model {
	return NewDeferredModel(func() *runtime.Model { return running })
}

// NewDeferredModel returns a handle on a model that load gives, or fails to give by throwing.
func NewDeferredModel(load func() *runtime.Model) Model { return Model{running: load} }

func (m Model) model() Model { return m }

// Running returns what runs a lathe.Model. It may throw.
func Running(m interface{ model() Model }) *runtime.Model { return m.model().running() }

// Settings are what options can set for a device, whatever it runs.
type Settings struct {
	Config runtime.Config
	Limits *limit.Limits // Nil keeps those of the context.
}

// Within returns ctx with the chosen limits.
func (s Settings) Within(ctx context.Context) context.Context {
	if s.Limits == nil {
		return ctx
	}
	return limit.With(ctx, *s.Limits)
}

// Option is embedded in a lathe.Option.
type Option struct {
	name      string
	configure func(*Settings)
}

// NewOption returns a handle on the named option. configure is nil unless the option applies to a device. It
// throws if the option's value is out of range.
func NewOption(name string, configure func(*Settings)) Option {
	return Option{name: name, configure: configure}
}

func (o Option) option() Option { return o }

type optionHolder interface{ option() Option }

// Name returns the name of the function that made a lathe.Option.
func Name(o optionHolder) string { return o.option().name }

// Configure applies a lathe.Option to a device's settings, and reports whether it concerns them.
func Configure(settings *Settings, o optionHolder) bool {
	configure := o.option().configure
	if configure != nil {
		configure(settings)
	}
	return configure != nil
}

// Start returns a model with no signatures, on the device that some lathe.Options describe.
func Start[O optionHolder](ctx context.Context, options []O) (_ *runtime.Model, err error) {
	defer diag.InvalidInput.Catch(&err)
	var settings Settings
	for _, option := range options {
		applies := Configure(&settings, option)
		isZero := Name(option) == ""
		diag.Require(applies || isZero, "the option %s does not apply to a device", Name(option))
	}
	return runtime.Load(settings.Within(ctx), ir.NewModule(), settings.Config)
}
