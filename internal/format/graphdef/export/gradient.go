package export

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// unregistered is a gradient that TensorFlow does not have, so that it refuses to take one rather than take
// that of the arithmetic. It reads custom gradients only from the objects of a Python model.
const unregistered = "CustomGradientOnlyForLathe"

// customGradient writes an IdentityN that names the gradient's function, and has all that it reads as inputs.
func (s *scope) customGradient(op *ir.Op) {
	s.hoistHandles(op)
	inputs, attrs := op.Reads(), ir.Attrs{tfproto.GradientName: unregistered}
	// A model whose gradient cannot be written can still serve.
	_ = diag.Attempt(op.Loc, func() {
		if len(op.Regions()) > 0 {
			attrs[tfproto.GradientFunction] = s.graph.function(gradientBody(op, inputs), nil, false)
			receivers := len(op.Regions()[0].Returned())
			attrs[tfproto.GradientReceivers] = dense.Iota(len(op.Operands()))[len(op.Operands())-receivers:]
		}
	})
	node := s.Add(op.Loc.Node, "IdentityN", attrs.With("T", elems(inputs)), s.names(inputs)...)
	for i, result := range op.Results() {
		s.tensors[result] = s.tensor(node, "output", i, i)
	}
}

// gradientBody returns a block that takes these inputs, and then the gradients of the op's results.
func gradientBody(op *ir.Op, inputs []*ir.Value) *ir.Block {
	body, mapping := ir.NewBlock(ir.Types(slices.Concat(inputs, op.Results()))...), ir.Mapping{}
	mapping.Bind(inputs, body.Args()[:len(inputs)])
	b := ir.AtEnd(body, op.Loc)
	incoming := func(result int) *ir.Value { return body.Args()[len(inputs)+result] }
	b.Create(ir.State{
		Def:      tf.Yield,
		Operands: training.ExpandGradient(b, op, mapping, incoming),
	})
	return body
}
