// Package portable runs plans in plain Go, on any system. It interprets a nest's expressions on a few
// hundred elements at a time, so the cost of interpreting is shared among them.
package portable

import (
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
)

// New returns the device. With 0 threads it uses as many as the process may.
func New(threads int) backend.Device {
	return runner.New(threads, plan.Target{Class: func(*plan.Nest) int { return 0 }}, Compile)
}
