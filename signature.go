package lathe

import (
	"context"
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/tensor"
)

// Signature is one of a model's functions. The signatures of a model share its variables.
type Signature struct {
	model     *runtime.Model
	signature *runtime.Signature
}

// Spec describes an input or an output.
type Spec struct {
	Name  string
	DType tensor.DType
	// Shape has -1 for a dimension of any size. It is nil if even the rank is open, and empty for a scalar.
	Shape tensor.Shape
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

// Inputs describes the tensors that a call must give.
func (s *Signature) Inputs() []Spec { return specs(s.signature.Inputs, s.signature.InputTypes()) }

// Outputs describes the tensors that a call returns, as far as their shapes follow from the inputs'.
func (s *Signature) Outputs() []Spec { return specs(s.signature.Outputs, s.signature.OutputTypes()) }

func specs(names []string, types []*ir.Type) []Spec {
	described := make([]Spec, len(names))
	for i, name := range names {
		described[i] = Spec{name, types[i].DType(), slices.Clone(types[i].Shape())}
	}
	return described
}

// Call runs the signature. The inputs must not change during the call, and the model keeps none of them.
// The outputs are the caller's own, and share memory with nothing else.
//
// A call sees the variables and tables as they were at one moment, and its writes take effect together
// when it succeeds, or not at all. Calls that write the same variables take turns; calls that only read
// never wait. If ctx is cancelled, the call ends soon with its error.
func (s *Signature) Call(ctx context.Context, inputs Tensors) (Tensors, error) {
	return s.model.Call(ctx, s.signature, inputs)
}

// CallInto is [Signature.Call] for a caller that brings the outputs' memory. Each result is written into
// the tensor that outputs has under its name, which must have the result's dtype and shape, and may share
// memory with an input. Results that outputs lacks are added to it, so one map can serve call after call.
// If the call fails, the tensors hold anything.
//
// Once warm, a call of a model that is all arithmetic then allocates nothing.
func (s *Signature) CallInto(ctx context.Context, inputs, outputs Tensors) error {
	return s.model.CallInto(ctx, s.signature, inputs, outputs)
}
