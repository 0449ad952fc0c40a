package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A decoder reads each matrix in every signature, and its table of embeddings in its last layer too. All those readers
// must get the same integers, or the file would hold the weights several times.

// weightsIn returns the first weights that an op reads, or nil.
func weightsIn(op *ir.Op) *ir.Constant {
	if found := weightsOf(op); len(found) > 0 {
		return op.In(found[0].operand).Constant()
	}
	return nil
}

// readersByWeights returns the ops that read each constant as their only weights, by its identity.
func readersByWeights(m ir.Module) map[string][]*ir.Op {
	readers := map[string][]*ir.Op{}
	for op := range m.Walk() {
		if len(weightsOf(op)) == 1 {
			readers[weightsIn(op).ID()] = append(readers[weightsIn(op).ID()], op)
		}
	}
	return readers
}

// sharers returns the ops that read the same weights as op does, itself included.
func (s *calibratedModel) sharers(op *ir.Op) []*ir.Op {
	if len(weightsOf(op)) != 1 {
		return []*ir.Op{op}
	}
	return s.readers[weightsIn(op).ID()]
}

// leader returns the op whose rounding serves op too: the same layer in the signature with the most calibration data.
// A table of embeddings follows the dense layer that it is tied to. A layer that one function applies several times
// leads only itself, and may not fit its integers to its own inputs.
func (s *calibratedModel) leader(op *ir.Op) (leader *ir.Op, mayFit bool) {
	sharers := s.sharers(op)
	if len(sharers) == 1 {
		return op, true
	}
	isAlike := func(other *ir.Op) bool { return other.Def == op.Def && isEmbedding(other) == isEmbedding(op) }
	isDense := func(other *ir.Op) bool { return other.Is(tfl.FullyConnected) }
	if isEmbedding(op) && slices.ContainsFunc(sharers, isDense) {
		return s.leader(sharers[slices.IndexFunc(sharers, isDense)])
	}
	seen := map[*ir.Block]bool{}
	for _, other := range sharers {
		switch {
		case isDense(op) && isEmbedding(other):
			continue
		case seen[other.Block()] || !isAlike(other) || weightsOf(other)[0] != weightsOf(op)[0]:
			return op, false
		case leader == nil || s.patches[other].seen() > s.patches[leader].seen():
			leader = other
		}
		seen[other.Block()] = true
	}
	return leader, true
}
