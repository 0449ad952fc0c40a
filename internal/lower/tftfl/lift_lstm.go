package tftfl

import (
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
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

type lstm struct{ *ir.Op }

// operand returns nil for one that is left out.
func (l lstm) operand(index int) *ir.Value {
	if index >= len(l.Operands()) || tfl.Absent(l.In(index)) || l.In(index).Type().Count() == 0 {
		return nil
	}
	return l.In(index)
}

// liftLSTM keeps the two states in variables, as the interpreter keeps them from call to call.
func liftLSTM(b builder, op *ir.Op) *ir.Value {
	diag.Require(len(op.Operands()) > cellState && op.Attr("kernel_type") != "BASIC", "only the full kernel is supported")
	diag.Require(op.Attr("diagonal_recurrent_tensors") != true, "its recurrent weights are diagonal")
	l, x, m := lstm{op}, op.In(0), ir.ModuleOf(op)
	var handles, states []*ir.Value
	for _, index := range []int{outputState, cellState} {
		// A file may state any shape with the right number of elements.
		width := staticDim(op.In(recurrentWeights+outputGate), 1-index+outputState)
		typ := ir.Tensor(ir.F32, dense.Count(staticShape(op.In(index)))/max(width, 1), width)
		name := m.Symbols().Fresh(op.Loc.Node + "/state")
		saved.AddVariable(m, saved.Variable{Name: name, Type: typ, Value: ir.Splat(typ, dense.Zeros(typ.DType()))})
		handles = append(handles, tf.Handle(b.Builder, name, typ))
		states = append(states, b.MakeTyped(tf.ReadVariableOp, typ, nil, handles[len(handles)-1]))
	}
	var y *ir.Value
	switch {
	case op.Is(tfl.LSTM):
		states = l.step(b, x, states)
		y = states[0]
	case op.Bool("time_major"):
		y, states = l.sequence(b, x, states)
	default:
		y, states = l.sequence(b, b.transpose(x, 1, 0, 2), states)
		y = b.transpose(y, 1, 0, 2)
	}
	for i, handle := range handles {
		b.ops(tf.AssignVariableOp, handle, states[i])
	}
	return y
}

// sequence steps along the first axis, and returns the outputs and the last states.
func (l lstm) sequence(b builder, x *ir.Value, states []*ir.Value) (*ir.Value, []*ir.Value) {
	steps := b.dim(x, 0)
	count, outputs := steps.value(), b.fill(b.scalar(ir.F32, 0), append([]size{steps}, b.dims(states[0])...)...)
	final := b.loop(append([]*ir.Value{b.index(0), outputs}, states...),
		func(b builder, carried []*ir.Value) *ir.Value { return b.op(tf.Less, carried[0], count) },
		func(b builder, carried []*ir.Value) []*ir.Value {
			next := l.step(b, b.gather(x, carried[0], 0), carried[2:])
			outputs := b.op(tf.TensorScatterUpdate, carried[1], b.reshapeTo(carried[0], 1, 1), b.expand(next[0], 0))
			return append([]*ir.Value{b.add(carried[0], 1), outputs}, next...)
		})
	return final[1], final[2:]
}

// loop adds a loop whose values keep their types.
func (b builder) loop(initial []*ir.Value, test func(builder, []*ir.Value) *ir.Value, turn func(builder, []*ir.Value) []*ir.Value) []*ir.Value {
	types := ir.Types(initial)
	cond, body := ir.NewBlock(types...), ir.NewBlock(types...)
	inCond, inBody := builder{b.Within(cond)}, builder{b.Within(body)}
	inCond.ops(tf.Yield, test(inCond, cond.Args()))
	inBody.ops(tf.Yield, turn(inBody, body.Args()))
	return b.Create(ir.State{Def: tf.WhileRegion, Operands: initial, Results: types, Regions: []*ir.Block{cond, body}}).Results()
}

// step returns the next output and cell states.
func (l lstm) step(b builder, x *ir.Value, states []*ir.Value) []*ir.Value {
	output, cell, activation := states[0], states[1], l.Str(tfl.Activation)
	forget := b.op(tf.Sigmoid, l.gate(b, forgetGate, x, output, cell))
	input := b.sub(1, forget) // Without weights of its own, the input gate is coupled to the forget gate.
	if l.operand(inputWeights+inputGate) != nil {
		input = b.op(tf.Sigmoid, l.gate(b, inputGate, x, output, cell))
	}
	cell = b.add(b.mul(forget, cell), b.mul(input, b.activate(activation, l.gate(b, cellGate, x, output, cell))))
	cell = b.clipped(cell, l.Float("cell_clip"))
	output = b.mul(b.op(tf.Sigmoid, l.gate(b, outputGate, x, output, cell)), b.activate(activation, cell))
	if weights := l.operand(projection); weights != nil {
		output = b.clipped(b.biased(b.dense(output, weights), l.In(projectionBias)), l.Float("proj_clip"))
	}
	return []*ir.Value{output, cell}
}

func (l lstm) gate(b builder, gate int, x, output, cell *ir.Value) *ir.Value {
	sum := b.add(b.dense(x, l.In(inputWeights+gate)), b.dense(output, l.In(recurrentWeights+gate)))
	if peephole := l.operand(peepholes + min(gate, cellGate)); peephole != nil && gate != cellGate {
		sum = b.add(sum, b.mul(cell, peephole))
	}
	if gain := l.operand(layerNorms + gate); gain != nil {
		centred := b.sub(sum, b.reduce(tf.Mean, sum, true, 1))
		sum = b.mul(b.mul(centred, b.op(tf.Rsqrt, b.add(b.reduce(tf.Mean, b.op(tf.Square, centred), true, 1), 1e-8))), gain)
	}
	return b.biased(sum, l.In(gateBiases+gate))
}

func (b builder) dense(x, weights *ir.Value) *ir.Value {
	return b.op(tf.MatMul, ir.Attrs{"transpose_b": true}, x, weights)
}

func (b builder) clipped(x *ir.Value, limit float64) *ir.Value {
	if limit <= 0 {
		return x
	}
	return b.clamp(x, -limit, limit)
}
