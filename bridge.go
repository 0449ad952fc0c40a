package lathe

import (
	"context"
	"reflect"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
)

// Package eager reaches these through the runtime, so that they need not be exported.
func init() {
	runtime.Of = func(model any) *runtime.Model { return model.(*Model).running }
	runtime.Start = func(ctx context.Context, options any) (_ *runtime.Model, err error) {
		defer diag.Catch(&err)
		chosen := diag.Must(apply(loading, options.([]Option)))
		diag.Require(reflect.ValueOf(chosen.reading).IsZero(), "an option that chooses a part of a model does not apply to a device")
		return runtime.Load(chosen.within(ctx), ir.NewModule(), runtime.Config{Device: chosen.device, Threads: chosen.threads, MemoryBudget: chosen.writing.MemoryBudget})
	}
}
