package quant

import (
	"math"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/probe"
	"github.com/tensorlathe/lathe/tensor"
)

// Quality says how near an output of the quantized model is to that of the float one.
type Quality struct {
	Signature, Output string
	// Calibrated says that it was measured on the calibration data.
	Calibrated bool
	// Float says whether the output has an SQNR. If not, Equal is the share of its elements that are the same.
	Float bool
	Equal float64
	gap   probe.Gap
}

// SQNR returns the ratio of signal to noise in decibels.
func (q Quality) SQNR() float64 { return q.gap.SQNR() }

// add counts a result of another shape, or one that is not finite, as all noise.
func (q *Quality) add(got, want *tensor.Tensor, weight float64) {
	gap := probe.MeasureFinite(got, want)
	if !isFinite(gap.Noise) {
		gap.Signal = probe.Measure(want, want).Signal
		gap.Noise = gap.Signal
	}
	q.gap, q.Float, q.Equal = q.gap.Plus(gap), ir.TypeOf(want).IsFloat(), q.Equal+weight*max(1-gap.Size, 0)
}

// worst returns the least SQNR among the float outputs.
func worst(qualities []Quality) float64 {
	least := math.Inf(1)
	for _, q := range qualities {
		if q.Float {
			least = min(least, q.SQNR())
		}
	}
	return least
}

// measure runs a module on the first calls of each suite.
func (q *quantizer) measure(m ir.Module, calls int, onlyCalibrated bool) (qualities []Quality) {
	var model probe.Model
	for _, s := range q.suites {
		if len(s.calls) == 0 || onlyCalibrated && !s.calibrated {
			continue
		}
		if model.Model == nil {
			model = diag.Must(probe.Load(q.Context, m, q.Files))
			defer model.Close()
		}
		qualities = append(qualities, q.judge(model, m, s, calls, nil)...)
	}
	return qualities
}

// judge runs one suite, with further inputs if the module has more.
func (q *quantizer) judge(model probe.Model, m ir.Module, s *suite, calls int, further probe.Tensors) []Quality {
	signature := probe.SignatureOf(m, s.key)
	body, qualities := signature.Func.Body(), make([]Quality, len(signature.Outputs))
	calls = min(calls, len(s.calls))
	model.Reset()
	for _, call := range s.calls[:calls] {
		inputs := probe.Tensors{}
		for i, name := range signature.Inputs {
			if inputs[name] = further[name]; inputs[name] == nil {
				inputs[name] = probe.Stored(body.Args()[i].Type(), call.Inputs[name])
			}
		}
		outputs := diag.Must(model.Run(q.Context, s.key, inputs))
		for i, name := range signature.Outputs {
			qualities[i].Signature, qualities[i].Output, qualities[i].Calibrated = s.key, name, s.calibrated
			qualities[i].add(probe.Real(body.Returned()[i].Type(), outputs[name]), call.Outputs[name], 1/float64(calls))
		}
	}
	return qualities
}
