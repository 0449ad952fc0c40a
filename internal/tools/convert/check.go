package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/tools/compare"
)

// check holds what the source gives, with no optional rewrite, and judges other modules by that.
type check struct {
	*job
	calls []compare.Call
	// noise holds, for each call and output, how far the source's own result moves when its inputs change
	// by a few roundings. It is measured only once a result is off.
	noise     []map[string]float64
	scales    *compare.Scales
	undecided []error
}

const supplyInputs = "give typical inputs with --inputs FILE.npz, or leave the check out with --no-check"

// record runs the source. Where it cannot, that is noted, unless the fault is in the user's inputs.
func (j *job) record(ctx context.Context) (*check, error) {
	c := &check{job: j}
	source, err := compare.Load(ctx, j.source, j.model.Files)
	if err != nil {
		c.cannotDecide(diag.Errorf("the conversion is not checked, since lathe cannot run the source: %w", err))
		return c, ctx.Err()
	}
	defer source.Close()
	signatures := saved.Signatures(j.source)
	given, err := takers(signatures, j.Inputs)
	if err != nil {
		return nil, err
	}
	// The second round has other sizes, and meets the state that the first left.
	failed := map[string]error{}
	for round := range 2 {
		for _, s := range signatures {
			supplied := slices.Contains(given, s.Key)
			repeats := !source.Stateful() && (supplied || !compare.IsDynamic(s))
			if round > 0 && (repeats || errors.Is(failed[s.Key], limit.ErrEndless)) {
				continue
			}
			var call compare.Call
			if !supplied {
				call, err = source.Invent(ctx, s, round)
			} else if call, err = source.Record(ctx, s.Key, j.Inputs); err != nil && round == 0 {
				return nil, diag.Errorf("the source does not run on the inputs for the check: %w", err)
			}
			if failed[s.Key] = cmp.Or(failed[s.Key], err); err == nil {
				c.calls = append(c.calls, call)
			}
		}
	}
	for _, s := range signatures {
		if !slices.ContainsFunc(c.calls, func(call compare.Call) bool { return call.Key == s.Key }) {
			c.cannotDecide(diag.Errorf("%q is not checked, since the source does not run on generated inputs", s.Key).
				Note("%v", failed[s.Key]).Fix(supplyInputs))
		}
		for _, spot := range compare.BlindSpots(s, c.calls, !slices.Contains(given, s.Key)) {
			const message = "the output %q of %q is not checked, since on the inputs that were tried %s"
			c.cannotDecide(diag.Errorf(message, spot.Output, s.Key, spot.Reason).Fix(supplyInputs))
		}
	}
	c.scales = &compare.Scales{
		Module:    j.source,
		Files:     j.model.Files,
		Calls:     c.calls,
		Tolerance: compare.FloatTolerance(j.source),
	}
	return c, ctx.Err()
}

func (c *check) cannotDecide(reason error) {
	if !slices.ContainsFunc(c.undecided, func(other error) bool { return other.Error() == reason.Error() }) {
		c.undecided = append(c.undecided, reason)
	}
}

// takers returns the keys of the signatures whose inputs have these names.
func takers(signatures []saved.Signature, inputs compare.Tensors) (keys []string, err error) {
	names := slices.Sorted(maps.Keys(inputs))
	refusal := diag.InvalidInput.Errorf("the inputs for the check are named %q, which fits no signature", names)
	for _, s := range signatures {
		refusal = refusal.Note("%q takes %q", s.Key, s.Inputs)
		if inputs != nil && slices.Equal(names, slices.Sorted(slices.Values(s.Inputs))) {
			keys = append(keys, s.Key)
		}
	}
	if inputs != nil && keys == nil {
		return nil, refusal
	}
	return keys, nil
}

// verdict returns an error, which blames a rewrite, if the output gives other results than the source. The
// output runs as "lathe run" would run it.
func (c *check) verdict(ctx context.Context, output ir.Module) error {
	if len(c.calls) == 0 {
		return nil
	}
	fault := c.faultWith(ctx, compare.Optimizing(c.env), output)
	if fault == "" || ctx.Err() != nil {
		return ctx.Err()
	}
	if c.fault(ctx, output) == "" {
		return diag.Internal.Errorf(wrongResults).Note("%s", fault).
			Note("the results are right until lathe optimizes the converted model in order to run it").Fix(reportBug)
	}
	return c.blame(ctx, fault)
}

