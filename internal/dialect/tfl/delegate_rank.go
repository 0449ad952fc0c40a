package tfl

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// DelegateRank is the most axes that a tensor can have in XNNPACK, TFLite's interpreter's default delegate.
const DelegateRank = 6

// claimedAtAnyRank lists the ops that XNNPACK takes over whatever their rank. The model then fails to load.
var claimedAtAnyRank = []*ir.Def{
	Abs, Ceil, Elu, Floor, Gelu, HardSwish, LeakyRelu, Logistic, Neg, Relu, Relu6, ReluN1To1, Round, Rsqrt, Sqrt,
	Square, Tanh,
	Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference, Prelu, Softmax, FullyConnected, Mean, Sum,
	Concatenation, Split,
}

// CheckDelegateRank returns a *Limit if XNNPACK would take an op over, and then fail on its rank.
func CheckDelegateRank(op *ir.Op) error {
	if !slices.Contains(claimedAtAnyRank, op.Def) || op.Out(0).Elem() != ir.F32 {
		return nil
	}
	if rank := max(op.In(0).Rank(), op.Out(0).Rank()); rank > DelegateRank {
		text := fmt.Sprintf("XNNPACK's %s takes up to rank %d, not %d", BuiltinOf(op).Name(), DelegateRank, rank)
		return &Limit{Rank: DelegateRank, text: text}
	}
	return nil
}
