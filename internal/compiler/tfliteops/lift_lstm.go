package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Where the operands of an LSTM start. Each run has an item for each gate; the cell gate has no peephole.
const (
	inputWeights, recurrentWeights, peepholes, gateBiases = 1, 5, 9, 12
	projection, projectionBias, outputState, cellState    = 16, 17, 18, 19
	layerNorms                                            = 20
)

const inputGate, forgetGate, cellGate, outputGate = 0, 1, 2, 3

// lstm is one direction of an LSTM, with its operands in those places.
type lstm struct {
	*ir.Op
	operands []*ir.Value
}

// operand returns nil for one that is left out.
func (l lstm) operand(index int) *ir.Value {
	if index >= len(l.operands) || tfl.Absent(l.operands[index]) || l.operands[index].Type().Count() == 0 {
		return nil
	}
	return l.operands[index]
}

func liftLSTM(b builder, op *ir.Op) *ir.Value {
	isFull := len(op.Operands()) > cellState && op.Attr("kernel_type") != "BASIC"
	diag.Require(isFull, "only the full kernel is supported")
	diag.Require(op.Attr("diagonal_recurrent_tensors") != true, "its recurrent weights are diagonal")
	return lstm{op, op.Operands()}.run(b, false)
}

// liftBidirectionalLSTM takes the weights of each direction, then their states, and then an auxiliary input.
func liftBidirectionalLSTM(b builder, op *ir.Op) (outputs []*ir.Value) {
	const weights, states, auxiliary = outputState - 1, 2*outputState - 1, 2*outputState + 3
	all := op.Operands()
	diag.Require(len(all) >= auxiliary && lstm{op, all}.operand(auxiliary) == nil, "it has an auxiliary input")
	for direction := range 2 {
		operands := slices.Concat(all[:1], all[1+direction*weights:][:weights], all[states+2*direction:][:2])
		outputs = append(outputs, lstm{op, operands}.run(b, direction == 1))
	}
	if op.Bool("merge_outputs") {
		return []*ir.Value{b.Concat(2, outputs...)}
	}
	return outputs
}

func (l lstm) run(b builder, backward bool) *ir.Value {
	recurrent := l.operands[recurrentWeights+outputGate]
	stateSizes := []int{staticDim(recurrent, 1), staticDim(recurrent, 0)}
	c := cell{l.operands[outputState : cellState+1], stateSizes, l.step}
	return c.run(b, l.Op, l.operands[0], backward)
}

// step returns the next output and cell states.
func (l lstm) step(b builder, x *ir.Value, states []*ir.Value) []*ir.Value {
	output, cell, activation := states[0], states[1], l.Str(tfl.Activation)
	forget := b.Op(tf.Sigmoid, l.gate(b, forgetGate, x, output, cell))
	input := b.Sub(1, forget) // Without weights of its own, the input gate is coupled to the forget gate.
	if l.operand(inputWeights+inputGate) != nil {
		input = b.Op(tf.Sigmoid, l.gate(b, inputGate, x, output, cell))
	}
	cell = b.Add(b.Mul(forget, cell), b.Mul(input, b.activate(activation, l.gate(b, cellGate, x, output, cell))))
	cell = b.clipped(cell, l.Float("cell_clip"))
	output = b.Mul(b.Op(tf.Sigmoid, l.gate(b, outputGate, x, output, cell)), b.activate(activation, cell))
	if weights := l.operand(projection); weights != nil {
		output = b.clipped(b.biased(b.dense(output, weights), l.operands[projectionBias]), l.Float("proj_clip"))
	}
	return []*ir.Value{output, cell}
}

func (l lstm) gate(b builder, gate int, x, output, cell *ir.Value) *ir.Value {
	sum, gain, limit := b.dense(x, l.operands[inputWeights+gate]), l.operand(layerNorms+gate), 0.0
	if gain == nil {
		sum, limit = b.biased(sum, l.operands[gateBiases+gate]), l.gateLimit()
	}
	sum = b.clipped(b.Add(b.clipped(sum, limit), b.dense(output, l.operands[recurrentWeights+gate])), limit)
	if peephole := l.operand(peepholes + min(gate, cellGate)); peephole != nil && gate != cellGate {
		sum = b.Add(sum, b.Mul(cell, peephole))
	}
	if gain == nil {
		return sum
	}
	centred := b.Sub(sum, b.Reduce(tf.Mean, sum, true, 1))
	sum = b.Mul(b.Mul(centred, b.Op(tf.Rsqrt, b.Add(b.Reduce(tf.Mean, b.Op(tf.Square, centred), true, 1), 1e-8))), gain)
	return b.biased(sum, l.operands[gateBiases+gate])
}

// gateLimit returns where a gate's partial sums saturate, or 0. The integer kernel holds them in int16, with 12
// bits after the point.
func (l lstm) gateLimit() float64 {
	if l.Attrs[stateQuants] != nil {
		return 8
	}
	return 0
}

func (b builder) clipped(x *ir.Value, limit float64) *ir.Value {
	if limit <= 0 {
		return x
	}
	return b.Clamp(x, -limit, limit)
}
