package quant

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/probe"
	"github.com/tensorlathe/lathe/tensor"
)

// suite holds the calls on which one signature is judged, with the float model's results once it has run.
type suite struct {
	key        string
	calibrated bool // Whether the calls come from the calibration data.
	calls      []probe.Call
}

// suitesOf returns a suite for each signature. Those whose inputs the data has get their calls from it.
func suitesOf(m ir.Module, data probe.Tensors) (suites []*suite, err error) {
	var lacks []error
	for _, s := range saved.Signatures(m) {
		own := &suite{key: s.Key}
		suites = append(suites, own)
		missing := slices.DeleteFunc(slices.Clone(s.Inputs), func(name string) bool { return data[name] != nil })
		if len(missing) > 0 || len(s.Inputs) == 0 {
			lacks = append(lacks, diag.Errorf("the calibration data lacks the input %q of %q", append(missing, "")[0], s.Key).
				Note("it has the arrays %q", slices.Sorted(maps.Keys(data))).Fix("save one array for each of %q, under that name", s.Inputs))
			continue
		}
		if own.calls, err = split(s, data); err != nil {
			return nil, err
		}
		own.calibrated = true
	}
	if data != nil && len(lacks) == len(suites) {
		return nil, errors.Join(lacks...)
	}
	return suites, nil
}

// FirstSample returns the inputs of the first call that calibration data holds for a signature, or nil.
func FirstSample(s saved.Signature, data probe.Tensors) probe.Tensors {
	if slices.ContainsFunc(s.Inputs, func(name string) bool { return data[name] == nil }) {
		return nil
	}
	if calls, err := split(s, data); err == nil && len(calls) > 0 {
		return calls[0].Inputs
	}
	return nil
}

func split(s saved.Signature, data probe.Tensors) (calls []probe.Call, err error) {
	for i, name := range s.Inputs {
		samples, err := samplesOf(name, data[name], s.Func.Body().Args()[i].Type())
		if err != nil {
			return nil, err
		}
		if i > 0 && len(samples) != len(calls) {
			return nil, diag.Errorf("the calibration data has %d samples of %q, but %d of %q", len(calls), s.Inputs[0], len(samples), name)
		}
		for j, sample := range samples {
			if i == 0 {
				calls = append(calls, probe.Call{Key: s.Key, Inputs: probe.Tensors{}})
			}
			calls[j].Inputs[name] = sample
		}
	}
	return calls, nil
}

// samplesOf cuts an array into inputs. Its first axis is the input's own, or else one more.
func samplesOf(name string, array *tensor.Tensor, typ *ir.Type) (samples []*tensor.Tensor, err error) {
	if array.Len() == 0 {
		return nil, diag.Errorf("the calibration data for %q is empty: its shape is %v", name, array.Shape())
	}
	misfit := diag.Errorf("the calibration data for %q is %s, but the model takes %s", name, ir.TypeOf(array).Describe(), typ.Describe()).
		Fix("stack whole samples of that type on the first axis")
	if array.DType() != typ.DType() || array.Rank() == 0 {
		return nil, misfit
	}
	rows, shape := 1, array.Shape()[1:]
	if !typ.Ranked() || typ.Rank() == array.Rank() {
		if typ.Ranked() {
			rows = max(typ.Shape()[0], 1)
		}
		shape = slices.Insert(shape, 0, rows)
	}
	if ir.Refine(typ, typ.WithShape(shape...)) == nil || array.Dim(0) < rows {
		return nil, misfit
	}
	for i := range array.Dim(0) / rows {
		sample := part(array, i, shape)
		if !probe.Finite(sample) {
			return nil, diag.Errorf("the calibration data for %q holds a NaN or an infinity, in sample %d", name, i).Fix("leave that sample out")
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// part returns one of the equal parts of an array, sharing its elements.
func part(array *tensor.Tensor, index int, shape []int) *tensor.Tensor {
	count := dense.Count(shape)
	if array.DType() == tensor.String {
		return dense.Of(dense.Values[string](array)[index*count:][:count], shape...)
	}
	size := count * array.DType().Size()
	return diag.Must(tensor.FromBytes(array.DType(), array.Bytes()[index*size:][:size], shape...))
}

// inventedCalls is how many calls are made up for a signature that has no data.
const inventedCalls = 4

// inventSamples gives calls to the suites that have none. They serve only to report the error.
func (q *quantizer) inventSamples(m ir.Module) {
	if !slices.ContainsFunc(q.suites, func(s *suite) bool { return !s.calibrated }) {
		return
	}
	model, unloaded := probe.Load(q.Context, m, q.Files)
	if unloaded == nil {
		defer model.Close()
	}
	for _, s := range q.suites {
		signature, err := probe.SignatureOf(m, s.key), unloaded
		given := len(q.Inputs) > 0 && slices.Equal(slices.Sorted(maps.Keys(q.Inputs)), slices.Sorted(slices.Values(signature.Inputs)))
		if s.calibrated {
			continue
		}
		if err == nil {
			model.Reset()
		}
		if err == nil && given {
			s.calls, err = model.Replay(q.Context, []probe.Call{{Key: s.key, Inputs: q.Inputs}})
		}
		for round := 0; err == nil && !given && round < inventedCalls; round++ {
			var call probe.Call
			if call, err = model.Invent(q.Context, signature, 2*round); err == nil {
				s.calls = append(s.calls, call)
			}
		}
		if len(s.calls) == 0 {
			q.warnings = append(q.warnings, diag.Errorf("the error of %q is not measured: %w", s.key, cmp.Or(q.Context.Err(), err)).Fix(giveData))
		}
	}
}
