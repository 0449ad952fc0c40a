package bench

import (
	"context"
	"slices"
	"time"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
)

// Profile describes where the time of a call goes.
type Profile struct {
	PeakGFLOPs float64 `json:"peak_gflops"` // Of one core, as measured; 0 where no code is generated.
	Steps      []Step  `json:"steps"`
}

// Step is one step of a device's programs. Its figures are for one call of the model.
type Step struct {
	What  string   `json:"what"`
	Nodes []string `json:"nodes"`
	Runs  int      `json:"runs"`
	Time  float64  `json:"ms"`
	Flops int64    `json:"flops"`
	// PlainGo marks a step that did not run on generated code.
	PlainGo bool `json:"plain_go"`
}

// GFLOPs returns the rate of the step's arithmetic.
func (s Step) GFLOPs() float64 { return float64(s.Flops) / s.Time / 1e6 }

// Profiled makes some calls, and gives each step its median time.
func Profiled(ctx context.Context, calls int, call func(context.Context) error) (*Profile, error) {
	var steps []backend.StepProfile
	var times [][]time.Duration
	var collected backend.Profile
	for range calls {
		if err := call(backend.WithProfile(ctx, &collected)); err != nil {
			return nil, err
		}
		before := steps
		steps = collected.Steps()
		for i, step := range steps {
			if i < len(before) {
				times[i] = append(times[i], step.Time-before[i].Time)
			} else {
				times = append(times, []time.Duration{step.Time})
			}
		}
	}
	peak, err := cpu.PeakFlops()
	profile := &Profile{PeakGFLOPs: peak / 1e9}
	for i, step := range steps {
		slices.Sort(times[i])
		runs, nodes := step.Runs/len(times[i]), append([]string{step.Where.String()}, step.Where.Fused...)
		median := times[i][len(times[i])/2]
		profile.Steps = append(profile.Steps, Step{
			PlainGo: step.PlainGo,
			What:    step.What,
			Nodes:   nodes,
			Runs:    runs,
			Time:    median.Seconds() * 1e3,
			Flops:   step.Flops * int64(runs),
		})
	}
	return profile, err
}
