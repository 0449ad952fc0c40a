package lathe

import (
	"context"
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
	"github.com/tensorlathe/lathe/tensor"
)

// Signature is one of a model's functions. The signatures of a model share its variables.
type Signature struct {
	model     *Model
	signature *runtime.Signature
	stated    statedPorts
}

// statedPorts is what the file states of a signature, where quantized tensors are not yet plain integers.
type statedPorts struct {
	inputs, outputs []inputs.Input
	optional        saved.Optionals
}

// Spec describes an input or an output.
type Spec struct {
	Name  string
	DType tensor.DType
	// Shape has -1 for a dimension of any size. It is nil if even the rank is open, and empty for a scalar.
	Shape tensor.Shape
	// A quantized tensor holds integers q that stand for (q - ZeroPoint) · Scale. Scale is 0 for other tensors.
	Scale     float32
	ZeroPoint int
	// Optional marks an input that a call may leave out: one with a default, or a second name for another input.
	Optional bool
}

// String formats the spec as "image float32[?,28,28,1]".
func (s Spec) String() string {
	if s.Shape == nil {
		return fmt.Sprintf("%s %v[...]", s.Name, s.DType)
	}
	return fmt.Sprintf("%s %v%v", s.Name, s.DType, s.Shape)
}

// Key returns the name by which the model knows the signature.
func (s *Signature) Key() string { return s.signature.Key }

// Inputs describes the tensors that a call gives.
func (s *Signature) Inputs() []Spec {
	ports := inputs.WithOptional(typed(s.stated.inputs, s.signature.InputTypes()), s.stated.optional)
	return specs(ports)
}

// Outputs describes the tensors that a call returns, as far as their shapes follow from the inputs'.
func (s *Signature) Outputs() []Spec {
	return specs(typed(s.stated.outputs, s.signature.OutputTypes()))
}

// typed returns the stated ports with the types that they have at run time.
func typed(stated []inputs.Input, types []*ir.Type) []inputs.Input {
	ports := slices.Clone(stated)
	for i, typ := range types {
		ports[i].DType, ports[i].Shape = typ.DType(), slices.Clone(typ.Shape())
	}
	return ports
}

func specs(ports []inputs.Input) []Spec {
	return dense.Map(ports, func(port inputs.Input) Spec { return Spec(port) })
}

// Call runs the signature. The inputs must not change during the call, and the model keeps none of them.
// The outputs are the caller's own, and share memory with nothing else.
//
// A call sees the variables and tables as they were at one moment, and its writes take effect together
// when it succeeds, or not at all. Calls that write the same variables take turns; calls that only read
// never wait. If ctx is cancelled, the call ends soon with its error.
func (s *Signature) Call(ctx context.Context, inputs Tensors) (Tensors, error) {
	outputs := make(Tensors, len(s.stated.outputs))
	if err := s.CallInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// CallInto is [Signature.Call] for a caller that brings the outputs' memory. Each result is written into
// the tensor that outputs has under its name, which must have the result's dtype and shape, and may share
// memory with an input. Results that outputs lacks are added to it, so one map can serve call after call.
// If the call fails, the tensors hold anything, except those that are inputs too.
//
// A model may take its state as an input and return it with a part changed, as a decoder does with its cache of
// keys. Pass one tensor as both, and the call writes only that part.
//
// Once warm, a call of a model that only computes, in loops or not, then allocates nothing.
func (s *Signature) CallInto(ctx context.Context, inputs, outputs Tensors) (err error) {
	defer diag.Catch(&err)
	inputs = diag.Must(runtime.Complete(ctx, s.stated.optional, inputs))
	if d := s.model.deferred; d != nil && !runtime.Aliases(inputs, outputs) && d.stub.Serves(ctx, inputs) {
		return d.stub.CallInto(ctx, s.signature, inputs, outputs)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	running := s.model.running()
	return running.CallInto(ctx, running.Signature(s.Key()), inputs, outputs)
}

// Compile readies the signature ahead of traffic, for inputs shaped like the examples. It runs each example, so
// their values must be valid, but it changes no variable or table.
//
// A dimension in which the examples differ is taken to vary, and one program then serves its sizes up to the
// largest. So give a small example, and one that is the largest in every such dimension. With no example, Compile
// uses zeros, and a size of 1 for each dynamic dimension.
func (s *Signature) Compile(ctx context.Context, examples ...Tensors) (err error) {
	defer diag.InvalidInput.Catch(&err)
	if len(examples) == 0 {
		examples = []Tensors{s.zeros()}
	}
	completed := dense.Map(examples, func(example Tensors) Tensors {
		return diag.Must(runtime.Complete(ctx, s.stated.optional, example))
	})
	running := s.model.running()
	return running.Compile(ctx, running.Signature(s.Key()), completed)
}

func (s *Signature) zeros() Tensors {
	zeros := Tensors{}
	for _, input := range s.Inputs() {
		if input.Optional {
			continue
		}
		if input.Shape == nil {
			diag.Throw(diag.Errorf("the input %q may have any rank", input.Name).Fix("give Compile an example"))
		}
		shape := slices.Clone(input.Shape)
		for axis, size := range shape {
			if size < 0 {
				shape[axis] = 1
			}
		}
		zeros[input.Name] = diag.Must(tensor.Zeros(input.DType, shape...))
	}
	return zeros
}
