package compare

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Evidence describes how much it means when two models both give a result.
type Evidence int

// The grades, from the least.
const (
	NoEvidence   Evidence = iota // It is empty, or has no finite number.
	OnlyZeros                    // Its finite numbers are all zero.
	PartEvidence                 // Some numbers are not finite.
	FullEvidence
)

// EvidenceOf grades the result for an output that has a stated type.
func EvidenceOf(result *tensor.Tensor, stated *ir.Type) Evidence {
	switch typ := ir.TypeOf(result); {
	case result.Len() == 0 && !slices.Contains(stated.Shape(), 0):
		return NoEvidence
	case result.Len() == 0 || !typ.IsFloat() && !typ.IsComplex():
		return FullEvidence
	}
	values := numbers(result)
	switch {
	case !slices.ContainsFunc(values, isFinite):
		return NoEvidence
	case !slices.ContainsFunc(values, func(x float64) bool { return isFinite(x) && x != 0 }):
		return OnlyZeros
	case !Finite(result):
		return PartEvidence
	}
	return FullEvidence
}

// Blind is an output about which a comparison says nothing.
type Blind struct{ Output, Reason string }

// BlindSpots returns the outputs of a signature on which none of some calls gives evidence. Zeros count as
// evidence, unless the inputs were made up and the signature gave nothing else.
func BlindSpots(s saved.Signature, calls []Call, madeUp bool) (spots []Blind) {
	grades, examples := make([]Evidence, len(s.Outputs)), make([]*tensor.Tensor, len(s.Outputs))
	best := NoEvidence
	for _, call := range calls {
		for i := 0; call.Key == s.Key && i < len(s.Outputs); i++ {
			examples[i] = call.Outputs[s.Outputs[i]]
			grades[i] = max(grades[i], EvidenceOf(examples[i], s.Func.Body().Returned()[i].Type()))
			best = max(best, grades[i])
		}
	}
	for i, name := range s.Outputs {
		switch {
		case examples[i] == nil:
		case grades[i] == NoEvidence && examples[i].Len() == 0:
			spots = append(spots, Blind{name, "it is empty"})
		case grades[i] == NoEvidence:
			spots = append(spots, Blind{name, "it has no finite value"})
		case best == OnlyZeros && madeUp && len(s.Inputs) > 0:
			spots = append(spots, Blind{name, "it is all zeros"})
		}
	}
	return spots
}
