package backend

import (
	"context"
	"sync"
	"time"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Profile collects the time that each step of a device's programs takes.
type Profile struct {
	mutex sync.Mutex
	steps []*StepProfile
	byKey map[any]*StepProfile
}

// StepProfile is one step's share of a profile.
type StepProfile struct {
	What  string // The kind of step and its sizes.
	Where diag.Location
	Flops int64 // In one run, at 2 for a multiply-add. Only sums of products are counted.
	Runs  int
	Time  time.Duration // Of all the runs.
	// PlainGo is set if any run did work outside generated code.
	PlainGo bool
}

type profileKey struct{}

// WithProfile returns a context under which devices report to a profile.
func WithProfile(ctx context.Context, p *Profile) context.Context {
	return context.WithValue(ctx, profileKey{}, p)
}

// ProfileOf returns the profile of a context, or nil.
func ProfileOf(ctx context.Context) *Profile {
	p, _ := ctx.Value(profileKey{}).(*Profile)
	return p
}

// Add records one run of the step that key identifies. It calls describe the first time.
func (p *Profile) Add(key any, took time.Duration, generated bool, describe func() StepProfile) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	step := p.byKey[key]
	if step == nil {
		if p.byKey == nil {
			p.byKey = map[any]*StepProfile{}
		}
		step = new(describe())
		p.steps, p.byKey[key] = append(p.steps, step), step
	}
	step.Runs++
	step.PlainGo = step.PlainGo || !generated
	step.Time += took
}

// Steps returns the steps in the order in which they first ran.
func (p *Profile) Steps() []StepProfile {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	steps := make([]StepProfile, len(p.steps))
	for i, step := range p.steps {
		steps[i] = *step
	}
	return steps
}
