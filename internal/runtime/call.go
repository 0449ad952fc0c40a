package runtime

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/host"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Call runs one of the model's signatures. If it fails, the state is as it was. The results are the
// caller's own, and the model keeps no input.
func (m *Model) Call(ctx context.Context, s *Signature, inputs map[string]*tensor.Tensor) (outputs map[string]*tensor.Tensor, err error) {
	defer diag.Catch(&err)
	if err := m.acquire(); err != nil {
		return nil, err
	}
	defer func() { _ = m.release() }() // The call has done its work, whether or not the device closes well.
	p := diag.Must(s.prepare(ctx))
	s.checkInputs(inputs)

	f := &frame{values: slices.Clone(p.registers), host: host.Call{Context: ctx, Files: m.config.Files}}
	for i, name := range s.Inputs {
		input := inputs[name]
		if p.writes { // A variable may come to hold it.
			input = input.Clone()
		}
		f.values[p.body.args[i]] = input
	}
	if p.writes {
		f.host.State = diag.Must(m.store.Write(ctx, p.locks))
		defer f.host.State.End()
	} else {
		f.host.State = m.store.Read()
	}
	if err := f.run(p.body); err != nil {
		return nil, err
	}
	results := make(map[string]*tensor.Tensor, len(s.Outputs))
	for i, name := range s.Outputs {
		result, ok := f.values[p.body.results[i]].(*tensor.Tensor)
		if !ok {
			return nil, diag.Errorf("the output %q is %s, which is not a tensor", name, p.results[i].Describe())
		}
		if results[name] = result; !p.fresh[i] {
			results[name] = result.Clone()
		}
	}
	f.host.State.Commit()
	return results, nil
}

func (s *Signature) checkInputs(inputs map[string]*tensor.Tensor) {
	if len(inputs) != len(s.Inputs) || slices.ContainsFunc(s.Inputs, func(name string) bool { return inputs[name] == nil }) {
		diag.Throw(s.wrongNames(inputs))
	}
	for i, arg := range s.Func.Body().Args() {
		input := inputs[s.Inputs[i]]
		if arg.Type().Accepts(input) {
			continue
		}
		refusal := diag.Errorf("the input %q is %v%v, but the model expects %s", s.Inputs[i], input.DType(), input.Shape(), arg.Type().Describe())
		switch want := arg.Type(); {
		case input.DType() != want.DType():
			refusal = refusal.Fix("convert it to %s", want.Elem().Describe())
		case want.Rank() == input.Rank()+1 && ir.Refine(want, want.WithShape(slices.Concat([]int{1}, input.Shape())...)) != nil:
			refusal = refusal.Fix("add a first dimension of size 1 for the batch")
		}
		diag.Throw(refusal)
	}
}

func (s *Signature) wrongNames(inputs map[string]*tensor.Tensor) error {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.Contains(s.Inputs, name) {
			faults = append(faults, "has no input "+strconv.Quote(name))
		}
	}
	for _, name := range s.Inputs {
		if inputs[name] == nil {
			faults = append(faults, "needs the input "+strconv.Quote(name))
		}
	}
	refusal := diag.Errorf("the signature %q %s", s.Key, strings.Join(faults, ", and "))
	for i, typ := range s.InputTypes() {
		refusal = refusal.Note("it takes %q as %s", s.Inputs[i], typ.Describe())
	}
	return refusal
}
