package quantize

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/tools/compare"
)

// evalSet is the calls on which one signature is judged.
type evalSet struct {
	saved.Signature
	calibrated bool // Whether the calls come from the calibration data.
	count      int
	roles      []outputRole // Of the outputs.
	inputs     iter.Seq[compare.Tensors]
	// kept holds the float model's results for the first calls, and room the bytes left for more.
	kept []compare.Tensors
	room int
}

// keptBytes bounds the float results that an evaluation set keeps. Others are computed again when they are needed.
const keptBytes = 8 << 20

// newEvalSets returns an evaluation set for each signature. Those whose inputs the data has get their calls from it.
func (q *quantizer) newEvalSets() (evalSets []*evalSet) {
	signatures := saved.Signatures(q.source)
	counts := make([]int, len(signatures))
	if q.Calibration != nil {
		q.Progress("reading the samples", 0, 1)
		counts = q.countSamples(signatures)
	}
	for i, s := range signatures {
		evalSets = append(evalSets, &evalSet{
			Signature: s, calibrated: counts[i] > 0, count: counts[i], roles: q.rolesOf(s, counts[i] > 0),
			inputs: samplesOf(s, q.Calibration), room: keptBytes,
		})
	}
	return evalSets
}

// first returns the inputs of the first calls, with their positions.
func (s *evalSet) first(calls int) iter.Seq2[int, compare.Tensors] {
	return func(yield func(int, compare.Tensors) bool) {
		done := 0
		for inputs := range s.inputs {
			if !yield(done, inputs) {
				return
			}
			if done++; done == min(calls, s.count) {
				return
			}
		}
		const text = "the calibration data gave %d samples at first, but %d when it was read again"
		diag.Throw(diag.InvalidInput.Errorf(text, s.count, done).
			Fix("give data that starts afresh each time, and leave it unchanged while lathe runs"))
	}
}

// keep copies the float results of a call, if they are the next in order and there is room.
func (s *evalSet) keep(call int, results compare.Tensors) {
	const overhead = 512 // Of a small tensor in a map.
	if call != len(s.kept) || s.room < 0 {
		return
	}
	outputs := compare.Tensors{}
	for _, name := range s.Outputs {
		outputs[name], s.room = results[name].Clone(), s.room-overhead-len(results[name].Bytes())
	}
	s.kept = append(s.kept, outputs)
}

// calls returns an evaluation set's first calls, with the float model's results.
func (q *quantizer) calls(s *evalSet, count int) iter.Seq[compare.Call] {
	return func(yield func(compare.Call) bool) {
		var float compare.Model
		if min(count, s.count) > len(s.kept) {
			float = diag.Must(compare.Load(q.Context, q.source, q.Files))
			defer float.Close()
		}
		reuses := float.Model == nil || !float.Stateful() // A model with state must make every call.
		for i, inputs := range s.first(count) {
			call := compare.Call{Key: s.Key, Inputs: inputs}
			if i < len(s.kept) && reuses {
				call.Outputs = s.kept[i]
			} else {
				call.Outputs = diag.Must(float.Run(q.Context, s.Key, inputs))
			}
			if !yield(call) {
				return
			}
		}
	}
}

// generatedCalls is how many calls are made up for a signature that has no data.
const generatedCalls = 4

// generateSamples gives calls to the evaluation sets that have none. They serve only to judge the error.
func (q *quantizer) generateSamples() {
	if !slices.ContainsFunc(q.evalSets, func(s *evalSet) bool { return !s.calibrated }) {
		return
	}
	model, unloaded := compare.Load(q.Context, q.source, q.Files)
	if unloaded == nil {
		defer model.Close()
	}
	for _, s := range q.evalSets {
		if s.calibrated {
			continue
		}
		calls, err := []compare.Call(nil), unloaded
		if err == nil {
			calls, err = q.generateCalls(model, s.Signature)
		}
		if len(calls) == 0 {
			warning := diag.Errorf("the error of %q is not measured: %w", s.Key, cmp.Or(q.Context.Err(), err))
			q.warnings = append(q.warnings, warning.Fix(giveData))
		}
		var inputs []compare.Tensors
		for _, call := range calls {
			inputs, s.kept = append(inputs, call.Inputs), append(s.kept, call.Outputs)
		}
		s.count, s.inputs = len(calls), slices.Values(inputs)
	}
}

func (q *quantizer) generateCalls(model compare.Model, s saved.Signature) (calls []compare.Call, err error) {
	model.Reset()
	if len(q.Inputs) > 0 && slices.Equal(slices.Sorted(maps.Keys(q.Inputs)), slices.Sorted(slices.Values(s.Inputs))) {
		return model.Replay(q.Context, []compare.Call{{Key: s.Key, Inputs: q.Inputs}})
	}
	for round := range generatedCalls {
		call, err := model.Invent(q.Context, s, 2*round)
		if err != nil {
			return calls, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}