// fault describes how a module's results differ from the source's, if it runs as it is written, or returns "".
func (c *check) fault(ctx context.Context, m ir.Module) string {
	return c.faultWith(ctx, compare.Load, m)
}

func (c *check) faultWith(ctx context.Context, load compare.Loader, m ir.Module) string {
	made, err := load.Replay(ctx, m, c.model.Files, c.calls)
	for i, call := range made {
		for _, name := range slices.Sorted(maps.Keys(c.calls[i].Outputs)) {
			gap := c.gap(call, i, name)
			wrong := gap.Size > compare.Tolerance(c.source, c.calls[i].Outputs[name])
			if gap.Size > 0 && !wrong {
				gap, wrong = c.scales.Hidden(ctx, i, name, call.Outputs[name])
			}
			if wrong && !c.excused(ctx, i, name, gap) {
				return fmt.Sprintf("in the output %q of %q, %s", name, call.Key, gap.Example)
			}
		}
	}
	if err != nil {
		return "it fails where the source runs: " + err.Error()
	}
	return ""
}

// gap overlooks what is not finite in the source's result if the inputs were made up: they may well lie
// outside the domain for which the model is meant.
func (c *check) gap(made compare.Call, call int, output string) compare.Gap {
	if c.Inputs == nil {
		return compare.MeasureFinite(made.Outputs[output], c.calls[call].Outputs[output])
	}
	return compare.Measure(made.Outputs[output], c.calls[call].Outputs[output])
}

const (
	// nudge is the share by which inputs move to show how a model amplifies rounding.
	nudge = 1e-5
	// noiseMargin allows for one sample of that noise being smaller than another.
	noiseMargin = 4
)

// excused reports whether the source itself could give a result that is this far off, and notes why.
func (c *check) excused(ctx context.Context, call int, output string, gap compare.Gap) bool {
	key := c.calls[call].Key
	if op := c.randomOp(ctx, key); op != nil {
		const text = "the output %q of %q is not checked, since %s gives other values on each run"
		c.cannotDecide(diag.At(op.Loc, text, output, key, op.Def.ShortName()).
			Fix("compare a copy of the model that takes these values as inputs, given with --inputs FILE.npz"))
		return true
	}
	if c.noise == nil {
		c.measureNoise(ctx)
	}
	if noise := c.noise[call][output]; gap.Size > noiseMargin*noise && !math.IsInf(noise, 0) {
		return false
	}
	c.cannotDecide(diag.Errorf("the output %q of %q is not checked, since on these inputs rounding alone changes it",
		output, key).Note("%s", gap.Example).Fix(supplyInputs))
	return true
}

func (c *check) measureNoise(ctx context.Context) {
	for range c.calls {
		c.noise = append(c.noise, map[string]float64{})
	}
	// Whichever side of a tie the inputs lie on, one of two opposite nudges crosses it.
	for _, share := range []float64{nudge, -nudge} {
		nudged := compare.Nudge{Share: share}.Calls(c.calls)
		made, _ := compare.Replay(ctx, c.source, c.model.Files, nudged) // Calls that fail excuse nothing.
		for i, call := range made {
			for name := range call.Outputs {
				c.noise[i][name] = max(c.noise[i][name], c.gap(call, i, name).Size)
			}
		}
	}
}

// randomOp returns an op of a signature whose results depend on neither its operands nor a resource, or nil.
func (c *check) randomOp(ctx context.Context, key string) *ir.Op {
	source := diag.Must(compare.Load(ctx, c.source, c.model.Files))
	defer source.Close()
	isResource := func(v *ir.Value) bool { return v.Elem().Kind() == ir.ResourceKind }
	for op := range diag.Must(runtime.Optimized(c.env(ctx), source.Signature(key).Func)).Walk() {
		if op.Has(ir.ReadsState) && !slices.ContainsFunc(slices.Concat(op.Operands(), op.Results()), isResource) {
			return op
		}
	}
	return nil
}
